"""JPEG files are decoded into memory that NumPy shares."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from cuops.preprocessing.files import opened

PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8))


@pytest.mark.parametrize(
    ("mode", "orientation", "options", "is_shared"),
    [
        ("RGB", 1, {}, True),
        ("RGB", 1, {"progressive": True}, True),
        ("RGB", 1, {"format": "MPO", "save_all": True, "append_images": [PHOTO.rotate(9)]}, True),
        ("RGB", 3, {}, False),
        ("RGB", 6, {}, False),
        ("L", 1, {}, False),
        ("CMYK", 1, {}, False),
    ],
)
def test_the_pixels_are_pillows_and_outlive_the_picture(
    tmp_path, mode, orientation, options, is_shared
):
    path, exif = tmp_path / "photo.jpg", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    PHOTO.convert(mode).save(path, exif=exif, **options)
    with Image.open(path) as original:
        expected = ImageOps.exif_transpose(original)

    (picture,) = opened([path])
    pixels = np.asarray(picture)
    assert np.shares_memory(pixels, np.asarray(picture)) == is_shared
    np.testing.assert_array_equal(picture.convert("L"), expected.convert("L"))
    del picture
    np.testing.assert_array_equal(pixels, expected)
