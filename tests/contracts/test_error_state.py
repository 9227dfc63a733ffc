"""NumPy's error state is the caller's, and our own underflows are none of its business."""

import numpy as np
import pytest

import cuops
from tests.contracts.ops import assert_same_results, every_op
from tests.samples import noise


@every_op
@pytest.mark.parametrize(("dtype", "factor"), [("f4", 1e-38), ("f8", 1e-308)])
def test_tiny_floats_raise_nothing(op, dtype, factor, host_backend):
    x, *others = op.inputs(dtype="f4" if op.name.startswith(("tflite", "tf.scale")) else dtype)
    x *= factor
    with np.errstate(all="raise"):
        result = op(x, *others)
    assert_same_results(result, op(x, *others))


@pytest.mark.parametrize("factor", [1e-36, 1e30])
def test_identify_resize_ranks_floats_of_any_size(factor):
    x, options = noise((12, 16, 3)) * factor, {"like": "opencv", "method": "lanczos4"}
    resized = cuops.resize(x, (7, 9), **options)
    with np.errstate(all="raise"):
        assert cuops.identify_resize(x, resized)[0].options == options


def test_tiny_gains_and_results_raise_nothing(backend):
    x = noise((1, 4, 6, 3)) * 1e-30
    with np.errstate(all="raise"):
        for dtype in ("f2", "f4"):
            cuops.preprocess(x, 5, fit="pad", pad_value=1e-60, rescale=1e-60, dtype=dtype)
            cuops.resize(x, (3, 5), method="gaussian", dtype=dtype)
