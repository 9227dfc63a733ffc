"""`pad_mode` equals `numpy.pad` followed by the plain op, however far outside the samples lie."""

import math

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops.core import cache
from cuops.core.windows import PAD_MODES
from cuops.resample import padding
from cuops.resample import plan as resample
from cuops.resample.filters import METHODS
from tests.allocations import with_peak
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

every_mode = pytest.mark.parametrize("mode", PAD_MODES)


def moved(x, *arguments, **options):
    return cuops.to_numpy(cuops.scale_and_translate(cuops.to_device(x), *arguments, **options))


def pulled_back(grad, *arguments, **options):
    result = cuops.scale_and_translate_grad(cuops.to_device(grad), *arguments, **options)
    return cuops.to_numpy(result)


def padded_first(x, size, scale, translation, pad_mode, pad_value=0, **options):
    """Along the leading axes. The margins are so wide that no tap reaches their ends."""
    margins = [
        math.ceil((m + abs(t) + 7 * max(s, 1)) / s)
        for m, s, t in zip(size, scale, translation, strict=True)
    ]
    widths = [(margin, margin) for margin in margins] + [(0, 0)] * (x.ndim - len(size))
    constant = {"constant_values": np.array(pad_value, x.dtype)} if pad_mode == "constant" else {}
    translation = np.subtract(translation, np.multiply(margins, scale))
    with cuops.use_backend("numpy"):
        x = np.pad(x, widths, pad_mode, **constant)
        axes = tuple(range(len(size)))
        return cuops.scale_and_translate(x, size, scale, translation, axes=axes, **options)


def drawn(seed):
    """Scales are powers of two and shifts are eighths, so that a margin moves no tie."""
    rng = np.random.default_rng(seed)
    shape, size = rng.choice([1, 2, 3, 7, 40], 2).tolist(), rng.integers(1, 30, 2).tolist()
    return shape, size, (2.0 ** rng.integers(-2, 3, 2)).tolist(), rng.integers(-160, 160, 2) / 8


@every_mode
@pytest.mark.parametrize("method", METHODS)
def test_it_equals_padding_first_and_its_gradient_is_its_transpose(mode, method):
    for seed in range(6):
        shape, size, *view = drawn(seed + 6 * METHODS.index(method))
        options = {"method": method, "antialias": seed % 3 > 0, "pad_mode": mode}
        x, grad = noise((*shape, 2), "f8", seed), noise((*size, 2), "f8", seed + 1)
        value = -3.5 * (mode == "constant")
        result = moved(x, size, *view, axes=(0, 1), pad_value=value, **options)
        expected = padded_first(x, size, *view, pad_value=value, **options)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-12)

        axes = zip(shape, size, *view, strict=True)
        rows, columns = (cuops.compute_spans(*axis, **options).to_dense() for axis in axes)
        linear = moved(x, size, *view, axes=(0, 1), **options)
        np.testing.assert_allclose(
            np.einsum("oi,pj,ijc->opc", rows, columns, x), linear, atol=1e-12
        )
        back = pulled_back(grad, shape, *view, axes=(0, 1), **options)
        expected = np.einsum("oi,pj,opc->ijc", rows, columns, grad)
        np.testing.assert_allclose(back, expected, rtol=0, atol=1e-10)


@every_mode
def test_every_backend_pads(backend, mode):
    x, grad = noise((20, 33, 3)), noise((31, 24, 3), seed=1)
    view = (1.25, 0.5), (-14.25, 12.5)
    value = 7 * (mode == "constant")
    result = moved(x, (31, 24), *view, pad_mode=mode, pad_value=value)
    np.testing.assert_allclose(result, padded_first(x, (31, 24), *view, mode, value), atol=1e-5)
    linear, back = (
        moved(x, (31, 24), *view, pad_mode=mode),
        pulled_back(grad, (20, 33), *view, pad_mode=mode),
    )
    assert np.vdot(linear, grad) == pytest.approx(np.vdot(x, back), rel=1e-5)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit_of_the_input_and_the_constant(backend, dtype):
    x = any_bits((5, 6, 3), dtype)
    value = {"b": True, "c": 1.5 - 2j}.get(dtype.kind, -0.0)
    value = np.iinfo(dtype).max - 2 if dtype.kind in "iu" else value
    expected = np.full((9, 8, 3), value, dtype)
    expected[1:6, :4] = x[:, 2:]
    options = {"method": "nearest", "pad_mode": "constant", "pad_value": value}
    assert_same_bits(moved(x, (9, 8), 1, (1, -2), **options), expected)


def test_nearest_into_a_wider_dtype_keeps_a_64_bit_constant(monkeypatch):
    monkeypatch.setattr(padding, "_BLOCK_BYTES", 24)
    x, value = noise((3, 4), "i2"), 2**60 + 1
    options = {"method": "nearest", "pad_mode": "constant", "pad_value": value, "dtype": "i8"}
    expected = np.pad(x.astype("i8"), ((2, 1), (1, 3)), constant_values=value)
    assert_same_bits(moved(x, (6, 8), 1, (2, 1), **options), expected)


@pytest.mark.parametrize("value", [2, 2 + 2j, 1 - 3j])
def test_a_complex_constant_has_two_parts(value):
    x, arguments = noise((5, 6), "c16"), ((9, 8), (1, 2), (1.25, -2.5))
    result = moved(x, *arguments, pad_mode="constant", pad_value=value)
    np.testing.assert_allclose(result, padded_first(x, *arguments, "constant", value), atol=1e-14)


