"""`crop_first` and `channel_order`, against Pillow and against arrays that NumPy has cut."""

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import preprocess
from tests.samples import BFLOAT16, assert_same_bits, noise, noise_images

SIZES, SIZE = [(37, 50), (61, 23)], (16, 20)
#: Inside, whole, past two edges, around the image, of the output's size, and one pixel of overlap.
BOXES = [(3, 5, 44, 30), (0, 0, 23, 61), (-9, 20, 31, 45), (-4, -7, 30, 70), (40, -3, 60, 13)]
BOXES += [(22, 60, 29, 65)]
INDEX = [0, 1, 0, 1, 0, 1]
CROPS = {"boxes": BOXES, "box_index": INDEX, "crop_first": True}


def cropped(image, box, pad_value):
    left, top, right, bottom = np.add(box, 16)
    canvas = np.full(np.add(image.shape, (32, 32, 0)), pad_value, image.dtype)
    canvas[16:-16, 16:-16] = image
    return canvas[top:bottom, left:right]


def test_each_output_is_pillows_crop_and_then_its_resize(backend):
    images = noise_images(SIZES, "u1")
    result = preprocess(images, SIZE, like="pillow", **CROPS)
    for output, box, index in zip(result, BOXES, INDEX, strict=True):
        picture = Image.fromarray(images[index]).crop(box).resize(SIZE[::-1])
        assert_same_bits(output, np.asarray(picture))


@pytest.mark.parametrize("order", [None, (2, 1, 0), (1, 1, 0)])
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
def test_a_crop_is_an_image_of_its_own_under_any_rule(options, order, backend):
    images, flip = noise_images(SIZES, "u1"), [True, False, False, True, True, False]
    options = {**options, "fit": "crop", "flip": flip, "pad_value": (9, 200, 77)}
    result = preprocess(images, SIZE, channel_order=order, **CROPS, **options)
    picked = [image[..., order or (0, 1, 2)] for image in images]
    crops = [cropped(picked[i], box, (9, 200, 77)) for box, i in zip(BOXES, INDEX, strict=True)]
    with cuops.use_backend("numpy"):
        assert_same_bits(result, preprocess(crops, SIZE, **options))


@pytest.mark.parametrize("like", ["tensorflow", "jax"])
@pytest.mark.parametrize("resized", [(16, 40), (25, 20)])
def test_a_crop_past_the_edge_may_keep_one_side_and_be_cut_along_the_other(
    resized, like, host_backend
):
    image, box = noise((37, 50, 3), "u1"), BOXES[2]  # 25 high and 40 wide
    size = tuple(n if n in (25, 40) else n - 4 for n in resized)
    options = {"like": like, "method": "linear", "dtype": "f4"}
    result = preprocess(
        [image], size, resized=resized, corner=(0, 0), boxes=[box], crop_first=True, **options
    )
    expected = cuops.resize(cropped(image, box, 0), resized, **options)[: size[0], : size[1]]
    np.testing.assert_allclose(result[0], expected, rtol=0, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    ("dtype", "pad_value"),
    [("i8", 2**62 + 1), ("?", 1), (BFLOAT16, -0.5), (">f4", 7.25), ("c8", 3)],
    ids=str,
)
def test_any_dtype_is_cut_exactly(dtype, pad_value, backend):
    images = [noise((*size, 3), np.dtype(dtype).newbyteorder("=")).astype(dtype) for size in SIZES]
    options = {"method": "nearest", "pad_value": pad_value, "channel_order": (2, 0)}
    result = preprocess(images, SIZE, **CROPS, **options)
    for output, box, index in zip(result, BOXES, INDEX, strict=True):
        crop = cropped(images[index][..., [2, 0]], box, pad_value)
        assert_same_bits(output, cuops.resize(crop, SIZE, method="nearest"))


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 0, 0), (3, 1, 0)])
def test_values_follow_the_results_channels(order, backend):
    images = [noise((*size, max(order) + 1), "u1") for size in SIZES]
    options = {"fit": "pad", "pad_value": (1, 2, 3), "mean": (90, 100, 110), "std": (50, 60, 70)}
    options |= {"like": "pillow", "channels_first": True}
    expected = preprocess([image[..., order] for image in images], SIZE, **options)
    result = preprocess(images, SIZE, channel_order=order, **options)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-6, strict=True)


def test_fractions_of_the_sides_may_name_whole_pixels():
    images = noise_images(SIZES, "u1")
    shares = np.float32(BOXES) / np.tile(np.float32(SIZES)[INDEX, ::-1], 2)
    result = preprocess(images, SIZE, **CROPS | {"boxes": shares}, normalized_boxes=True)
    assert_same_bits(result, preprocess(images, SIZE, **CROPS))


