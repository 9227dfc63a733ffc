"""Which axes are spatial: what is assumed without `axes`, and what `axes` may be."""

import numpy as np
import pytest

import cuops
from tests.rules.ops import (
    assert_close_results,
    assert_same_results,
    every_op_taking,
    parts,
)
from tests.samples import noise

with_axes = every_op_taking("axes")

#: Every op whose per-axis argument may be one number.
SCALAR_CALLS = {
    "resize": lambda x, n, **axes: cuops.resize(x, scale=n, **axes),
    "scale_and_translate": lambda x, n, **axes: cuops.scale_and_translate(x, n, 1, 0, **axes),
    "upsample_nearest": cuops.upsample_nearest,
    "upsample_nearest_grad": cuops.upsample_nearest_grad,
    "extract_patches": cuops.extract_patches,
    "max_pool_with_argmax": cuops.max_pool_with_argmax,
    "max_unpool": lambda x, n, **axes: cuops.max_unpool(x, np.zeros(x.shape, "i4"), n, **axes),
}
with_a_scalar = pytest.mark.parametrize("call", SCALAR_CALLS.values(), ids=list(SCALAR_CALLS))


@with_axes
@pytest.mark.parametrize(
    ("before", "after"), [((), ()), ((), (1,)), ((), (4,)), ((2,), (3,)), ((2, 5), (3,))]
)
def test_plain_shapes_need_no_axes(op, before, after):
    arrays = op.inputs(before, after)
    assert_same_results(op(*arrays), op(*arrays, axes=(len(before), len(before) + 1)))


@with_axes
@pytest.mark.parametrize(("before", "after"), [((2,), (5,)), ((3,), ()), ((2, 3), ())])
def test_other_shapes_are_refused_with_both_spellings(op, before, after, backend):
    with pytest.raises(ValueError, match=r"axes=\(1, 2\).*axes=\(-2, -1\)"):
        op(*op.device_inputs(before=before, after=after))


def test_narrow_channels_first_patches_are_refused_too():
    """Their last axis passes for channels, so it is the grid that does not fit."""
    patches = cuops.extract_patches(noise((2, 3, 6, 8)), 3, axes=(-2, -1))
    with pytest.raises(ValueError, match="axes"):
        cuops.fold_patches(patches, (6, 8))


@with_a_scalar
@pytest.mark.parametrize(
    ("shape", "axes"), [((6,), (0,)), ((6, 4), (0, 1)), ((2, 6, 8, 3), (1, 2))]
)
def test_a_scalar_stands_for_two_axes_or_the_only_one(call, shape, axes):
    x = noise(shape)
    assert_same_results(call(x, 2), call(x, (2,) * len(axes), axes=axes))


@with_a_scalar
def test_a_rank_above_four_needs_the_number_of_axes(call):
    x = noise((2, 4, 6, 8, 3))
    with pytest.raises(ValueError, match=r"axes=\(1, 2\).*axes=\(-2, -1\)"):
        call(x, 2)
    assert_same_results(call(x, np.array([2, 2, 2])), call(x, 2, axes=(1, 2, 3)))


@with_a_scalar
def test_per_axis_arguments_follow_the_order_of_axes(call):
    x = noise((2, 6, 8, 3))
    assert_same_results(call(x, (2, 3), axes=(2, 1)), call(x, (3, 2), axes=(1, 2)))


@with_a_scalar
def test_an_array_without_axes_is_refused(call):
    with pytest.raises(ValueError, match=r"shape \(\)"):
        call(np.ones((), "f4"), 2)


@with_axes
def test_channels_first_gives_the_same_values_as_channels_last(op, backend):
    arrays = op.inputs(after=(5,))
    first = op(*[np.moveaxis(x, -1, 1) for x in arrays], axes=(-2, -1))
    moved_back = tuple(np.moveaxis(x, 1, -1) for x in parts(first))
    assert_close_results(moved_back, op(*arrays, axes=(1, 2)))


@with_axes
@pytest.mark.parametrize("axes", [[1, 2], (-3, -2), range(1, 3), np.array([1, 2], "u1")], ids=repr)
def test_axes_is_any_sequence_of_integers(op, axes):
    assert_same_results(op(*op.inputs(), axes=axes), op(*op.inputs()))


@with_axes
@pytest.mark.parametrize("axes", [(1, 1), (1, -3), (1, 4), (-5, 1), (), (0, 1, 2), 1], ids=repr)
def test_repeated_missing_or_miscounted_axes_are_refused(op, axes):
    with pytest.raises(ValueError, match=r"axes|axis"):
        op(*op.inputs(), axes=axes)


@with_axes
@pytest.mark.parametrize("axes", [(1.0, 2.0), (True, 2), "hw", (None, 2)], ids=repr)
def test_axes_that_are_not_integers_are_refused(op, axes):
    with pytest.raises(TypeError, match="axes"):
        op(*op.inputs(), axes=axes)


@with_axes
def test_each_sample_of_a_batch_is_treated_alone(op):
    arrays = op.inputs()
    second = tuple(x[1] for x in parts(op(*arrays)))
    assert_close_results(op(*[x[1] for x in arrays]), second)