def test_a_nan_constant_reaches_only_the_outputs_that_weigh_it(backend):
    x = noise((6, 7))
    result = moved(x, (6, 7), 1, (1, 0.5), pad_mode="constant", pad_value=np.nan)
    expected = np.full((6, 7), np.nan)
    expected[1:, 1:] = (x[:-1, 1:] + x[:-1, :-1]) / 2
    np.testing.assert_allclose(result, expected, atol=1e-6)


@every_mode
@pytest.mark.parametrize("method", ["nearest", "cubic", "area"])
@pytest.mark.parametrize("translation", [2.0**40 + 0.25, -(2.0**70), 1e308, -1e308])
def test_a_huge_translation_loses_no_digits(mode, method, translation):
    x, options = noise((7,), "f8"), {"method": method, "pad_mode": mode}
    period = {"reflect": 12, "symmetric": 14}.get(mode)
    near = math.fmod(translation, 2 * period) if period else math.copysign(99, translation)
    expected = padded_first(x, (20,), (2,), (near,), **options)
    np.testing.assert_allclose(moved(x, 20, 2, translation, **options), expected, atol=1e-14)
    back = pulled_back(np.ones(20), 7, 2, translation, **options)
    assert x @ back == pytest.approx(expected.sum())


@every_mode
def test_extreme_scales(mode):
    x = noise((5,), "f8")
    for scale, antialias in (1e-300, False), (5e-324, False), (1e300, True):
        result = moved(x, 30, scale, 12, antialias=antialias, pad_mode=mode)
        assert result.min() >= x.min() * (mode != "constant")
        assert result.max() <= x.max()
    wide = (2,), (2.0**-16,), (0.25,)  # more taps than are weighed at a time
    np.testing.assert_allclose(moved(x, *wide, pad_mode=mode), padded_first(x, *wide, mode))


@every_mode
def test_a_resize_is_padded_too(mode):
    x, options = noise((8, 6), "f8"), {"method": "lanczos3", "pad_mode": mode}
    arguments = (4, 12), (0.5, 2), (0, 0)
    np.testing.assert_allclose(
        moved(x, *arguments, **options), padded_first(x, *arguments, **options), atol=1e-14
    )


@every_mode
@pytest.mark.parametrize("method", ["nearest", "cubic"])
@pytest.mark.parametrize("view", [(0.5, 0), (0.5, 2.25), (0.75, -1500.5)])
def test_a_long_axis_in_pieces(monkeypatch, mode, method, view):
    x, grad, options = noise((6000, 2), "f8"), noise((3000, 2), "f8"), {"method": method}
    options |= {"pad_mode": mode, "axes": 0}

    def both():
        cache.clear_caches()
        forward = moved(x, 3000, *view, pad_value=5 * (mode == "constant"), **options)
        return forward, pulled_back(grad, 6000, *view, **options)

    whole = both()
    monkeypatch.setattr(resample, "spare_bytes", lambda _: 300_000)
    for result, expected in zip(both(), whole, strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-12, atol=1e-12)
    cache.clear_caches()


@pytest.mark.parametrize("mode", PAD_MODES[1:])
def test_the_gradient_of_a_far_shift_needs_no_dense_table(mode):
    n = 40_000
    back, peak = with_peak(lambda: pulled_back(np.ones(n), n, 1, n / 2 + 0.25, pad_mode=mode))
    assert back.sum() == pytest.approx(n)
    assert peak < 500 * n


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"pad_mode": "wrap"}, ValueError, "pad_mode must not be 'wrap'"),
        ({"pad_mode": "mirror"}, ValueError, "pad_mode must be one of"),
        ({"pad_mode": 1}, TypeError, "pad_mode must be one of"),
        ({"pad_value": 1}, ValueError, "pad_value needs pad_mode='constant'"),
        ({"pad_value": np.nan, "pad_mode": "edge"}, ValueError, "pad_value needs"),
        ({"pad_value": (1, 2), "pad_mode": "constant"}, TypeError, "pad_value must be one number"),
        ({"pad_value": 1j, "pad_mode": "constant"}, ValueError, "pad_value must be real"),
        ({"pad_value": 1e39, "pad_mode": "constant"}, ValueError, "result's float32 can hold"),
        ({"pad_value": -1, "pad_mode": "constant", "method": "nearest"}, ValueError, "uint8 can"),
        ({"pad_value": 0.5, "pad_mode": "constant", "dtype": "u1"}, ValueError, "uint8 can"),
        ({"scale": 1e-9, "pad_mode": "edge"}, ValueError, "scale must not make the filter"),
        ({"scale": 5e-324, "pad_mode": "edge"}, ValueError, "scale must not make the filter"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        cuops.scale_and_translate(noise((4,), "u1"), 4, **{"scale": 1, "translation": 1} | options)


def test_pillow_images():
    pixels, arguments = noise((5, 6, 4), "u1"), ((5, 6), 1, 1.5)
    options = {"pad_mode": "constant", "pad_value": 255}
    result = cuops.scale_and_translate(Image.fromarray(pixels[..., :3]), *arguments, **options)
    assert_same_bits(result, cuops.scale_and_translate(pixels[..., :3], *arguments, **options))
    result = cuops.scale_and_translate(Image.fromarray(pixels), *arguments, pad_mode="edge")
    np.testing.assert_allclose(result[0, 0], pixels[0, 0], atol=1e-3)
    with pytest.raises(ValueError, match="pad_mode must not be 'constant'"):
        cuops.scale_and_translate(Image.fromarray(pixels), *arguments, **options)
