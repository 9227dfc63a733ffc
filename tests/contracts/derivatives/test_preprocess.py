"""The tangent and the cotangent of `preprocess`."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.core.backends import forced_name
from cuops.core.dispatch import fill
from cuops.resample.conventions.libraries import LIBRARIES
from tests.contracts.derivatives.checks import assert_adjoint, precision, signed
from tests.samples import BFLOAT16, assert_same_bits, noise, noise_images

SIZE = (5, 7)
NORMALISED = {"rescale": 2, "mean": (0.1, 0.2, 0.3), "std": (0.5, -2, 3)}
BOXES = {"boxes": [(1, 0.5, 7, 6), (0, 0, 9, 8), (4.2, 3, 8.5, 7.7)], "box_index": [2, 2, 2]}


def plan_of(images, size=SIZE, **options):
    with mock.patch("cuops.preprocessing.inputs.run") as spy:
        cuops.preprocess(images, size, **options)
    return spy.call_args.args[0]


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


def check(images, **options):
    plan = plan_of(images, **options)
    tangents = each_image(lambda x: signed(x.shape, x.dtype, 1), images)
    pushed = np.full(plan.shape, np.nan, plan.values.result)
    fill_linear(plan, tangents, pushed, transposed=False)
    moved = [x + t for x, t in zip(images, tangents, strict=True)]
    differences = cuops.preprocess(moved, SIZE, **options) - cuops.preprocess(
        images, SIZE, **options
    )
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
@pytest.mark.parametrize("options", [{}, BOXES, BOXES | NORMALISED], ids=["whole", "boxes", "gain"])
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
