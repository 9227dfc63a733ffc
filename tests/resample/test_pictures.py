"""A Pillow image is resampled as the picture that it shows."""

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import preprocess, resize
from tests.preprocessing.test_preprocess import MEAN, NORMALISE, STD
from tests.resample import reference as exact
from tests.samples import assert_same_bits, noise

MODES = sorted(set(Image.MODES) - {"P", "PA"})
FRINGE = Image.frombytes("RGBA", (2, 1), bytes([255, 0, 0, 255, 0, 255, 0, 0]))
LAB = Image.frombytes("LAB", (2, 1), bytes([128, 255, 255, 128, 1, 1]))


def picture(mode, size=(13, 9), seed=0):
    if mode == "F":
        return Image.fromarray(noise(size[::-1], "f4", seed=seed))
    data = np.random.default_rng(seed).integers(0, 256, 4 * size[0] * size[1], "u1")
    data[data < 60] = 0
    return Image.frombytes(mode, size, (data >> 2 * (mode == "I")).tobytes())


def weighted(image, size, method="linear"):
    x = np.asarray(image, float)
    x[..., :-1] *= x[..., -1:]
    matrices = [exact.matrix(n, m, method) for n, m in zip(x.shape, size, strict=False)]
    y = np.array(exact.apply(x, matrices, (0, 1)), float)
    y[..., :-1] /= np.where(y[..., -1:] > 0, y[..., -1:], np.inf)
    return y


@pytest.mark.parametrize("like", [None, "pillow"])
def test_hidden_colours_and_signed_chroma(like, backend):
    options = {"like": like, "method": "linear"}
    assert resize(FRINGE, (1, 1), **options).ravel().tolist() == [255, 0, 0, 128]
    assert resize(LAB, (1, 1), **options).ravel().tolist() == [128, 0, 0]
    assert preprocess([FRINGE], (1, 1), **options).ravel().tolist() == [255, 0, 0, 128]
    assert preprocess([LAB], (1, 1), mode="LAB", **options).ravel().tolist() == [128, 0, 0]
    signed = [128, -1, -1, 128, 1, 1]
    assert resize(LAB, (1, 2), dtype="f4", **options).ravel().tolist() == signed
    assert preprocess([LAB], (1, 2), mode="LAB", rescale=1, **options).ravel().tolist() == signed


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_equals_pillows_resize(mode, host_backend):
    image = picture(mode)
    # Pillow resamples 16 bits in the wrong byte order in two of their modes.
    theirs = Image.fromarray(np.asarray(image).astype("u2")) if "16" in mode else image
    for size in [(4, 5), (9, 13), (9, 20)]:
        for method, number in [("nearest", 0), ("linear", 2), (None, None), ("lanczos3", 1)]:
            expected = np.asarray(theirs.resize(size[::-1], number))
            np.testing.assert_array_equal(
                resize(image, size, method=method, like="pillow"), expected
            )
            stack = resize([image] * 2, size, method=method, like="pillow")
            np.testing.assert_array_equal(stack, [expected] * 2)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "LAB"])
def test_boxes_equal_pillows(mode, backend):
    images = [picture(mode, (6, 5)), picture(mode)]
    boxes, index = [(0, 0, 6, 5), (1.5, 2, 12, 8), (2, 1, 8, 6)], [0, 1, 1]
    result = preprocess(
        images, (5, 6), boxes=boxes, box_index=index, flip=[0, 1, 0], like="pillow", mode=mode
    )
    result[1] = result[1, :, ::-1]
    for got, box, i in zip(result, boxes, index, strict=True):
        assert_same_bits(got, np.asarray(images[i].resize((6, 5), box=box)))


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize("size", [(4, 5), (18, 17)])
def test_our_own_weighting_rounds_once(mode, size, backend):
    image = picture(mode)
    expected, scale = weighted(image, size), np.divide(size, image.size[::-1])
    spans = list(map(cuops.compute_spans, image.size[::-1], size))
    for rounded in (resize(image, size), preprocess([image], size)[0]):
        assert rounded.dtype == "u1"
        np.testing.assert_allclose(rounded, expected, rtol=0, atol=0.501)
    for floats in (
        cuops.gather_spans(image, spans),
        cuops.scale_and_translate(image, size, scale, 0),
    ):
        np.testing.assert_allclose(floats, expected.astype("f4"), rtol=0, atol=1e-3, strict=True)


