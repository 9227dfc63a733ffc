import re

import numpy as np
import pytest

from cuops.core.arrays import dtype_name_of
from cuops.core.dispatch import run
from cuops.pooling.plan import Scatter
from tests.kernels.simd.sliding import (
    MOVED,
    assert_same_bits,
    in_random_layout,
    one_of,
    random_values,
)
from tests.kernels.simd.views import on


@pytest.mark.parametrize("seed", range(40))
def test_random_planes(seed, kernels_run):
    rng = np.random.default_rng(seed)
    kept = one_of(rng, ((), (3,), (5, 8)))
    shape = (*kept, *one_of(rng, ((1,), (5, 7), (3, 900))))
    plane = one_of(rng, ((1,), (9, 11), (50, 101)))
    values = random_values(rng, shape, one_of(rng, MOVED))
    indices = rng.integers(-2, np.prod(plane) + 2, shape).astype(one_of(rng, "bBhiIqqQ"))
    request = Scatter(len(kept), plane, dtype_name_of("values", values), check=False)
    actual = on("simd", run, request, in_random_layout(rng, values), in_random_layout(rng, indices))
    assert_same_bits(actual, on("numpy", run, request, values, indices))
    assert kernels_run == ["scatter"]


@pytest.mark.parametrize("dtype", ["i1", "i4", "u8", "i8"])
@pytest.mark.parametrize("bad", [-1, 100])
def test_the_first_bad_index_is_named_before_any_write(dtype, bad, kernels_run):
    values, out = np.ones((3, 50_001), "f4"), np.full((3, 100), 5, "f4")
    indices = np.random.default_rng(0).integers(0, 100, values.shape).astype(dtype)
    request = Scatter(1, (100,), "float32")
    assert on("simd", run, request, values, indices).all()
    indices[1:, 40_000] = np.array(bad).astype(dtype)
    with pytest.raises(IndexError) as error:
        on("numpy", run, request, values, indices)
    with pytest.raises(IndexError, match=re.escape(str(error.value))):
        on("simd", run, request, values, indices, out=out)
    assert (out == 5).all()
    assert kernels_run == ["check_scatter", "scatter", "check_scatter"]
