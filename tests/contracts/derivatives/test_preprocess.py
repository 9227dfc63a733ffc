"""The tangent and the cotangent of `preprocess` and `preprocess_patches`."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.core.backends import forced_name
from cuops.core.dispatch import fill
from cuops.resample.conventions.libraries import LIBRARIES
from tests.contracts.derivatives.checks import (
    assert_adjoint,
    check_batched,
    check_derivative,
    precision,
    recorded,
    signed,
    stacked,
)
from tests.samples import BFLOAT16, assert_same_bits, noise, noise_images

SIZE = (5, 7)
NORMALISED = {"rescale": 2, "mean": (0.1, 0.2, 0.3), "std": (0.5, -2, 3)}
BOXES = {"boxes": [(1, 0.5, 7, 6), (0, 0, 9, 8), (4.2, 3, 8.5, 7.7)], "box_index": [2, 2, 2]}
#: Two overlap, two pass the edge, and the first image has none.
CROPS = {"boxes": [(-3, 2, 7, 11), (2, 1, 6, 7), (4, -2, 12, 5)], "box_index": [2, 2, 1]}
CROPS |= {"crop_first": True, "pad_value": 3}


def plan_of(images, size=SIZE, function=cuops.preprocess, **options):
    with mock.patch("cuops.preprocessing.inputs.run") as spy:
        function(images, size, **options)
    return spy.call_args.args[0]


def patches_of(images, resized, **options):
    return cuops.preprocess_patches(images, resized, 2, **options)[0]


def as_list(images):
    return images if isinstance(images, list) else [images]


def fill_linear(plan, images, batch, transposed):
    """Fill `batch` with the tangent of the result, or else `images` with their gradients."""
    images = as_list(images)
    linear = plan.derivative([x.shape for x in images], plan.dtype_name)
    sides = [(images, [plan.dtype_name] * len(images)), ([batch], [plan.values.result])]
    (inputs, first), (outputs, second) = sides[::-1] if transposed else sides
    fill(
        linear.transpose() if transposed else linear, inputs, outputs, first + second, forced_name()
    )


def each_image(function, images):
    return [function(x) for x in images] if isinstance(images, list) else function(images)


def pulled_back(plan, cotangent, images):
    gradients = each_image(lambda x: np.full_like(x, np.nan), images)
    fill_linear(plan, gradients, cotangent, transposed=True)
    return gradients


def check(images, size=SIZE, function=cuops.preprocess, **options):
    plan = plan_of(images, size, function, **options)
    tangents = each_image(lambda x: signed(x.shape, x.dtype, 1), images)
    pushed = np.full(plan.shape, np.nan, plan.values.result)
    fill_linear(plan, tangents, pushed, transposed=False)
    moved = [x + t for x, t in zip(images, tangents, strict=True)]
    differences = function(moved, size, **options) - function(images, size, **options)
    tolerance = 200 * precision(images[0], pushed)
    np.testing.assert_allclose(pushed, differences, rtol=0, atol=tolerance, strict=True)
    cotangent = signed(plan.shape, plan.values.result, 2)
    assert_adjoint(tangents, pushed, cotangent, pulled_back(plan, cotangent, images))


@st.composite
def calls(draw):
    count, is_stack, has_boxes = draw(st.integers(1, 3)), draw(st.booleans()), draw(st.booleans())
    sizes = [(draw(st.integers(1, 16)), draw(st.integers(1, 16))) for _ in range(count)]
    sizes = sizes[:1] * count if is_stack else sizes
    images = noise_images(sizes, "f8")
    options = {
        "fit": draw(st.sampled_from(["stretch", "crop", "pad"])),
        "method": draw(st.sampled_from(["nearest", "linear", "cubic"])),
        "like": draw(st.sampled_from([None, "pillow"])),
        "channels_first": draw(st.booleans()),
        **draw(st.sampled_from([{}, NORMALISED])),
    }
    if has_boxes:
        index = draw(st.lists(st.integers(0, count - 1), min_size=1, max_size=5))
        shares = noise((len(index), 4), "f8", draw(st.integers(0, 99))) * 0.45 + (0, 0, 0.55, 0.55)
        boxes = shares * np.tile(np.array(sizes)[index, ::-1], 2)
        options |= {"boxes": boxes, "box_index": index}
        count = len(index)
    options["flip"] = [draw(st.booleans()) for _ in range(count)]
    return np.stack(images) if is_stack else images, options


@given(calls())
def test_any_geometry(backend, call):
    images, options = call
    check(images, pad_value=(4, 5, 6), dtype="f8", **options)


@given(calls())
def test_spans_are_the_matrices_of_each_output(call):
    images, options = call
    options = {**options, "channels_first": False, "rescale": None, "mean": None, "std": None}
    plan = plan_of(images, **options)
    for m, output in enumerate(cuops.preprocess(images, SIZE, **options)):
        rows, columns = (spans.to_dense() for spans in plan.geometry.spans(m, plan.rule))
        expected = np.einsum("ih,jw,hwc->ijc", rows, columns, images[plan.geometry.image_index[m]])
        np.testing.assert_allclose(output, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("like", LIBRARIES)
@pytest.mark.parametrize("fit", ["crop", "pad"])
def test_every_library(backend, like, fit):
    images = [noise((9, 8, 3), "f8"), noise((3, 11, 3), "f8")]
    check(images, like=like, method="linear", fit=fit, flip=[True, False], dtype="f8", **NORMALISED)


@pytest.mark.parametrize("like", LIBRARIES)
def test_crops_under_every_library(backend, like):
    options = {"like": like, "method": "linear", "fit": "crop", "flip": [True, False, False]}
    check(noise((3, 8, 9, 3), "f8"), dtype="f8", **CROPS, **options)


def test_a_crop_whose_output_shows_nothing_of_its_image_gives_zeros(backend):
    images = noise((1, 8, 9, 3), "f8")
    plan = plan_of(images, boxes=[(8, 0, 99, 5)], crop_first=True, fit="crop")
    assert_same_bits(pulled_back(plan, np.ones(plan.shape), images), np.zeros_like(images))


@pytest.mark.parametrize("order", [(2, 1, 0), (3, 0, 3), (1, 1, 1)])
@pytest.mark.parametrize("options", [{}, CROPS | NORMALISED], ids=["whole", "crops"])
def test_picked_channels(backend, order, options):
    images = noise((3, 8, 9, 4), "f8")
    check(images, channel_order=order, channels_first=bool(options), dtype="f8", **options)


@pytest.mark.parametrize("index", [[1, 0, 2], [2, 2, 0], [1]])
def test_tiles_of_whole_images(backend, index):
    check(noise((3, 8, 9, 3), "f8"), resized=(9, 12), corner=(-4, -5), box_index=index)


@pytest.mark.parametrize("dtypes", ["f8 f8", "f2 f4", "f4 c8", "c8 c8"])
@pytest.mark.parametrize(
    "options",
    [
        {"merge": 2, "frames": 3, **NORMALISED},
        {"order": "HWC", "pad_to": 50, "channel_order": (2, 2)},
    ],
    ids=["frames", "padded"],
)
def test_patches_of_images_and_clips(backend, dtypes, options):
    dtype_name, result = dtypes.split()
    images = [noise(shape, dtype_name) for shape in [(8, 9, 3), (4, 5, 11, 3)]]
    check(images, [(4, 12), (8, 4)], patches_of, dtype=result, **options)


@pytest.mark.parametrize("shape", [(2, 8, 9, 3), (2, 3, 8, 9, 3)], ids=["images", "clips"])
def test_a_mapped_batch_of_patches(backend, shape):
    call = recorded(patches_of, noise(shape, "f8"), [(4, 6), (2, 4)], frames=2, pad_to=13)
    check_batched(call, (2, 2))
    check_derivative(stacked(call, (2,)))


def test_a_mapped_batch_of_crops(backend):
    call = recorded(cuops.preprocess, noise((3, 8, 9, 3), "f8"), SIZE, channel_order=[1], **CROPS)
    check_batched(call, (2,))
    check_derivative(stacked(call, (2,)))


@pytest.mark.parametrize("size", [(40, 52), (150, 200)], ids=["shrinks", "grows"])
@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_mirrored_spans_over_many_tiles(backend, size, fit):
    images = noise((2, 120, 90, 3))
    plan = plan_of(images, size, fit=fit, flip=[True, False], method="cubic")
    cotangent = signed(plan.shape, "f4", 1)
    for m, gradient in enumerate(pulled_back(plan, cotangent, images)):
        rows, columns = (spans.to_dense() for spans in plan.geometry.spans(m, plan.rule))
        expected = np.einsum("ih,jw,ijc->hwc", rows, columns, cotangent[m], optimize=True)
        np.testing.assert_allclose(gradient, expected, rtol=0, atol=1e-5)


def test_the_tangent_is_not_clipped(backend):
    images = noise((1, 3, 4, 3), "f8").round()
    plan, pushed = plan_of(images, like="scikit-image", method="cubic"), np.empty((1, *SIZE, 3))
    fill_linear(plan, images, pushed, transposed=False)
    assert pushed.max() > 1.01
    cotangent = signed(plan.shape, "f8", 2)
    assert_adjoint([images], pushed, cotangent, [pulled_back(plan, cotangent, images)])


@pytest.mark.parametrize("dtypes", ["f2 f2", "f2 f4", "f4 f8", "f8 f4", "f4 c8", "c8 c8", "c8 c16"])
@pytest.mark.parametrize(
    "options",
    [{}, BOXES, BOXES | NORMALISED, CROPS | {"channel_order": (2, 0)}],
    ids=["whole", "boxes", "gain", "crops"],
)
def test_dtypes(backend, dtypes, options):
    dtype_name, result = dtypes.split()
    check(noise((3, 8, 9, 3), dtype_name), dtype=result, channels_first=True, **options)


def test_boxes_of_bfloat16_add_up_before_they_round(backend):
    images, cotangent = noise((3, 8, 9, 3), BFLOAT16), noise((3, *SIZE, 3), BFLOAT16)
    wide = images.astype("f4")
    exact = pulled_back(plan_of(wide, **BOXES), cotangent.astype("f4"), wide)
    gradient = pulled_back(plan_of(images, **BOXES), cotangent, images)
    np.testing.assert_allclose(gradient.astype("f4"), exact, rtol=2.0**-8)


@pytest.mark.parametrize("options", [{"flip": [True, False, True]}, BOXES], ids=["whole", "boxes"])
def test_arrays_on_the_device_with_any_strides_give_the_same_bits(backend, options):
    images, cotangent = noise((3, 8, 9, 3)), signed((3, *SIZE, 3), "f4", 1)
    plan = plan_of(images, **options)
    planes = cuops.to_device(np.full((3, 3, 8, 9), np.nan, "f4"))
    mirrored = cuops.to_device(cotangent[:, :, ::-1].copy())
    fill_linear(plan, planes.transpose(0, 2, 3, 1), mirrored[:, :, ::-1], transposed=True)
    expected = pulled_back(plan, cotangent, images)
    assert_same_bits(cuops.to_numpy(planes).transpose(0, 2, 3, 1), expected)
    assert_same_bits(cuops.to_numpy(mirrored), cotangent[:, :, ::-1])


def test_nan_in_the_padding_reaches_no_image(backend):
    images = noise((1, 9, 3, 3))
    plan = plan_of(images, fit="pad")
    cotangent = np.where(cuops.preprocess(images + 1, SIZE, fit="pad"), 1, np.nan).astype("f4")
    assert np.isnan(cotangent).any()
    assert np.isfinite(pulled_back(plan, cotangent, images)).all()


def test_no_boxes_give_zeros(backend):
    images = [noise((4, 5, 3)), noise((2, 3, 3))]
    plan = plan_of(images, boxes=np.zeros((0, 4)), box_index=np.zeros(0, int))
    gradients = pulled_back(plan, np.zeros(plan.shape, "f4"), images)
    for gradient, image in zip(gradients, images, strict=True):
        assert_same_bits(gradient, np.zeros_like(image))


def test_arrays_that_do_not_fit_are_refused():
    images = noise((1, 4, 5, 3))
    with pytest.raises(ValueError, match=r"tangent must have the shape \(1, 5, 7, 3\)"):
        pulled_back(plan_of(images), images, images)
    with pytest.raises(TypeError, match="float or complex input and result, got uint8"):
        pulled_back(plan_of(images.astype("u1")), noise((1, *SIZE, 3)), images)
