"""LiteRT's RESIZE_BILINEAR against scalar loops, without LiteRT."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import cuops
from cuops.compat import tflite
from cuops.core.dispatch import run
from cuops.resample.conventions.tflite import ResizeBilinear
from cuops.resample.plan import Resample
from tests.emulator import host_view
from tests.samples import assert_same_bits, noise

VARIANTS = ["optimized", "reference", "xnnpack"]
FLAGS = [(False, False), (True, False), (False, True)]
INTEGER_KERNELS = [
    *[("u1", variant) for variant in VARIANTS],
    *[("i1", "optimized"), ("i1", "xnnpack"), ("i2", "xnnpack")],
]
f32 = np.float32


def taps(o, n, m, flags, arithmetic):
    """The two inputs of output `o`, and the weight of the second."""
    align_corners, half_pixel = flags
    length, count = (n - 1, m - 1) if align_corners and m > 1 else (n, m)
    step = f32(length) / f32(count)
    if arithmetic == "10-bit":
        step = (1024 * length + count // 2) // count
        p = Fraction(o * step + half_pixel * (step // 2 - 512), 1024)
    elif arithmetic == "11-bit":
        p = min(max(o * step + half_pixel * (step / 2 - 0.5), f32(0)), f32(n - 1))
        p = int(p) + Fraction(round(2048 * (p - int(p))), 2048)
    else:
        p = (o + 0.5) * step - 0.5 if half_pixel else o * step
    low, high = (min(max(rounded(p), 0), n - 1) for rounded in (math.floor, math.ceil))
    return low, high, p - low


def blend(a, b, c, d, v, u, arithmetic):
    if arithmetic == "reference":
        return a * (1 - v) * (1 - u) + c * v * (1 - u) + b * (1 - v) * u + d * v * u
    if arithmetic == "optimized":
        return a * ((1 - v) * (1 - u)) + b * ((1 - v) * u) + c * (v * (1 - u)) + d * (v * u)
    return (a * (1 - u) + b * u) * (1 - v) + (c * (1 - u) + d * u) * v


def by_loops(x, size, flags, variant):
    arithmetic = variant
    if variant == "xnnpack" and x.itemsize == 1:
        arithmetic = "11-bit"
    elif x.dtype.kind == "i":
        arithmetic = "10-bit"
    out = np.empty((len(x), *size, x.shape[3]), x.dtype)
    for n, i, j, k in np.ndindex(out.shape):
        *rows, v = taps(i, x.shape[1], size[0], flags, arithmetic)
        *columns, u = taps(j, x.shape[2], size[1], flags, arithmetic)
        value = blend(*[x[n, r, c, k].item() for r in rows for c in columns], v, u, arithmetic)
        if x.dtype.kind == "f":
            out[n, i, j, k] = value
        elif arithmetic == "10-bit" and value < 0:
            out[n, i, j, k] = -math.floor(0.5 - value)
        else:
            out[n, i, j, k] = math.floor(value + 0.5)
    return out


@pytest.mark.parametrize(("dtype", "variant"), [*INTEGER_KERNELS, *[("f4", v) for v in VARIANTS]])
@settings(max_examples=15)
@given(st.tuples(*[st.integers(1, 12)] * 4), st.integers(1, 4), st.sampled_from(FLAGS))
def test_against_scalar_loops(backend, dtype, variant, sizes, channels, flags):
    x = noise((2, *sizes[:2], channels), dtype)
    actual = tflite.resize_bilinear(x, sizes[2:], *flags, variant=variant)
    expected = by_loops(x, sizes[2:], flags, variant)
    tolerance = 1e-6 if dtype == "f4" else 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)


def test_the_two_float_orders_differ_and_each_is_followed(backend):
    x, size = noise((1, 8, 8, 4), "u1"), (24, 48)
    results = [tflite.resize_bilinear(x, size, variant=variant) for variant in VARIANTS[:2]]
    assert (results[0] != results[1]).any()
    for result, variant in zip(results, VARIANTS, strict=False):
        assert_same_bits(result, by_loops(x, size, FLAGS[0], variant))


@pytest.mark.parametrize(("variant", "middle"), [("optimized", -2), ("xnnpack", -1)])
def test_a_negative_tie(backend, variant, middle):
    x = np.array([-1, -2], "i1").reshape(1, 1, 2, 1)
    result = tflite.resize_bilinear(x, (1, 3), align_corners=True, variant=variant)
    assert result.ravel().tolist() == [-1, middle, -2]


@pytest.mark.parametrize(("dtype", "variant"), INTEGER_KERNELS)
def test_the_extremes_of_a_type_stay(backend, dtype, variant):
    x = np.full((1, 3, 5, 2), [np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    result = tflite.resize_bilinear(x, (11, 13), half_pixel_centers=True, variant=variant)
    assert (result == x[0, 0, 0]).all()


def test_positions_that_drift_past_the_end_read_the_last_pixel(backend):
    x = noise((1, 2, 33, 1), "i1")
    assert_same_bits(tflite.resize_bilinear(x, (2, 513))[:, :, -1], x[:, :, -1])


@pytest.mark.parametrize(("dtype", "variant"), [("u1", "reference"), ("i2", "xnnpack")])
@pytest.mark.parametrize("axes", [(0, 1), (2, 3), (0, 2), (1, 3), (0, 3)])
def test_the_rule_serves_any_two_axes_of_a_view(backend, dtype, variant, axes):
    x, size = noise((5, 8, 6, 7), dtype), (9, 4)
    plain = np.moveaxis(x[::-1, ::2], axes, (1, 2))
    expected = np.moveaxis(by_loops(plain, size, FLAGS[2], variant), (1, 2), axes)
    request = Resample(
        ResizeBilinear(*FLAGS[2], variant), axes, plain.shape[1:3], size, x.dtype.name
    )
    assert_same_bits(cuops.to_numpy(run(request, cuops.to_device(x)[::-1, ::2])), expected)


@pytest.mark.parametrize(("dtype", "variant"), [("u1", "optimized"), (">i2", "optimized")])
@pytest.mark.parametrize("shape", [(2, 150, 200, 3), (1, 2, 90_001, 3), (1, 2, 2, 200_001)])
def test_arrays_of_many_pieces(dtype, variant, shape):
    # Halfway between pixels, every formula is the mean rounded up.
    x = (noise(shape, "u1") // 2).astype(dtype)
    size = (2 * shape[1] - 1, 2 * shape[2] - 1)
    result = tflite.resize_bilinear(x, size, align_corners=True, variant=variant)
    expected = x.astype(int)
    for axis in (1, 2):
        expected = sliding_window_view(expected.repeat(2, axis), 2, axis).sum(-1)
    np.testing.assert_array_equal(result, (expected + 2) // 4)


@pytest.mark.parametrize("shape", [(2**22 + 1, 16, 16, 3), (1, 1, 2, 2**30 + 3)])
def test_past_2_31_elements_on_the_emulated_kernel(emulator, shape):
    import cupy

    x = cupy.ndarray(shape, "u1")
    host_view(x)[-1, -1, -1, -3:] = [7, 8, 9]
    emulator.blocks = lambda total: range(total - 2, total)
    out = tflite.resize_bilinear(x, (shape[1], shape[2] + 1), align_corners=True)
    assert host_view(out)[-1, -1, -1, -3:].tolist() == [7, 8, 9]


@pytest.mark.parametrize("shape", [(0, 3, 3, 2), (2, 3, 3, 0)])
def test_an_empty_batch_or_channel_axis(backend, shape):
    assert tflite.resize_bilinear(np.zeros(shape, "u1"), (4, 5)).shape == (shape[0], 4, 5, shape[3])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"x": np.zeros((3, 3, 1), "u1")}, ValueError, r"x must have shape \(batch"),
        ({"x": np.zeros((1, 3, 0, 1), "u1")}, ValueError, "a height and a width of at least 1"),
        ({"x": np.zeros((1, 3, 3, 1))}, TypeError, "float32, uint8, int8, int16, got float64"),
        ({"size": 4}, ValueError, "size must have two values"),
        ({"size": (4, 0)}, ValueError, "size must be at least 1"),
        ({"variant": "fast"}, ValueError, "variant must be one of"),
        ({"align_corners": True, "half_pixel_centers": True}, ValueError, "exclude each other"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        tflite.resize_bilinear(**{"x": np.zeros((1, 3, 3, 1), "u1"), "size": (4, 4), **change})


def test_nearest_places_bytes_past_the_range_of_litert_s_fixed_point():
    x = noise((1, 1, 70_000, 1), "u1")
    assert_same_bits(tflite.resize_nearest_neighbor(x, (1, 7)), x[:, :, ::10_000])
