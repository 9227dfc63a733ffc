"""The demo, on a crop of a real photograph and on the kinds of file that people have."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import cuops
from examples import demo
from examples.pictures import read_rgb
from tests.backends import name_of
from tests.photograph import photograph
from tests.processes import python

OPS = (
    *("resize", "scale_and_translate", "scale_and_translate_grad", "extract_patches"),
    *("fold_patches", "upsample_nearest", "max_pool_with_argmax", "max_unpool"),
)


@pytest.fixture(scope="module")
def crop():
    return photograph()[90:125, 200:245]


def run_demo(path):
    sheet = path.with_name("the sheet.png")
    demo.main([str(path), "--output", str(sheet)])
    with Image.open(sheet) as image:
        return np.asarray(image)


def test_the_default_photograph_goes_through_every_family(tmp_path):
    said = python("-m", "examples.demo", "--output", tmp_path / "demo.png")
    assert "public domain" in said
    assert f"backend: {cuops.available_backends()[0]} (" in said
    assert {line.split()[0] for line in said.splitlines() if " ms " in line} == set(OPS)
    with Image.open(tmp_path / "demo.png") as sheet:
        assert min(sheet.size) > 1000


def test_each_backend_draws_the_same_panels(crop, backend, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(demo, "WARM_CALLS", 1)
    Image.fromarray(crop).save(tmp_path / "a crop.png")
    run_demo(tmp_path / "a crop.png")
    assert f"backend: {name_of(backend)} (" in capsys.readouterr().out
    # A size that the demo keeps, since rounding in a resize could change which maximum wins.
    photo = crop[:32, :40]
    panels = list(demo.tour(photo))
    with cuops.use_backend("numpy"):
        for panel, expected in zip(panels, demo.tour(photo), strict=True):
            np.testing.assert_allclose(panel.picture, expected.picture, rtol=0, atol=255e-5)
    (mean,) = [panel.picture for panel in panels if panel.note.startswith("mean")]
    np.testing.assert_array_equal(mean, photo)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("1", "png"), ("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "tif")],
)
def test_every_mode_is_read_as_the_colours_that_it_shows(crop, mode, suffix, tmp_path):
    path, image = tmp_path / f"photo.{suffix}", Image.fromarray(crop).convert(mode)
    image.save(path)
    np.testing.assert_array_equal(read_rgb(path), image.convert("RGB"))
    assert run_demo(path).std() > 10


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [("<u2", 65535, "png"), (">u2", 65535, "tif"), ("<u2", 65535, "pgm"), ("f4", 1, "tif")],
)
def test_deep_grey_is_scaled_instead_of_clipped(dtype, white, suffix, tmp_path):
    ramp = np.arange(256).reshape(16, 16)
    path = tmp_path / f"deep.{suffix}"
    Image.fromarray((ramp * white / 255).astype(dtype)).save(path)
    np.testing.assert_array_equal(read_rgb(path), np.dstack([ramp] * 3))


@pytest.mark.parametrize(("least", "greatest"), [(0, 0.001), (-900, -100), (1000, 1001)])
def test_floats_of_any_range_are_visible(least, greatest, tmp_path):
    grey = np.linspace(least, greatest, 256, dtype="f4")
    grey = np.append(grey, [np.nan, np.finfo("f4").min]).astype("f4")
    Image.fromarray(grey[None]).save(tmp_path / "floats.tif")
    assert read_rgb(tmp_path / "floats.tif")[0, :, 0].tolist() == [*range(256), 0, 0]


def test_transparent_pixels_are_white(tmp_path):
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert (read_rgb(tmp_path / "clear.png") == 255).all()


def test_a_rotated_photograph_is_turned_upright(crop, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(crop)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_rgb(tmp_path / "turned.png"), crop)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (2000, 1), (5, 900)])
def test_tiny_and_thin_images_fill_their_panels(size, tmp_path):
    Image.new("RGB", size, (200, 30, 90)).save(tmp_path / "tiny.png")
    assert (run_demo(tmp_path / "tiny.png") == (200, 30, 90)).all(axis=-1).sum() > 1000


@pytest.mark.parametrize("fault", ["missing", "text", "folder", "truncated"])
def test_what_is_no_image_gets_a_one_line_error(crop, fault, tmp_path):
    path = tmp_path / "photo.png"
    if fault == "text":
        path.write_text("no image")
    elif fault == "folder":
        path.mkdir()
    elif fault == "truncated":
        Image.fromarray(crop).save(path)
        path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(SystemExit, match=r"\Acannot read .*photo\.png as an image: .+\Z"):
        run_demo(path)
    assert not path.with_name("the sheet.png").exists()
