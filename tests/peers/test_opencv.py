"""`compat.cv2` against OpenCV: its interface, and sizes where float32 positions show."""

import inspect
import re

import cv2
import pytest

from cuops.compat import cv2 as drop_in
from tests.agreement.rows_opencv import like_trial
from tests.samples import assert_same_bits, noise


def test_the_arguments_are_opencvs():
    theirs = re.findall(r"\w+", cv2.resize.__doc__.partition("->")[0])[1:]
    assert list(inspect.signature(drop_in.resize).parameters) == theirs


@pytest.mark.parametrize("name", [name for name in drop_in.__all__ if name.isupper()])
def test_the_constants_are_opencvs(name):
    assert getattr(drop_in, name) == getattr(cv2, name)


@pytest.mark.parametrize(
    "method", ["nearest", "nearest-exact", "linear", "linear-exact", "lanczos4"]
)
@pytest.mark.parametrize(
    ("shape", "size"),
    [((1080, 1920, 3), (224, 224)), ((4000, 9, 1), (3001, 14)), ((7, 3001, 4), (5, 40_000))],
)
def test_large_images_match_every_byte(method, shape, size):
    trial = like_trial(method, noise(shape, "u1"), size)
    assert_same_bits(trial.ours(), trial.theirs())


@pytest.mark.parametrize("size", [(540, 960), (360, 640), (108, 192), (216, 320), (1, 2)])
def test_large_blocks_match_every_byte(size):
    trial = like_trial("area", noise((1080, 1920, 3), "u1"), size)
    assert_same_bits(trial.ours(), trial.theirs())
