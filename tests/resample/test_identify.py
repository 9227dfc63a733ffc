"""`identify_resize`. tests/peers/test_identify.py gives it the other libraries' own outputs."""

import numpy as np
import pytest
from PIL import Image

from cuops import identify_resize, resize, to_device, use_backend
from cuops.resample.conventions.libraries import LIBRARIES
from tests.photograph import photograph, through_jpeg
from tests.samples import noise

PHOTO = photograph()[150:290, 180:340]
SMALL = PHOTO[:23, :19]


def exact(matches):
    return [match.options for match in matches if match.max_error == 0]


@pytest.mark.parametrize("size", [(61, 70), (190, 200)])
@pytest.mark.parametrize("method", ["nearest", "hamming", "bicubic", "lanczos"])
def test_pillow_is_found_before_and_after_jpeg(method, size):
    resized = Image.fromarray(PHOTO).resize(size[::-1], Image.Resampling[method.upper()])
    name = {"bicubic": "cubic", "lanczos": "lanczos3"}.get(method, method)
    matches = identify_resize(PHOTO, resized)
    tied = exact(matches)
    assert {"like": "pillow", "method": name} in tied
    assert [match.options for match in matches[: len(tied)]] == tied
    assert any(m.options in tied for m in identify_resize(PHOTO, through_jpeg(resized))[:3])


def test_blue_may_come_first():
    resized = through_jpeg(resize(PHOTO, (190, 200), like="pillow"))
    ranked = [m.options for m in identify_resize(PHOTO, resized)]
    assert ranked[0] == identify_resize(PHOTO[..., ::-1], resized[..., ::-1])[0].options


@pytest.mark.parametrize(
    ("source", "result"), [("u1", "u1"), ("u1", "f4"), ("f4", "u1"), ("i2", "i2"), ("f2", "f8")]
)
def test_each_match_reports_the_errors_of_its_options(source, result):
    x = np.moveaxis(SMALL, -1, 0).astype(source)
    resized = resize(x, (11, 30), axes=(2, 1), dtype=result)
    matches = identify_resize(x, resized, axes=(-1, -2))
    assert matches[0].max_error == 0
    for match in matches:
        again = resize(x, (11, 30), **match.options)
        error = np.abs(again.astype("f8") - resized)
        assert again.dtype == resized.dtype
        assert (match.max_error, match.mean_error) == pytest.approx((error.max(), error.mean()))


def test_every_way_is_tried_once():
    options = [match.options for match in identify_resize(SMALL / 255, SMALL[:9, :9] / 255)]
    assert len({str(one) for one in options}) == len(options)
    assert {one["like"] for one in options} == {None, *LIBRARIES}
    for like, convention in LIBRARIES.items():
        assert {one["method"] for one in options if one["like"] == like} == set(convention.methods)
    assert {"like": "torch", "method": "cubic", "antialias": True, "align_corners": True} in options


@pytest.mark.parametrize(
    ("x", "size", "options"),
    [
        (noise((40,)), (17,), {"like": "scipy", "method": "quintic"}),
        (noise((9, 8, 7)), (5, 11, 4), {"like": "scipy", "method": "cubic", "axes": (0, 1, 2)}),
        (noise((9, 8)) > 0.5, (5, 11), {"like": "opencv", "method": "nearest"}),
        (noise((9, 8)) * (1 + 2j), (5, 11), {"like": "scipy", "method": "linear"}),
    ],
    ids=["signal", "volume", "mask", "complex"],
)
def test_other_arrays(x, size, options):
    resized = resize(x, size, **options)
    assert options in exact(identify_resize(x, resized, axes=options.get("axes")))


def test_arrays_may_be_on_the_gpu(cuda_backend):
    x, options = SMALL[..., 0], {"like": "opencv", "method": "lanczos4"}
    x = to_device(x)
    with use_backend("auto"):
        assert identify_resize(x, resize(x, (9, 11), **options))[0].options == options


@pytest.mark.parametrize(
    ("source", "resized", "error", "message"),
    [
        (SMALL, SMALL[..., 0], ValueError, "resized must have the shape of source"),
        (SMALL, SMALL[..., :2], ValueError, "resized must have the shape of source"),
        (SMALL, SMALL[:0], ValueError, "resized must not be empty"),
        (SMALL.T, SMALL.T, ValueError, "axes is needed"),
        (SMALL * np.nan, SMALL, ValueError, "source must be finite"),
        (SMALL, SMALL > 9, TypeError, "resized must have a dtype that a resize of uint8 can give"),
        (SMALL, "small.png", TypeError, "resized must be"),
    ],
)
def test_bad_arguments(source, resized, error, message):
    with pytest.raises(error, match=message):
        identify_resize(source, resized)
