"""What `preprocess` refuses, naming the offender, before it writes anything."""

import re

import numpy as np
import pytest
from PIL import Image

from cuops import preprocess, to_device, to_numpy

IMAGE = np.ones((6, 8, 3), "u1")
BOX = (0, 0, 4, 4)

REFUSALS = [
    ({"images": []}, ValueError, "images must hold at least one image"),
    ({"images": IMAGE}, ValueError, "pass [image]"),
    ({"images": [IMAGE, IMAGE[0, 0]]}, ValueError, "images[1] must be a rectangular (H, W, C)"),
    ({"images": [IMAGE, IMAGE[..., :1]]}, ValueError, "images[1] must have as many channels"),
    ({"images": [IMAGE, IMAGE.astype("f4")]}, TypeError, "images[1] must have the dtype"),
    ({"images": [IMAGE, IMAGE[:0]]}, ValueError, "images[1] must not be empty"),
    ({"images": [IMAGE, Image.new("HSV", (4, 4))]}, ValueError, "mode is needed for images[1]"),
    ({"images": [IMAGE, None]}, TypeError, "images[1] must be a NumPy"),
    ({"images": np.ones((2, 6, 0, 3), "u1")}, ValueError, "images must not be empty"),
    ({"images": [IMAGE > 0] * 2}, TypeError, "images is bool"),
    ({"boxes": [BOX, (2, 1, 2, 3)]}, ValueError, "boxes[1] must not be empty or inverted"),
    ({"boxes": [BOX, (1, 3, 2, 1)]}, ValueError, "boxes[1] must not be empty or inverted"),
    ({"boxes": [BOX, (0, 0, np.nan, 1)]}, ValueError, "boxes[1] must be finite"),
    ({"boxes": [(-np.inf, 0, 1, 1), BOX]}, ValueError, "boxes[0] must be finite"),
    ({"boxes": [BOX, (0, -0.1, 1, 1)]}, ValueError, "boxes[1] must lie inside images[1]"),
    ({"boxes": [BOX, (0, 0, 8, 6.1)]}, ValueError, "which is 8 wide and 6 high"),
    ({"boxes": [BOX, (0, 0, 9, 6)], "box_index": 0}, ValueError, "[1] must lie inside images[0]"),
    ({"boxes": BOX}, ValueError, "boxes must have shape (M, 4)"),
    ({"boxes": [BOX, BOX[:3]]}, ValueError, "boxes must be a rectangular"),
    ({"boxes": [list("abcd")]}, TypeError, "boxes must hold real numbers"),
    ({"boxes": [BOX] * 3}, ValueError, "box_index is needed for 3 boxes in 2 images"),
    ({"boxes": [BOX] * 2, "box_index": [0, 2]}, IndexError, "box_index[1] must be"),
    ({"boxes": [BOX] * 2, "box_index": [-1, 0]}, IndexError, "box_index[0] must be"),
    ({"boxes": [BOX] * 2, "box_index": [0]}, ValueError, "box_index must have one value for each"),
    ({"boxes": [BOX] * 2, "box_index": [0.0, 1.0]}, TypeError, "box_index must hold integers"),
    ({"boxes": [BOX] * 2, "like": "opencv"}, ValueError, "like must be None, 'pillow'"),
    ({"box_index": [0, 1]}, ValueError, "box_index must be None without boxes"),
    ({"flip": [True]}, ValueError, "flip must have one value for each of the 2 outputs"),
    ({"flip": [0, 2]}, ValueError, "flip[1] must be True or False"),
    ({"flip": [0.2, 0.7]}, TypeError, "flip must hold True or False"),
    ({"std": (1, 0, 1)}, ValueError, "std[1] must not be zero"),
    ({"std": 0}, ValueError, "std must not be zero"),
    ({"mean": (0, 0, np.nan)}, ValueError, "mean[2] must be finite"),
    ({"mean": (0, 0)}, ValueError, "one for each of the 3 channels"),
    ({"rescale": "1"}, TypeError, "rescale takes real numbers"),
    ({"pad_value": None}, TypeError, "pad_value takes real numbers"),
    ({"fit": "cover"}, ValueError, "fit must be one of"),
    ({"shortest_edge": 9}, ValueError, "shortest_edge must be None unless fit='crop'"),
    ({"fit": "crop", "shortest_edge": 3}, ValueError, "images[0] must be resized to at least"),
    (
        {"fit": "crop", "shortest_edge": 4, "boxes": [(0, 0, 8, 4), BOX]},
        ValueError,
        "boxes[1] must be resized to at least size, (4, 5)",
    ),
    ({"fit": "crop", "boxes": [BOX, (0, 0, 1e-320, 4)]}, ValueError, "boxes[1] must be resized"),
    ({"size": (4, 5, 3)}, ValueError, "size must have one value for each"),
    ({"size": (4, 0)}, ValueError, "size must be at least 1"),
    ({"method": "hamming"}, ValueError, "method must be one of"),
    ({"like": "pillow", "antialias": False}, ValueError, "antialias must be True or None"),
    ({"channels_first": "yes"}, TypeError, "channels_first must be True or False"),
    ({"dtype": bool}, TypeError, "dtype must be a number type"),
]


@pytest.mark.parametrize(("changes", "error", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_bad_input_is_refused(changes, error, message, backend):
    out = np.full((2, 4, 5, 3), 7, "u1")
    with pytest.raises(error, match=re.escape(message)):
        preprocess(**{"images": [IMAGE, IMAGE], "size": (4, 5), **changes}, out=out)
    assert (out == 7).all()


def test_host_and_device_images_do_not_mix(cuda_backend):
    with pytest.raises(
        TypeError, match=r"images\[2\] must be the same kind of array as images\[0\]"
    ):
        preprocess([to_device(IMAGE), to_device(IMAGE), IMAGE], (4, 5))


def test_emulated_images_on_two_devices_do_not_mix(emulator, monkeypatch):
    images = [to_device(IMAGE) for _ in range(3)]
    monkeypatch.setattr("cuops.kernels.cuda.device.device_of", lambda x: int(x is images[1]))
    with pytest.raises(ValueError, match=r"images\[1\] must be on the same device"):
        preprocess(images, (4, 5))


def test_out_may_overlap_no_image_of_a_list(backend):
    out = to_device(np.full((2, 4, 5, 3), 7, "u1"))
    with pytest.raises(ValueError, match="overlap"):
        preprocess([to_device(IMAGE), out[1]], (4, 5), out=out)
    assert (to_numpy(out) == 7).all()


def test_a_result_too_large_fails_at_once(backend):
    with pytest.raises(MemoryError):
        preprocess([to_device(IMAGE)], (2**31 - 4, 2**31 - 4), fit="pad")


@pytest.mark.filterwarnings("error")
def test_feature_maps_get_no_warning():
    assert preprocess(np.zeros((2, 7, 7, 64), np.float32), (3, 3)).shape == (2, 3, 3, 64)
