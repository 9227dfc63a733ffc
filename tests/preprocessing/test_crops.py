"""`crop_first` and `channel_order`, against Pillow's crop and then a resize."""

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import preprocess
from tests.samples import assert_same_bits, noise_images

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
