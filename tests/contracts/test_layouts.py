"""Any strides give the result of a contiguous copy, and empty axes give empty results."""

import numpy as np
import pytest

import cuops
from tests.contracts import layouts
from tests.contracts.ops import OPS, assert_same_results, each, every_op, parts

every_layout = pytest.mark.parametrize(
    "layout",
    [
        layouts.sliced,
        layouts.cropped,
        layouts.transposed,
        layouts.channels_first_in_memory,
        layouts.flipped,
        layouts.broadcast,
        layouts.unaligned,
        layouts.read_only,
        layouts.big_endian,
        layouts.field_of_records,
    ],
)


def check_layout(op, layout, arrays):
    views = [layout(x) for x in arrays]
    copies = [np.array(cuops.to_numpy(x), x.dtype.newbyteorder("="), order="C") for x in views]
    assert_same_results(op(*views), op(*copies))


@every_op
@every_layout
def test_a_view_gives_the_result_of_its_copy(op, layout, backend):
    check_layout(op, layout, op.inputs())


@every_op
@every_layout
@pytest.mark.parametrize("dtype", ["i2", "f2", "u8", "c8"])
def test_views_of_other_dtypes_do_too(op, layout, dtype):
    with cuops.use_backend("numpy"):
        arrays = op.inputs(dtype=dtype)
        try:
            op(*arrays)
        except TypeError:
            with pytest.raises(TypeError):
                op(*map(layout, arrays))
        else:
            check_layout(op, layout, arrays)


@each([op for op in OPS if op.batched])
@pytest.mark.parametrize(("batch", "channels"), [(0, 3), (2, 0), (0, 0)])
def test_an_empty_batch_or_channel_axis_gives_an_empty_result(op, batch, channels, backend):
    results = op(*op.device_inputs(before=(batch,), after=(channels,)))
    for result, full in zip(parts(results), parts(op(*op.inputs())), strict=True):
        shape, axis = [batch, *full.shape[1:]], 1 if op.channels_first else -1
        shape[axis] = shape[axis] * channels // 3
        assert list(result.shape) == shape
        assert result.dtype == full.dtype
