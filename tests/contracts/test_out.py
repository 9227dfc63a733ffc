"""`out=` is filled and returned, or else refused before anything is written."""

import math

import numpy as np
import pytest

import cuops
from cuops import to_device, to_numpy
from tests.contracts import layouts
from tests.contracts.ops import assert_same_results, every_op_taking
from tests.samples import assert_same_bits

MARK = -7

with_out = every_op_taking("out")


def marked(shape, dtype="f4"):
    return np.full(shape, MARK, dtype)


def assert_refused(op, arrays, out, error, message):
    before = to_numpy(out).copy()
    with pytest.raises(error, match=message):
        op(*arrays, out=out)
    assert_same_bits(to_numpy(out), before)


@with_out
@pytest.mark.parametrize(
    "layout",
    [to_device, layouts.sliced, layouts.transposed, layouts.flipped, layouts.unaligned],
)
def test_out_is_filled_and_returned(op, layout, backend):
    arrays = op.device_inputs()
    expected = op(*arrays)
    out = layout(marked(expected.shape))
    assert op(*arrays, out=out) is out
    assert_same_results(out, expected)


@with_out
@pytest.mark.parametrize("layout", [np.copy, layouts.big_endian, layouts.field_of_records])
def test_a_host_out_is_filled_by_any_backend(op, layout, backend):
    expected = op(*op.inputs())
    out = layout(marked(expected.shape))
    assert op(*op.inputs(), out=out) is out
    assert_same_bits(out.astype("f4"), expected)


@with_out
def test_a_device_out_is_filled_by_the_numpy_backend(op, cuda_backend):
    arrays = op.device_inputs()
    out = layouts.sliced(marked(op(*arrays).shape))
    with cuops.use_backend("numpy"):
        assert op(*arrays, out=out) is out
        assert_same_results(out, op(*op.inputs()))


@with_out
def test_a_memory_mapped_out_reaches_its_file(op, tmp_path):
    expected = op(*op.inputs())
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", expected.dtype, expected.shape)
    op(*op.inputs(), out=out).flush()
    assert_same_bits(np.load(tmp_path / "out.npy"), expected)


@with_out
def test_nothing_around_a_view_is_written(op, backend):
    arrays = op.device_inputs()
    expected = to_numpy(op(*arrays))
    canvas = to_device(marked([size + 2 for size in expected.shape]))
    op(*arrays, out=canvas[(slice(1, -1),) * canvas.ndim])
    assert_same_bits(to_numpy(canvas), np.pad(expected, 1, constant_values=MARK))


@with_out
def test_an_empty_out_is_returned(op, backend):
    arrays = op.device_inputs(before=(0,))
    out = op(*arrays)
    assert op(*arrays, out=out) is out


@with_out
def test_a_wrong_out_is_refused(op, backend):
    arrays = op.device_inputs()
    shape = op(*arrays).shape
    assert_refused(op, arrays, to_device(marked((1, *shape))), ValueError, "out must.*shape")
    assert_refused(op, arrays, to_device(marked(shape, "f8")), TypeError, "float32, got float64")
    assert_refused(op, arrays, layouts.broadcast(marked(shape)), ValueError, "out must")
    assert_refused(op, op.inputs(), layouts.read_only(marked(shape)), ValueError, "read-only")
    for other in (marked(shape).tolist(), np.ma.masked_array(marked(shape))):
        with pytest.raises(TypeError, match="out must be the same kind of array"):
            op(*arrays, out=other)


@with_out
def test_out_must_be_where_the_input_is(op, cuda_backend):
    out = marked(op(*op.inputs()).shape)
    assert_refused(op, op.device_inputs(), out, TypeError, "got numpy.ndarray")
    assert_refused(op, op.inputs(), to_device(out), TypeError, "got cupy.ndarray")


@with_out
@pytest.mark.parametrize("step", [1, -1])
def test_out_may_touch_an_input_but_not_overlap_it(op, step, backend):
    expected = op(*op.inputs())
    for position, x in enumerate(op.inputs()):
        arrays = op.device_inputs()
        spare = marked(math.prod(expected.shape), x.dtype)
        memory = to_device(np.concatenate([x.ravel(), spare]))
        arrays[position] = memory[: x.size].reshape(x.shape)
        overlapping, touching = (
            part.view("f4").reshape(expected.shape)[::step]
            for part in (memory[x.size - 1 : -1], memory[x.size :])
        )
        assert_refused(op, arrays, overlapping, ValueError, "overlap")
        assert_same_results(op(*arrays, out=touching), expected)


@with_out
def test_out_is_untouched_when_another_argument_is_wrong(op, backend):
    arrays = op.device_inputs()
    out = to_device(marked(op(*arrays).shape))
    wrong = op._replace(arguments=((-1, -1), *op.arguments[1:]))
    assert_refused(wrong, arrays, out, (TypeError, ValueError), "-1|int")


@pytest.mark.parametrize("layout", [to_device, layouts.sliced])
def test_out_is_untouched_when_the_last_index_is_wrong(layout, backend):
    values, indices = marked((2, 6, 8, 3)), np.zeros((2, 6, 8, 3), "i4")
    indices[-1, -1, -1, -1] = 4
    out = layout(np.ones((2, 12, 16, 3), "f4"))
    with pytest.raises(IndexError):
        cuops.max_unpool(to_device(values), to_device(indices), 2, out=out)
    assert (to_numpy(out) == 1).all()
