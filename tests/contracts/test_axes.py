"""Which axes are spatial: what is assumed without `axes`, and what `axes` may be."""

import numpy as np
import pytest

import cuops
from tests.contracts.ops import assert_close_results, assert_same_results, every_op_taking, parts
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


@with_a_scalar
@pytest.mark.parametrize(
    "shape",
    [(8, 512, 4, 4), (2, 2, 4, 4), (2, 16, 2, 2), (64, 4, 4), (2, 256, 8, 4), (2, 64, 4, 2)],
)
def test_small_feature_maps_are_not_taken_for_narrow_images(call, shape):
    x = noise(shape)
    with pytest.raises(ValueError, match=r"axes=\(1, 2\).*axes=\(-2, -1\)"):
        call(x, 2)
    assert parts(call(x, 2, axes=(-2, -1)))[0].shape[: x.ndim - 2] == shape[:-2]
    call(x, 2, axes=(-3, -2))


def test_other_ops_refuse_small_feature_maps_too():
    x, spans = noise((2, 16, 4, 4)), [cuops.compute_spans(16, 8), cuops.compute_spans(4, 2)]
    for call in (
        lambda: cuops.resize(noise((2, 3, 100, 4)), (8, 8)),
        lambda: cuops.resize(noise((8, 512, 3, 3)), (8, 8)),
        lambda: cuops.resize_grad(x, (8, 8)),
        lambda: cuops.scale_and_translate_grad(x, (8, 8), 1, 0),
        lambda: cuops.gather_spans(x, spans),
        lambda: cuops.identify_resize(x, x),
        lambda: cuops.fold_patches(noise((2, 16, 4, 1, 1, 4)), (16, 4)),
        lambda: cuops.resize(noise((2, 16, 4, 4, 4)), (2, 2, 2)),
    ):
        with pytest.raises(ValueError, match="axes is needed"):
            call()


@with_a_scalar
@pytest.mark.parametrize(
    "shape", [(100, 4, 3), (8, 100, 4, 3), (256, 2, 3), (2, 4, 4, 4), (4, 4, 4), (2, 256, 32, 1)]
)
def test_narrow_images_still_need_no_axes(call, shape):
    x = noise(shape)
    assert_same_results(call(x, 2), call(x, 2, axes=(-3, -2)))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("resize", (2, 2, 1)),
        ("scale_and_translate", (24, 24, 3)),
        ("upsample_nearest", (2, 2, 1)),
        ("upsample_nearest_grad", (2, 2, 1)),
        ("extract_patches", (4, 4, 3)),
        ("max_pool_with_argmax", (2, 2, 1)),
        ("max_unpool", (2, 2, 1)),
    ],
)
def test_a_value_for_the_channels_never_blends_a_batch(name, value):
    x = noise((4, 6, 8, 3))
    with pytest.raises(ValueError, match=r"seems to count the channels.*axes=\(0, 1, 2\)"):
        SCALAR_CALLS[name](x, value)
    SCALAR_CALLS[name](x, value, axes=(0, 1, 2))


def test_a_size_with_channels_is_refused_and_a_volume_is_not():
    x = noise((8, 48, 64, 3))
    with pytest.raises(ValueError, match="leave out its last value"):
        cuops.resize(x, (24, 24, 3))
    for size in [(4, 24, 32), (3, 3, 3), (8, 3, 3)]:
        assert cuops.resize(x, size).shape == (*size, 3)
    assert cuops.resize(x, scale=(2, 1, 1)).shape == (16, 48, 64, 3)
    assert cuops.resize(x[0], (24, 24, 3)).shape == (24, 24, 3)


@with_a_scalar
def test_the_error_for_three_axes_offers_a_volume(call):
    with pytest.raises(ValueError, match=r"volume, pass axes=\(0, 1, 2\)"):
        call(noise((6, 8, 10)), 2)
