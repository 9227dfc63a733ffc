"""Random arrays, views and windows for the tests of the window kernels."""

import ml_dtypes
import numpy as np

from cuops.kernels.simd import patches, pooling
from cuops.kernels.simd import patches as fold
from cuops.kernels.simd import pooling as unpool

SUMMED = ("u1", "i1", "u2", "i2", "i4", "f2", ml_dtypes.bfloat16, "f4", "f8")
MOVED = (*SUMMED, "?", "i8", "c8", "c16")


def one_of(rng, choices):
    return choices[rng.integers(len(choices))]


def random_values(rng, shape, dtype):
    """Few different values, so that they tie, and in half the float arrays the special ones."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = [limits.min, limits.max, *rng.integers(limits.min, limits.max, 6, dtype)]
        return rng.choice(np.array(values[: rng.integers(1, 9)], dtype), shape)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    special = [-np.inf, -np.inf, 0.0, -0.0, np.nan, -np.nan, np.inf][: rng.integers(8)]
    values = [*rng.normal(size=rng.integers(1, 30)), *special * rng.integers(2)]
    x = rng.choice(values, shape).astype(dtype)
    if dtype.kind == "c":
        x.imag = rng.choice(values, shape)
    return x


def in_random_layout(rng, x):
    """The values of `x` in another layout."""
    kind = rng.integers(8)
    if kind == 0:
        order = rng.permutation(x.ndim)
        return x.transpose(order).copy().transpose(np.argsort(order))
    if kind == 1:
        axes = tuple(np.flatnonzero(rng.random(x.ndim) < 0.5))
        return np.flip(np.flip(x, axes).copy(), axes)
    if kind == 2:
        axis = rng.integers(x.ndim)
        return x.repeat(2, axis)[(slice(None),) * axis + (slice(None, None, 2),)]
    if kind == 3:
        axis = rng.integers(x.ndim)
        return np.concatenate([x, x], axis)[(slice(None),) * axis + (slice(x.shape[axis]),)]
    if kind == 4 and x.dtype.kind != "V":
        return x.astype(x.dtype.newbyteorder())
    if kind == 5:
        return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    return x


def random_windows(rng):
    """The shape of an image, the size of a window, and the arguments that slide it."""
    count = one_of(rng, (1, 2, 2, 2, 3))
    outer = one_of(rng, ((), (2,), (2, 3)))
    inner = one_of(rng, ((), (), (1,), (3,), (3,), (7,), (16,), (2, 9), (37,)))
    window = rng.integers(1, 5, count)
    window[-1] *= one_of(rng, (1, 1, 1, 5))
    dilation = rng.integers(1, 4, count) if rng.random() < 0.3 else np.ones(count, int)
    stride = window if rng.random() < 0.3 else rng.integers(1, 5, count)
    size = (window - 1) * dilation + rng.integers(1, 7, count)
    size[-1] += rng.integers(one_of(rng, (4, 80)))
    padding = [tuple(rng.integers(0, taps, 2).tolist()) for taps in window]
    sliding = {
        "stride": stride.tolist(),
        "dilation": dilation.tolist(),
        "padding": one_of(rng, ("valid", "same", padding)),
        "axes": tuple(range(len(outer), len(outer) + count)),
    }
    return (*outer, *size.tolist(), *inner), window.tolist(), sliding


def sometimes_shrink_tiles(rng, monkeypatch):
    """So that small arrays have many tiles, whose borders cut windows and pixels."""
    if rng.random() < 0.5:
        return
    row = one_of(rng, (5, 20, 100))
    for module, name, size in [
        (pooling, "_MOST_ROW", row),
        (pooling, "_TILE_BYTES", 8 * row),
        (unpool, "_ROW_LANES", 4 * row),
        (unpool, "_TILE_ELEMENTS", row),
        (unpool, "_MOST_UNITS", (2, 3, 4)),
        (fold, "_ROW_ELEMENTS", row),
        (fold, "_TILE_ELEMENTS", row),
        (fold, "_MOST_ROWS", 2),
        (patches, "_PASS_BYTES", row),
        (patches, "_LEAST_WINDOWS", 3),
        (patches, "_TILE_BYTES", row),
    ]:
        monkeypatch.setattr(module, name, size)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual.view("u1"), expected.view("u1"))


def assert_same_sums(actual, expected):
    """Equal, with any NaN for a NaN."""
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype("c16"), expected.astype("c16"))
