"""`preprocess` refuses what is most likely a mistake, and takes the nearest valid calls."""

import numpy as np
import pytest
from PIL import Image

from cuops import preprocess, to_device, to_numpy
from tests.samples import assert_same_bits, noise

PHOTO = noise((30, 40, 3), "u1")
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@pytest.mark.parametrize("wrap", [to_device, lambda x: list(map(to_device, x))])
@pytest.mark.parametrize(
    "shape",
    [(6, 64, 64), (3, 64, 48), (1, 28, 28), (96, 7, 7), (13, 40, 50), (128, 8, 10), (64, 4, 4)],
)
def test_a_shape_that_looks_channels_first_needs_a_word(shape, wrap, backend):
    x = noise((2, *shape), "u1")
    with pytest.raises(ValueError, match=f"input_channels_first.*True if they have {shape[0]} "):
        preprocess(wrap(x), (4, 5))
    result = to_numpy(preprocess(wrap(x), (4, 5), input_channels_first=True))
    assert_same_bits(
        result, preprocess(np.moveaxis(x, 1, 3).copy(), (4, 5), input_channels_first=False)
    )
    assert preprocess(wrap(x), (4, 5), input_channels_first=False).shape == (2, 4, 5, shape[2])


@pytest.mark.parametrize(
    "shape",
    [(9, 9, 200), (3, 3, 64), (8, 8, 8), (61, 34, 103), (50, 15, 16), (100, 4, 4), (3, 64, 3)],
)
def test_many_channels_and_thin_images_are_taken(shape):
    assert preprocess(np.zeros((2, *shape)), (4, 5)).shape == (2, 4, 5, shape[2])


def test_channels_first_arrays_may_stand_beside_images_that_show_their_layout():
    images = [PHOTO.transpose(2, 0, 1), Image.fromarray(PHOTO)]
    assert_same_bits(*preprocess(images, (4, 5), input_channels_first=True))
    grey = [PHOTO[None, ..., 0], PHOTO[..., 0]]
    assert_same_bits(*preprocess(grey, (4, 5), input_channels_first=True))


def padding(dtype_name, value, **options):
    x = np.ones((1, 1, 1, 2), dtype_name)
    return preprocess(x, (1, 3), fit="pad", method="nearest", pad_value=value, **options)[0, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("u1", -100),
        ("u1", 256),
        ("u1", 0.5),
        ("i1", (0, 128)),
        ("f2", 1e5),
        ("?", 2),
        ("i8", 2**63),
    ],
)
def test_padding_that_the_result_cannot_hold_is_refused(dtype, value):
    with pytest.raises(ValueError, match=r"pad_value must be a value that .* a dtype that holds"):
        padding(dtype, value)
    assert preprocess(np.ones((1, 1, 1, 2), dtype), 2, method="nearest", pad_value=value).all()


@pytest.mark.parametrize(
    ("dtype", "value", "result"),
    [
        *[("u1", -100, result) for result in ("i2", "i8", "f4")],
        ("u1", 255.0, None),
        ("i8", 2**53 + 1, None),
        ("i8", (-(2**63), 2**63 - 1), None),
        ("u8", np.array([2**64 - 1, 2**63 + 1], "u8"), None),
        ("u1", 2**53 + 1, "i8"),
        ("i4", 2**31 - 1, None),
    ],
)
def test_padding_is_exact(dtype, value, result, backend):
    assert padding(dtype, value, dtype=result).tolist() == np.broadcast_to(value, 2).tolist()


def test_no_image_is_dropped_for_want_of_a_box():
    with pytest.raises(ValueError, match=r"box_index is needed.*images\[1\] would be dropped"):
        preprocess([PHOTO] * 3, 4, boxes=[(0, 0, 8, 8)])
    assert len(preprocess([PHOTO] * 3, 4, boxes=[(0, 0, 8, 8)], box_index=0)) == 1
    assert len(preprocess([PHOTO] * 3, 4, boxes=[])) == 0


def test_boxes_from_0_to_1_need_a_word(backend):
    box = (0.25, 0.5, 1, 1)
    with pytest.raises(ValueError, match="normalized_boxes is needed"):
        preprocess([PHOTO], 4, boxes=[box])
    scaled = preprocess([PHOTO], 4, boxes=[box], normalized_boxes=True)
    assert_same_bits(scaled, preprocess([PHOTO], 4, boxes=[(10, 15, 40, 30)]))
    tiny = preprocess([PHOTO], 4, boxes=[box], normalized_boxes=False)
    assert_same_bits(tiny, preprocess([PHOTO[:8, :8]], 4, boxes=[box]))
    assert_same_bits(tiny, preprocess([PHOTO] * 2, 4, boxes=[box, (0, 0, 2, 2)])[:1])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_box_may_pass_the_edge_by_a_rounding_step(dtype, backend):
    box = np.array([0, 0, 40, 30], dtype)
    box = np.nextafter(box, np.array([-1, -1, 99, 99], dtype))
    result = preprocess([PHOTO], (4, 5), boxes=box[None], like="pillow")
    assert_same_bits(result[0], np.asarray(Image.fromarray(PHOTO).resize((5, 4))))
    with pytest.raises(ValueError, match="must lie inside"):
        preprocess([PHOTO], (4, 5), boxes=[(0, 0, 40.001, 30)])


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("u1", IMAGENET, "rescale=1 / 255, or rescale=1"),
        ("u1", {"mean": 0.5}, "rescale is needed"),
        ("u2", {"mean": 0.5, "std": 0.5}, "rescale=1 / 65535"),
        ("u1", {"rescale": 1 / 255, "mean": 123.7}, "leave rescale out"),
        ("u1", {"rescale": 1 / 255, "std": (58, 57, 57)}, "leave rescale out"),
    ],
)
def test_statistics_in_other_units_are_refused(dtype, options, message):
    with pytest.raises(ValueError, match=message):
        preprocess([PHOTO.astype(dtype)], 4, **options)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"rescale": 1, **IMAGENET}),
        ("f4", IMAGENET),
        ("u1", {"mean": 127.5, "std": 127.5}),
        ("u1", {"mean": (104, 117, 123), "std": 1}),
        ("u1", {"mean": 0, "std": 1}),
        ("u1", {"rescale": 1 / 127.5, "mean": 1}),
        ("u2", {"rescale": 1 / 257, "mean": 123.7}),
    ],
)
def test_statistics_in_the_pixels_units_are_taken(dtype, options):
    result = preprocess([PHOTO.astype(dtype)], (30, 40), **options)
    rescaled = PHOTO * float(options.get("rescale", 1))
    expected = (rescaled - options["mean"]) / options.get("std", 1)
    np.testing.assert_allclose(result[0], expected, rtol=1e-5, atol=1e-4)