@pytest.mark.parametrize("order", [None, (2, 1, 0, 3)])
@pytest.mark.parametrize("is_opaque", [False, True])
def test_a_crop_of_a_picture_is_weighted_by_alpha_as_pillows_is(is_opaque, order):
    pictures = [Image.fromarray(noise((*size, 4), "u1")) for size in SIZES]
    for picture in pictures if is_opaque else ():
        picture.putalpha(255)
    result = preprocess(pictures, SIZE, like="pillow", channel_order=order, **CROPS)
    for output, box, index in zip(result, BOXES, INDEX, strict=True):
        expected = np.asarray(pictures[index].crop(box).resize(SIZE[::-1]))
        assert_same_bits(output, expected[..., order or slice(None)])


def test_an_alpha_that_the_result_lacks_is_opaque_past_the_edge():
    pixels, box = noise((37, 50, 4), "u1"), BOXES[2]
    options = {"boxes": [box], "crop_first": True, "like": "pillow", "pad_value": (1, 2, 3)}
    result = preprocess([Image.fromarray(pixels)], SIZE, channel_order=(2, 1, 0), **options)
    expected = Image.fromarray(cropped(pixels, box, (3, 2, 1, 255))).resize(SIZE[::-1])
    assert_same_bits(result[0], np.asarray(expected)[..., 2::-1])


def test_two_pad_values_for_one_channel_of_a_picture_are_refused_before_out_is_written():
    picture, out = Image.fromarray(noise((37, 50, 4), "u1")), np.full((1, *SIZE, 3), 7, "u1")
    options = {"boxes": [BOXES[2]], "crop_first": True, "like": "pillow", "pad_value": (1, 2, 3)}
    with pytest.raises(ValueError, match="pad_value must have one value for each channel of a"):
        preprocess([picture], SIZE, channel_order=(0, 0, 1), out=out, **options)
    assert (out == 7).all()


def test_three_means_make_a_grey_picture_rgb_unless_its_channel_is_repeated():
    deep = noise(SIZE, "u2")
    options = {"rescale": 1, "mean": (0, 0, 0), "method": "nearest"}
    repeated = preprocess([Image.fromarray(deep)], SIZE, channel_order=(0, 0, 0), **options)
    assert_same_bits(repeated[0], np.dstack([deep] * 3).astype("f4"))
    swapped = preprocess([Image.fromarray(deep)], SIZE, channel_order=(2, 1, 0), **options)
    assert_same_bits(swapped, np.rint(repeated / 257))


def test_pad_value_need_not_fit_the_images_while_no_crop_passes_an_edge():
    options = {"boxes": BOXES[:2], "crop_first": True, "pad_value": -100, "dtype": "i8"}
    assert preprocess(noise_images(SIZES, "u1"), SIZE, fit="pad", **options).min() == -100


def second(box):
    return {"boxes": [BOXES[0], box], "crop_first": True}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (second((0, 0, 9.5, 9)), ValueError, r"boxes\[1\] must have whole pixels"),
        (second((23, 0, 30, 9)), ValueError, r"boxes\[1\] must overlap images\[1\], which is 23"),
        (second((0, -9, 9, 0)), ValueError, r"boxes\[1\] must overlap"),
        (second((9, 0, 9, 9)), ValueError, r"boxes\[1\] must not be empty"),
        (second((0, 0, np.inf, 9)), ValueError, r"boxes\[1\] must be finite"),
        (second((0, np.nan, 9, 9)), ValueError, r"boxes\[1\] must be finite"),
        (second((-(2**31), 0, 9, 9)), ValueError, r"boxes\[1\] must have sides from 1 to under"),
        (CROPS | {"pad_value": -1, "dtype": "i8"}, ValueError, r"uint8 can hold, since boxes\[2\]"),
        (CROPS | {"pad_value": 127.5, "std": 2}, ValueError, "pad_value must be a value"),
        (CROPS | {"crop_first": "yes"}, TypeError, "crop_first must be True or False"),
        ({"boxes": BOXES[:2], "like": "opencv"}, ValueError, "pass crop_first=True"),
        ({"channel_order": (0, 3)}, ValueError, r"channel_order\[1\] must be under .* 3, got 3"),
        ({"channel_order": (0, -1)}, ValueError, r"channel_order\[1\] must be at least 0"),
        ({"channel_order": (0, 1.0)}, TypeError, r"channel_order\[1\] takes integers"),
        ({"channel_order": "BGR"}, TypeError, "channel_order must be a sequence"),
        ({"channel_order": ()}, ValueError, "channel_order must name at least one"),
        ({"channel_order": (0, 1), "std": (2, 2, 2)}, ValueError, "each of the 2 channels"),
    ],
)
def test_bad_crops_and_channels_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        preprocess(noise_images(SIZES, "u1"), SIZE, **options)
