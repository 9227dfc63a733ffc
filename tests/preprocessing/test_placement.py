"""`resized`, `corner` and `fit_geometry`, against `resize` and Pillow."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import cuops
from cuops import fit_geometry, preprocess
from tests.contracts.derivatives.checks import check_derivative, recorded
from tests.samples import assert_same_bits, noise, noise_images

SIZES, SIZE = [(37, 50), (37, 50), (37, 50), (61, 23), (1, 7)], (16, 20)


def placed(pixels, size, corner, pad_value):
    canvas = np.full((*size, pixels.shape[2]), pad_value, pixels.dtype)
    for y, x in np.ndindex(pixels.shape[:2]):
        if 0 <= y + corner[0] < size[0] and 0 <= x + corner[1] < size[1]:
            canvas[y + corner[0], x + corner[1]] = pixels[y, x]
    return canvas


@pytest.mark.parametrize(
    "options",
    [
        {"method": "nearest"},
        {"like": "pillow"},
        {"like": "opencv"},
        {"like": "torch", "method": "linear", "antialias": True},
        {"like": "tflite"},
    ],
    ids=lambda options: options.get("like", "nearest"),
)
def test_each_output_is_its_resize_at_its_corner(options, backend):
    images, rng = noise_images(SIZES, "u1"), np.random.default_rng(0)
    for _ in range(4):
        resized, flip = rng.integers(1, 45, (5, 2)), rng.random(5) < 0.5
        resized[1] = resized[0]  # these two differ in their corners alone
        corner = rng.integers(1 - resized, SIZE)
        result = preprocess(
            images, SIZE, resized=resized, corner=corner, flip=flip, pad_value=9, **options
        )
        for m, image in enumerate(images):
            with cuops.use_backend("numpy"):
                pixels = cuops.resize(image, resized[m].tolist(), axes=(0, 1), **options)
            assert_same_bits(result[m], placed(pixels, SIZE, corner[m], 9)[:, :: 1 - 2 * flip[m]])


@pytest.mark.parametrize("like", ["pillow", "opencv", "tflite"])
def test_box_index_alone_cuts_tiles_from_one_resize(like, backend):
    images, corners = noise_images(SIZES[2:], "u1"), [(0, 0), (0, -20), (-16, 0), (-16, -20)]
    places = {"resized": [(32, 40)] * 4 + [SIZE], "corner": [*corners, (0, 0)]}
    result = preprocess(images, SIZE, box_index=[1, 1, 1, 1, 0], like=like, **places)
    with cuops.use_backend("numpy"):
        whole = cuops.resize(images[1], (32, 40), like=like)
        assert_same_bits(result[4], cuops.resize(images[0], SIZE, like=like))
    assert_same_bits(result[:4], whole.reshape(2, 16, 2, 20, 3).swapaxes(1, 2).reshape(4, *SIZE, 3))


def test_one_pair_serves_all_and_is_centred_as_a_fit_is(backend):
    images = noise_images(SIZES, "u1")
    result = preprocess(images, SIZE, resized=(21, 15), like="pillow")
    for output, image in zip(result, images, strict=True):
        pixels = np.asarray(Image.fromarray(image).resize((15, 21)))
        assert_same_bits(output, placed(pixels, SIZE, (-2, 2), 0))


@pytest.mark.parametrize("width", range(13, 20))
def test_rounded_corners_are_those_of_pillows_pad(width):
    picture = Image.fromarray(noise((32, 2 * width, 3), "u1"))
    result = preprocess([picture], SIZE, fit="pad", corner="rounded", like="pillow")
    assert_same_bits(result[0], np.asarray(ImageOps.pad(picture, SIZE[::-1])))


def test_a_rounded_crop_starts_at_half_the_margin_with_ties_to_even():
    sizes = [(16, 16 + margin) for margin in range(8)]
    corner = fit_geometry(sizes, 16, fit="crop", corner="rounded")[1]
    assert corner.tolist() == [[0, -round(margin / 2)] for margin in range(8)]


@pytest.mark.parametrize("corner", [None, "rounded", (1, -2)])
@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_fit_geometry_gives_what_preprocess_uses(fit, corner):
    images = noise_images(SIZES, "u1")
    resized, corners = fit_geometry(SIZES, SIZE, fit=fit, corner=corner)
    assert_same_bits(
        preprocess(images, SIZE, resized=resized, corner=corners),
        preprocess(images, SIZE, fit=fit, corner=corner),
    )


def test_no_images_have_no_geometry():
    assert [x.shape for x in fit_geometry([], SIZE, fit="crop")] == [(0, 2)] * 2


def test_a_batch_with_a_placement_for_each_image_has_its_gradient(backend):
    places = {"resized": [(4, 9), (7, 3), (7, 3)], "corner": [(1, -2), (-1, 2), (0, 0)]}
    check_derivative(recorded(preprocess, noise((3, 6, 8, 3), "f8"), (5, 6), **places))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"resized": (8, 8), "fit": "pad"}, ValueError, "fit must be left out with resized"),
        ({"resized": [(8, 8)] * 3}, ValueError, r"resized must be one .* the 2 outputs"),
        ({"resized": 8}, ValueError, r"resized must be one \(height, width\)"),
        ({"resized": (8.0, 8.5)}, TypeError, "resized must hold integers"),
        ({"resized": [(8, 8), (0, 8)]}, ValueError, r"resized\[1\] must have a height"),
        ({"resized": (2**31, 8)}, ValueError, r"resized\[0\] must have a height"),
        ({"resized": (8, 8), "box_index": [0, 2]}, IndexError, r"box_index\[1\] must be at least"),
        ({"resized": (8, 8), "box_index": 0}, ValueError, "box_index must have one value for each"),
        ({"corner": "centre"}, ValueError, "corner must be"),
        ({"corner": [(0, 0), (16, 0)]}, ValueError, r"corner\[1\] must leave some"),
        ({"corner": (0, -20)}, ValueError, r"corner\[0\] must leave some"),
        ({"corner": (1, 1), "pad_value": -100}, ValueError, "pad_value must be a value"),
    ],
)
def test_bad_placements_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        preprocess(noise_images(SIZES[:2], "u1"), SIZE, **options)


@pytest.mark.parametrize("sizes", [(480, 640), [(480, 640, 3)], [(480, 0)]])
def test_bad_image_sizes_are_refused(sizes):
    with pytest.raises(ValueError, match="image_sizes"):
        fit_geometry(sizes, SIZE)