@pytest.mark.parametrize(("fit", "place"), [("pad", np.s_[1:3, :]), ("crop", np.s_[:, :])])
def test_weighted_pixels_are_fitted_flipped_and_normalised(fit, place, backend):
    image, options = picture("RGBA", (14, 7)), {"pad_value": 9, "rescale": 2, "mean": 1}
    pixels = np.full((5, 4, 4), 9.0)
    pixels[place] = resize(image, (2, 4)) if fit == "pad" else resize(image, (5, 10))[:, 3:7]
    result = preprocess([image], (5, 4), fit=fit, flip=True, channels_first=True, **options)
    np.testing.assert_allclose(result[0].transpose(1, 2, 0), 2 * pixels[:, ::-1] - 1, atol=2)


def test_an_opaque_image_keeps_its_bits_beside_a_transparent_one(host_backend):
    solid, clear = picture("RGB", (40, 40)).convert("RGBA"), picture("RGBA", (40, 40))
    out = np.empty((2, 20, 20, 4), "u1")
    assert resize([solid, clear], (20, 20), out=out) is out
    assert_same_bits(out, np.stack([resize(np.asarray(solid), (20, 20)), resize(clear, (20, 20))]))
    assert_same_bits(
        preprocess([solid, clear], (20, 20))[0], preprocess([np.asarray(solid)], 20)[0]
    )


def test_other_libraries_and_nearest_see_bare_channels():
    image = picture("RGBA")
    for options in ({"like": "opencv"}, {"like": "torch"}, {"method": "nearest"}):
        expected = resize(np.asarray(image), (4, 5), **options)
        assert_same_bits(resize(image, (4, 5), **options), expected)
        assert_same_bits(preprocess([image], (4, 5), **options)[0], expected)


def test_spans_that_do_not_average_need_bare_channels():
    spans = [cuops.compute_spans(1, 1), cuops.Spans([0], [[-1, 1]], input_size=2)]
    with pytest.raises(ValueError, match=r"sum to 1.*numpy\.asarray"):
        cuops.gather_spans(FRINGE, spans)
    assert cuops.gather_spans(np.asarray(FRINGE), spans).ravel().tolist() == [-255, 255, 0, -255]
    assert cuops.gather_spans(FRINGE.convert("RGB").convert("RGBA"), spans)[0, 0, 1] == 255
    shifted = cuops.scale_and_translate(FRINGE, (1, 2), 1, (0, 1))
    assert shifted.ravel().tolist() == [0, 0, 0, 0, 255, 0, 0, 255]


@pytest.mark.parametrize(("mode", "key"), [("L", 9), ("RGB", (9, 9, 9)), ("I;16", 9)])
def test_a_transparent_colour_counts(mode, key, tmp_path):
    grey = Image.fromarray(np.array([[0, 9, 9, 9]], "u1"))
    grey.convert(mode).save(tmp_path / "keyed.png", transparency=key)
    with Image.open(tmp_path / "keyed.png") as image:
        assert (resize(image, (1, 2), method="box").T == [[0], [9]]).all()
        white = 65535 if mode == "I;16" else 255
        assert preprocess([image], (1, 4))[0, 0, :, 0].tolist() == [0, white, white, white]
        result = preprocess([image], (1, 4), mode="RGB", background=(1, 2, 3))
        assert result[0, 0, :2].tolist() == [[0, 0, 0], [1, 2, 3]]
        assert preprocess([image], (1, 4), mode="LA")[0, 0, :, 1].tolist() == [255, 0, 0, 0]


def test_a_list_of_narrow_grey_images_is_a_batch():
    images = [picture("L", (4, 6), seed) for seed in (0, 1)]
    assert_same_bits(resize(images, (8, 8)), np.stack([resize(x, (8, 8)) for x in images]))
    assert cuops.upsample_nearest(images, 2).shape == (2, 12, 8)
    assert cuops.max_pool_with_argmax(images, 2)[0].shape == (2, 3, 2)
    assert cuops.extract_patches(images, 2, stride=2).shape == (2, 3, 2, 2, 2)
    arrays = list(map(np.asarray, images))
    with pytest.raises(ValueError, match=r"axes=\(1, 2\)"):
        resize(arrays, (8, 8))
    assert resize(arrays, (8, 8), axes=(0, 1)).shape == (8, 8, 4)
    assert resize(images, (3, 8, 8)).shape == (3, 8, 8)
    assert_same_bits(preprocess(arrays, (8, 8)), preprocess(images, (8, 8)))


def test_resize_refuses_a_mix_of_modes():
    for other in (FRINGE.convert("CMYK"), np.asarray(FRINGE)):
        with pytest.raises(ValueError, match="one mode"):
            resize([FRINGE, other], (1, 1))


