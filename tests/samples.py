"""Seeded arrays of every dtype and layout, and ways to compare results."""

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
COMPLEX = [np.dtype("c8"), np.dtype("c16")]
NUMBERS = INTEGERS + FLOATS + COMPLEX
DTYPES = [np.dtype(bool), *NUMBERS]


def noise(shape, dtype="f4", seed=0):
    """Floats in [0, 1), or integers over their whole range."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    if dtype.kind == "c":
        return (rng.random(shape) + 1j * rng.random(shape)).astype(dtype)
    return rng.random(shape).astype(dtype)


def noise_images(sizes, dtype="u1", channels=3):
    """A different image for each height and width."""
    return [noise((*size, channels), dtype, seed) for seed, size in enumerate(sizes)]


def any_bits(shape, dtype, seed=0):
    """Every bit pattern: NaNs with payloads, subnormals and both zeros among them."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return noise(shape, dtype, seed)
    return noise((*shape, dtype.itemsize), "u1", seed).view(dtype).reshape(shape)


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    as_bytes = (np.frombuffer(np.asarray(x).tobytes(), "u1") for x in (actual, expected))
    np.testing.assert_array_equal(*as_bytes)
