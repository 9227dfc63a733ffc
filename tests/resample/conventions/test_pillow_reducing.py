"""`reducing_gap` against the installed Pillow."""

import functools

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops.core.dispatch import run
from cuops.core.request import Batched, Derivative
from cuops.resample.conventions.pillow import Resize
from cuops.resample.conventions.pillow_reducing import with_gap
from cuops.resample.plan import Resample
from tests.backends import HOST_BACKENDS
from tests.pillow_reference import FILTERS, noise_for_pillow, pillow_resize
from tests.resample.test_long_axes import assert_alike, in_pieces_and_whole
from tests.samples import assert_same_bits, noise


def reduced(x, size, gap, method="bicubic", **options):
    options = {"like": "pillow", "axes": (0, 1)} | options
    return cuops.resize(x, size, method=method, reducing_gap=gap, **options)


def pillows(x, size, gap, method="bicubic"):
    return pillow_resize(x, size, method, None, gap)


def request_of(source, target, gap, result):
    rule = with_gap(Resize("cubic", 13), gap, source, target)
    return Resample(rule, (0, 1), source, target, result)


@pytest.mark.parametrize("method", FILTERS)
def test_every_byte(backend, method):
    rng = np.random.default_rng(FILTERS.index(method))
    for seed in range(30 if backend in HOST_BACKENDS else 1):
        source, size = rng.integers(1, 120, 2).tolist(), rng.integers(1, 16, 2).tolist()
        gap = rng.choice([1, 2, 3, 1 + 2 * rng.random()])
        x = noise_for_pillow((*source, 3), "i4" if seed % 3 == 2 else "u1", seed)
        assert_same_bits(reduced(x, size, gap, method), pillows(x, size, gap, method))


@pytest.mark.parametrize("dtype", ["u1", "i4"])
def test_every_sum_of_a_block_rounds_as_in_pillow(backend, dtype):
    blocks = [(3, 3), (2, 3), (7, 14)]  # 49 times 1 / 98 falls short of a half
    if backend in HOST_BACKENDS:
        blocks += [(1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (4, 4), (5, 5), (1, 7), (6, 1), (8, 4)]
    for height, width in blocks:
        area, low = height * width, -20 * (dtype == "i4")
        levels = 255 if backend in HOST_BACKENDS else 22
        sums = np.arange(low * area, (low + levels) * area + 1)
        x = (sums[:, None] + np.arange(area)) // area
        x, size = x.astype(dtype).reshape(-1, width, 1), (len(sums), 1)
        assert_same_bits(reduced(x, size, 1), pillows(x, size, 1))


@pytest.mark.parametrize("dtype", ["u1", "i4"])
def test_short_last_blocks_have_their_own_rounding(backend, dtype):
    ends = np.ndindex(4, 3) if backend in HOST_BACKENDS else [(1, 1), (3, 2)]
    for rows, columns in ends:
        x = noise_for_pillow((20 + rows, 12 + columns, 24), dtype)
        assert_same_bits(reduced(x, (5, 4), 1, "box"), pillows(x, (5, 4), 1, "box"))


@pytest.mark.parametrize("shape", [(37, 45), (401, 523), (601, 1103), (3, 70001)])
def test_large_blocks_darken_as_in_pillow(host_backend, shape):
    x = noise((*shape, 3), "u1") | np.array([0, 252, 255], "u1")
    assert_same_bits(reduced(x, (2, 2), 1), pillows(x, (2, 2), 1))


def test_each_image_of_a_batch_in_any_layout(backend):
    batch = noise((2, 47, 62, 3), "u1")
    expected = np.stack([pillows(image, (7, 5), 2) for image in batch])
    assert_same_bits(reduced(batch, (5, 7), 2, axes=(2, 1)), expected)
    assert_same_bits(run(Batched(request_of((47, 62), (7, 5), 2, "uint8"), 1), batch), expected)
    for order, axes in [((0, 3, 1, 2), (2, 3)), ((1, 0, 2, 3), (0, 2))]:
        result = reduced(batch.transpose(order), (7, 5), 2, axes=axes)
        assert_same_bits(result, expected.transpose(order))


def test_another_dtype_holds_pillows_bytes(host_backend):
    x = noise((47, 62, 3), "u1")
    assert_same_bits(reduced(x, (7, 5), 2, dtype="f4"), pillows(x, (7, 5), 2).astype("f4"))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "RGB", "RGBA", "CMYK", "YCbCr", "LAB", "I"])
