"""`compat.cv2` against OpenCV: its interface, and sizes where float32 positions show."""

import inspect
import re

import cv2
import numpy as np
import pytest

from cuops.compat import cv2 as drop_in
from tests.agreement.rows_opencv import like_trial
from tests.samples import assert_same_bits, noise

both_builds = pytest.mark.parametrize("ipp", [True, False])


def test_the_arguments_are_opencvs():
    theirs = re.findall(r"\w+", cv2.resize.__doc__.partition("->")[0])[1:]
    assert list(inspect.signature(drop_in.resize).parameters) == [*theirs, "ipp"]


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
@both_builds
def test_large_images_match_every_byte(ipp, method, shape, size):
    trial = like_trial(ipp, method, noise(shape, "u1"), size)
    assert_same_bits(trial.ours(), trial.theirs())


@pytest.mark.parametrize("size", [(540, 960), (360, 640), (108, 192), (216, 320), (1, 2)])
@both_builds
def test_large_blocks_match_every_byte(ipp, size):
    trial = like_trial(ipp, "area", noise((1080, 1920, 3), "u1"), size)
    assert_same_bits(trial.ours(), trial.theirs())


@both_builds
@pytest.mark.parametrize("method", ["linear", "linear-exact", "cubic"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
def test_ipp_takes_the_same_images(ipp, method, dtype):
    """Long rows, along which IPP's positions and OpenCV's own are far enough apart to tell."""
    shapes = [(5, 1500, channels) for channels in range(1, 6)]
    for shape in shapes + [(height, 1500, 3) for height in range(1, 5)]:
        for x, size in [
            (noise(shape, dtype), (7, 701)),
            (noise(shape, dtype).swapaxes(0, 1), (701, 7)),
        ]:
            trial = like_trial(ipp, method, x, size)
            error = np.abs(trial.ours().astype("f8") - trial.theirs())
            assert error.max() <= (1 if x.dtype.kind in "iu" else 1e-6 * np.ptp(x))
            assert x.dtype.kind == "f" or error.mean() < 0.01


@both_builds
@pytest.mark.parametrize("channels", range(1, 6))
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_halving_matches_every_bit(ipp, channels, dtype):
    trial = like_trial(ipp, "linear", noise((40, 60, channels), dtype), (20, 30))
    assert_same_bits(trial.ours(), trial.theirs())
