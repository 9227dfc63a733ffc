"""Paths as images."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from cuops import preprocess
from tests.samples import assert_same_bits, noise

PICTURE, SIZE = Image.fromarray(noise((30, 44, 3), "u1")), (12, 16)


def saved(path, picture=PICTURE, **options):
    picture.save(path, **options)
    return path


def test_paths_give_what_their_pillow_images_give(tmp_path, backend):
    deep = Image.fromarray(noise((20, 20), "u2"))
    paths = [
        saved(tmp_path / "photo.jpg"),
        str(saved(tmp_path / "palette.gif")),
        saved(tmp_path / "print.tif", PICTURE.convert("CMYK")),
        saved(tmp_path / "deep.png", deep),
        saved(tmp_path / "clear.png", Image.fromarray(noise((9, 9, 4), "u1"))),
    ]
    expected = []
    for path in paths:
        with Image.open(path) as picture:
            expected.append(preprocess([picture], SIZE, mode="RGB", like="pillow")[0])
    result = preprocess([*paths, np.asarray(PICTURE)], SIZE, like="pillow")
    assert_same_bits(result, np.stack([*expected, PICTURE.resize(SIZE[::-1])]))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_picture_is_turned_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = saved(tmp_path / f"side.{suffix}", PICTURE.transpose(Image.ROTATE_90), exif=exif)
    assert_same_bits(preprocess([path], SIZE), preprocess([PICTURE], SIZE))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(
    ("spoil", "error", "cause"),
    [
        (lambda path: path.unlink(), FileNotFoundError, "No such file"),
        (lambda path: path.write_text("<html>"), OSError, "cannot identify"),
        (lambda path: path.write_bytes(path.read_bytes()[:-300]), OSError, "truncated"),
    ],
    ids=["missing", "no image", "truncated"],
)
def test_the_first_bad_file_is_named(tmp_path, suffix, spoil, error, cause):
    good, bad = (saved(tmp_path / f"{name}.{suffix}") for name in ("good", "bad"))
    spoil(bad)
    with pytest.raises(error, match=rf"images\[1\] .*bad\.{suffix}.*{cause}"):
        preprocess([good, bad, bad], SIZE)


def test_pillows_limit_on_pixels_stays_on(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(Image.DecompressionBombError, match=r"images\[0\]"):
        preprocess([saved(tmp_path / "large.png")], SIZE)


def test_one_path_needs_a_list(tmp_path):
    with pytest.raises(TypeError, match=r"pass \[path\]"):
        preprocess(saved(tmp_path / "one.png"), SIZE)