def test_thumbnails(host_backend, mode):
    pixels = noise((4 * 131 * 97,), "u1")
    pixels[3::4] >>= 4 * (mode == "I")  # or Pillow's sums overflow
    image = Image.frombytes(mode, (131, 97), pixels.tobytes())
    small = image.copy()
    small.thumbnail((20, 20))
    result = cuops.resize(image, small.size[::-1], like="pillow", reducing_gap=2.0)
    np.testing.assert_array_equal(result, np.asarray(small), strict=True)


def test_an_opaque_image_that_large_blocks_leave_translucent():
    image = Image.fromarray(noise((401, 523, 3), "u1")).convert("RGBA")
    expected = np.asarray(image.resize((1, 1), reducing_gap=1))
    assert expected[0, 0, 3] < 255
    assert_same_bits(reduced(image, (1, 1), 1), expected)


def test_pillow_12_reduces_no_image_with_alpha():
    image = Image.fromarray(noise((47, 62, 4), "u1"))
    twelve = functools.partial(reduced, size=(7, 5), like="pillow-12")
    assert_same_bits(twelve(image, gap=2), twelve(image, gap=None))
    assert (twelve(image.convert("RGB"), gap=2) != twelve(image.convert("RGB"), gap=None)).any()
    with pytest.raises(ValueError, match="reducing_gap must be at least"):
        twelve(image, gap=0.5)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_every_dtype_is_taken_where_nothing_is_reduced(dtype):
    x = noise((47, 62, 1), dtype)
    assert_same_bits(reduced(x, (12, 16), 2), pillows(x, (12, 16), 2))
    assert_same_bits(reduced(x, (5, 7), 2, "nearest"), pillows(x, (5, 7), 2, "nearest"))


@pytest.mark.parametrize("method", FILTERS[1:])
def test_float64_and_its_gradient(host_backend, method):
    x, grad = noise((47, 62, 1), "f8"), noise((7, 5, 1), "f8", 1)
    result = reduced(x, (7, 5), 1.5, method)
    np.testing.assert_allclose(result, pillows(x.astype("f4"), (7, 5), 1.5, method), atol=1e-6)
    options = {"method": method, "like": "pillow", "reducing_gap": 1.5}
    back = cuops.resize_grad(grad, (47, 62), **options)
    assert np.vdot(x, back) == pytest.approx(np.vdot(result, grad), rel=1e-12)
    narrow = cuops.resize_grad(grad.astype("f4"), (47, 62), **options)
    np.testing.assert_allclose(narrow, back, atol=1e-6)


def test_the_derivative_is_the_gradient():
    grad, request = noise((7, 5), "f8"), request_of((47, 62), (7, 5), 2, "float64")
    back = run(Derivative(request, (47, 62), "float64", transposed=True), grad)
    assert_same_bits(back, cuops.resize_grad(grad, (47, 62), like="pillow", reducing_gap=2))


@pytest.mark.parametrize(("shape", "size"), [((11, 2402), (2, 170)), ((2402, 11), (170, 11))])
def test_a_long_axis_in_pieces(host_backend, shape, size, monkeypatch):
    x, grad = noise((*shape, 3), "u1"), noise(size, "f8")
    pieces, _ = in_pieces_and_whole(lambda: reduced(x, size, 2), monkeypatch)
    assert_same_bits(pieces, pillows(x, size, 2))
    backwards = functools.partial(cuops.resize_grad, grad, shape, like="pillow", reducing_gap=2)
    assert_alike(*in_pieces_and_whole(backwards, monkeypatch))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"like": None}, ValueError, "reducing_gap needs like='pillow'.* like=None"),
        ({"like": "opencv"}, ValueError, "reducing_gap needs like='pillow'.* like='opencv'"),
        ({"gap": 0.99}, ValueError, "reducing_gap must be at least 1.0"),
        ({"gap": 0, "method": "nearest"}, ValueError, "reducing_gap must be at least 1.0"),
        ({"gap": np.nan}, ValueError, "reducing_gap must be finite"),
        ({"gap": True}, TypeError, "reducing_gap takes real numbers"),
        ({"x": np.zeros((9, 9), "u2")}, TypeError, "not hold uint16: reducing_gap .* I;16"),
        ({"x": np.zeros((9, 9), "f4")}, TypeError, "not hold float32: reducing_gap .* mode F"),
        (
            {"x": np.broadcast_to(np.uint8(0), (8192, 8192))},
            ValueError,
            "reducing_gap .* 4096x4096",
        ),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        reduced(**{"x": np.zeros((9, 9), "u1"), "size": (2, 2), "gap": 1} | options)


def test_pillow_refuses_16_bits_too():
    with pytest.raises(ValueError, match="mode"):
        pillows(np.zeros((9, 9, 1), "u2"), (2, 2), 1)
