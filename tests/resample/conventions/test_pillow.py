"""`like="pillow"` against the installed Pillow."""

import numpy as np
import pytest

import cuops
from cuops.core.dispatch import run
from cuops.resample.conventions.pillow import Resize
from cuops.resample.filters import METHOD_ALIASES
from cuops.resample.plan import Resample
from tests.backends import HOST_BACKENDS
from tests.pillow_reference import FILTERS, noise_for_pillow, pillow_resize, ramps
from tests.samples import assert_same_bits, noise

every_wide_integer = pytest.mark.parametrize("dtype", ["u2", "i4"])


def like_pillow(x, size, method=None, axes=(0, 1), **options):
    return cuops.resize(x, size, method=method, like="pillow", axes=axes, **options)


def test_sums_are_clamped_between_the_passes(backend):
    x = np.array([[0, 255], [255, 0]], "u1")
    assert like_pillow(x, (4, 4), "cubic")[1, 0] == 53
    assert pillow_resize(x[..., None], (4, 4), "bicubic")[1, 0] == 53


@pytest.mark.parametrize("method", FILTERS)
def test_every_byte(backend, method):
    rng = np.random.default_rng(FILTERS.index(method))
    for seed in range(40 if backend in HOST_BACKENDS else 4):
        height, width, *size = rng.integers(1, 60, 4).tolist()
        x = noise((height, width, 3), "u1", seed)
        assert_same_bits(like_pillow(x, size, method), pillow_resize(x, size, method))


@pytest.mark.parametrize("height", [19, 20, 21])
def test_the_order_of_the_passes_turns_where_pillows_does(backend, height):
    x = noise((40, 30, 3), "u1")
    assert_same_bits(like_pillow(x, (height, 20)), pillow_resize(x, (height, 20), "bicubic"))


def test_pillow_12_keeps_the_width_first():
    x = noise((40, 30, 3), "u1")
    in_turn = pillow_resize(pillow_resize(x, (40, 25), "bicubic"), (10, 25), "bicubic")
    assert_same_bits(cuops.resize(x, (10, 25), like="pillow-12"), in_turn)
    assert (like_pillow(x, (10, 25)) != in_turn).any()


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize(
    ("shape", "size"), [((1080, 1920, 1), (224, 224)), ((3, 4000, 3), (2, 3001))]
)
def test_long_axes(method, shape, size):
    x = noise(shape, "u1")
    assert_same_bits(like_pillow(x, size, method), pillow_resize(x, size, method))


def test_each_image_of_a_batch_in_any_layout(backend):
    batch = noise((2, 23, 41, 6), "u1")
    expected = np.stack([pillow_resize(image, (11, 13), "bicubic") for image in batch])
    assert_same_bits(like_pillow(batch, (11, 13), axes=(1, 2)), expected)
    assert_same_bits(like_pillow(batch, (13, 11), axes=(2, 1)), expected)
    for order, axes in [((0, 3, 1, 2), (2, 3)), ((1, 0, 2, 3), (0, 2))]:
        result = like_pillow(batch.transpose(order), (11, 13), axes=axes)
        assert_same_bits(result, expected.transpose(order))


def test_floats_agree_within_rounding(backend):
    x = noise((23, 17, 2))
    expected = pillow_resize(x, (11, 31), "bicubic")
    np.testing.assert_allclose(like_pillow(x, (11, 31)), expected, rtol=0, atol=1e-6, strict=True)


@every_wide_integer
@pytest.mark.parametrize("method", FILTERS[1:])
def test_wide_integers_fall_on_pillows_side_of_a_tie(backend, method, dtype):
    sizes = [(10, 12), (30, 36), (90, 108), (120, 144), (6, 45), (50, 7), (60, 12), (1, 1)]
    for seed, size in enumerate(sizes if backend in HOST_BACKENDS else sizes[:3]):
        for x in noise_for_pillow((60, 72, 1 + seed % 5), dtype, seed), ramps((60, 72, 2), dtype):
            assert_same_bits(like_pillow(x, size, method), pillow_resize(x, size, method))


@every_wide_integer
@pytest.mark.parametrize("method", ["box", "bilinear", "lanczos"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ((600, 1200, 1), (100, 200)),  # several tiles, with a few ties
        ((200, 300, 3), (300, 450)),  # more ties than are worth picking out
        ((2, 60000, 1), (1, 10000)),  # too few lines for matrix products
        ((12, 40000, 1), (2, 40000)),  # rows longer than a chunk of sums
        ((1, 70000, 1), (1, 1)),  # one sum, which NumPy would add in pairs
        ((70000, 3, 1), (2, 3)),
    ],
)
def test_wide_integers_on_every_path(method, dtype, shape, size):
    for x in noise_for_pillow(shape, dtype), ramps(shape, dtype):
        assert_same_bits(like_pillow(x, size, method), pillow_resize(x, size, method))