@pytest.mark.parametrize("like", [None, "pillow", "opencv"])
def test_one_picture_in_any_file_gives_the_input_that_it_shows(like, tmp_path, backend):
    grey = noise((12, 16), "u1")
    grey[:4] = 255
    shown, hiding = Image.fromarray(grey), Image.fromarray(np.where(grey == 255, 77, grey))
    clear = hiding.convert("RGBA")
    clear.putalpha(Image.fromarray(grey != 255))
    palette = shown.convert("P")
    palette.putpalette([*np.arange(255).repeat(3).tolist(), 0, 255, 0])
    palette.info["transparency"] = 255
    deep = grey.astype("u2") * 257
    files = {
        "rgb.png": shown.convert("RGB"),
        "grey.png": shown,
        "palette.gif": shown.convert("P"),
        "clear palette.png": palette,
        "clear.png": clear,
        "clear grey.png": clear.convert("LA"),
        "cmyk.tif": shown.convert("CMYK"),
        "deep.png": Image.fromarray(deep),
        "deep.pgm": Image.fromarray(deep),
        "deep.tif": Image.fromarray(deep.astype(">u2")),
    }
    images = []
    for name, image in files.items():
        image.save(tmp_path / name)
        with Image.open(tmp_path / name) as opened:
            opened.load()
            images.append(opened)
    options = {"like": like, **NORMALISE}
    expected = np.broadcast_to((grey[..., None] / 255 - MEAN) / STD, (len(files), 12, 16, 3))
    np.testing.assert_allclose(preprocess(images, (12, 16), **options), expected, atol=2e-6)
    small = preprocess([np.dstack([grey] * 3)], (5, 7), **options)
    for image in images:
        assert_same_bits(preprocess([image], (5, 7), **options), small)


def test_red_is_red_and_white_is_one(backend):
    red = Image.new("RGB", (4, 4), "red")
    assert (preprocess([red.convert("RGBA"), red.convert("CMYK")], 2) == (255, 0, 0)).all()
    white = preprocess([Image.new("1", (4, 4), 1)], 2, rescale=1 / 255)
    np.testing.assert_allclose(white, np.ones((1, 2, 2, 1), "f4"), atol=1e-6, strict=True)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "F", "RGBa"])
def test_a_batch_of_one_plain_mode_is_kept(mode):
    image = picture(mode)
    result = preprocess([image], (9, 13), method="nearest")
    np.testing.assert_array_equal(result[0], np.atleast_3d(image))


@pytest.mark.parametrize("mode", sorted(set(cuops.preprocessing.modes.CHANNELS) - {"P"}))
def test_every_mode_converts_to_every_other(mode):
    result = preprocess(list(map(picture, Image.MODES)), 2, mode=mode, method="nearest")
    assert result.shape[-1] == Image.getmodebands(mode)


@pytest.mark.parametrize(
    ("modes", "options", "choice"),
    [
        *[([mode], {}, mode) for mode in ("YCbCr", "HSV", "LAB")],
        (["P"], {"method": "nearest"}, "P"),
        (["P"], {"like": "torch"}, "P"),
        (["L", "I"], {}, "F"),
        (["F", "RGB"], {}, "RGB"),
        (["I"], NORMALISE, "RGB"),
    ],
)
def test_what_is_ambiguous_is_refused_until_a_mode_is_named(modes, options, choice):
    images = list(map(picture, modes))
    with pytest.raises(ValueError, match=f"mode is needed.*mode='{choice}'"):
        preprocess(images, (9, 13), **options)
    result = preprocess(images, (9, 13), mode=choice, **options)
    if modes == [choice]:
        np.testing.assert_array_equal(result[0], np.atleast_3d(images[0]))


@pytest.mark.parametrize(
    "options", [{"mode": "rgb"}, {"mode": "P"}, {"background": 256}, {"background": (1, 2)}]
)
def test_a_bad_mode_or_background_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        preprocess([FRINGE], 2, **options)


def test_a_mode_does_not_pass_over_arrays_in_silence():
    with pytest.raises(ValueError, match="only Pillow images"):
        preprocess([np.asarray(FRINGE)], 2, mode="RGB")
    assert preprocess([np.asarray(LAB)], 2, mode="RGB").shape == (1, 2, 2, 3)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "LAB"])
def test_identify_resize_knows_alpha_and_chroma(mode):
    image = picture(mode)
    best = cuops.identify_resize(image, image.resize((6, 5), Image.Resampling.HAMMING))[0]
    assert (best.options, best.max_error) == ({"like": "pillow", "method": "hamming"}, 0)