@every_wide_integer
def test_long_spans_of_wide_integers_keep_their_order(backend, dtype):
    x = ramps((12, 600, 1), dtype)
    assert_same_bits(like_pillow(x, (12, 6), "box"), pillow_resize(x, (12, 6), "box"))


def test_lanczos_keeps_pillows_residue_at_whole_offsets(backend):
    # Without the two large pixels, the middle sum is 4e-10 short of a tie.
    x = np.array([0, 2**30, 44394, 1306, 0, 0, 0, 2**30, 0], "i4").reshape(1, -1, 1)
    assert_same_bits(like_pillow(x, (1, 3), "lanczos"), pillow_resize(x, (1, 3), "lanczos"))


@pytest.mark.parametrize("size", [(12, 16), (17, 23)])
def test_wide_integers_saturate_in_each_pass(backend, size):
    x = noise((6, 8, 1), "?").astype("u2") * 65535
    assert_same_bits(like_pillow(x, size), pillow_resize(x, size, "bicubic"))
    # Pillow leaves an int32 that overflows undefined, but this range is that one's, scaled.
    wide = like_pillow(np.where(x, 2**31 - 1, -(2**31)).astype("i4"), size)
    assert np.abs((wide + 2.0**31) / 65537 - like_pillow(x, size)).max() < 2


def test_another_dtype_holds_pillows_bytes(backend):
    x = noise((23, 41, 3), "u1")
    expected = pillow_resize(x, (11, 13), "bicubic").astype("f4")
    assert_same_bits(like_pillow(x, (11, 13), dtype="f4"), expected)


@pytest.mark.parametrize("dtype", ["?", "i8", "f2", "c8"])
def test_nearest_takes_every_dtype(dtype):
    x = noise((14, 6), dtype)
    picked = pillow_resize(np.arange(84, dtype="i4").reshape(14, 6, 1), (49, 27), "nearest")
    assert_same_bits(like_pillow(x, (49, 27), "nearest"), x.ravel()[picked[..., 0]])


@pytest.mark.parametrize("method", ["nearest", "hamming", "mks2021"])
def test_the_gradient_is_the_adjoint(method):
    x, grad = noise((19, 8), "f8"), noise((7, 21), "f8", 1)
    back = cuops.resize_grad(grad, x.shape, method=method, like="pillow")
    assert (x * back).sum() == pytest.approx((like_pillow(x, grad.shape, method) * grad).sum())


def random_box(rng, source):
    """Edges and output sizes, where each axis is whole, cut at pixels, or cut anywhere."""
    edges, size = [], []
    for length in source:
        cut = tuple(np.sort(rng.choice(length + 1, 2, replace=False)).tolist())
        anywhere = tuple(np.sort(rng.random(2) * length).tolist())
        low, high = [(0, length), cut, anywhere][rng.integers(3)]
        edges.append((low, high))
        size.append(max(round(high - low), 1) if rng.integers(2) else int(rng.integers(1, 40)))
    return tuple(edges), tuple(size)


@pytest.mark.parametrize("method", FILTERS)
def test_boxes(backend, method):
    rng = np.random.default_rng(FILTERS.index(method))
    for seed in range(120 if backend in HOST_BACKENDS else 3):
        source = tuple(rng.integers(1, 50, 2).tolist())
        x = noise_for_pillow((*source, 3), ("u1", "u2", "i4")[seed % 3], seed)
        box, size = random_box(rng, source)
        rule = Resize(METHOD_ALIASES.get(method, method), 13, box)
        result = run(Resample(rule, (0, 1), source, size, x.dtype.name), x, out=None)
        (top, bottom), (left, right) = box
        assert_same_bits(result, pillow_resize(x, size, method, (left, top, right, bottom)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "area"}, ValueError, "method must be one of .*'hamming'"),
        ({"method": "mks2013", "like": "pillow-12"}, ValueError, "method .* got 'mks2013'"),
        ({"antialias": False}, ValueError, "antialias must be True"),
        ({"method": "nearest", "antialias": True}, ValueError, "antialias must be False"),
        ({"align_corners": True}, ValueError, "align_corners"),
        ({"size": (2, 2, 2)}, ValueError, "axes must be 2 axes"),
        ({"x": np.zeros((4, 4, 3), "i2")}, TypeError, "x must hold .* got int16"),
    ],
)
def test_what_pillow_lacks_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        cuops.resize(**{"x": np.zeros((4, 4, 3), "u1"), "size": (2, 2), "like": "pillow"} | options)
