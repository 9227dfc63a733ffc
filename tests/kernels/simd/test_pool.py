import ml_dtypes
import numpy as np
import pytest

import cuops
from tests.kernels.simd.sliding import (
    SUMMED,
    assert_same_bits,
    in_random_layout,
    one_of,
    random_values,
    random_windows,
    sometimes_shrink_tiles,
)
from tests.kernels.simd.views import on


def assert_pools_as_numpy(x, view, window, **options):
    expected = on("numpy", cuops.max_pool_with_argmax, x, window, **options)
    actual = on("simd", cuops.max_pool_with_argmax, view, window, **options)
    for pair in zip(actual, expected, strict=True):
        assert_same_bits(*pair)


@pytest.mark.parametrize("seed", range(120))
def test_random_windows(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    shape, window, sliding = random_windows(rng)
    x = random_values(rng, shape, one_of(rng, SUMMED))
    index = one_of(rng, ("window", "spatial", "flat", "sample")[: 3 + bool(sliding["axes"][0])])
    dtype = one_of(rng, ("i2", "u2", "i4", "i8") if index == "window" else ("i4", "u4", "i8"))
    assert_pools_as_numpy(
        x, in_random_layout(rng, x), window, index=index, index_dtype=dtype, **sliding
    )
    assert kernels_run == ["max_pool"]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((2, 30011), (1,)),
        ((23, 3001, 3), (0, 1)),
        ((3, 301, 131), (1, 2)),
        ((21, 75, 70), (0, 1)),
        ((5, 5, 9001), (0, 1)),
        ((40, 41, 43), (0, 1, 2)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_many_tiles(shape, axes, order, kernels_run):
    x = np.random.default_rng(0).integers(-9, 9, shape).astype("f4")
    options = {"stride": 2, "padding": 1, "index": "flat", "axes": axes}
    assert_pools_as_numpy(x, np.asarray(x, order=order), 3, **options)
    assert kernels_run == ["max_pool"]


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8"])
@pytest.mark.parametrize("channels", [1, 16])
def test_any_bits_are_ordered_and_kept(dtype, channels, kernels_run):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    bits = rng.integers(0, 256, (4096, channels, size), "u1")
    bits[..., -1] = rng.choice([0, 0x7F, 0x80, 0xFF], bits.shape[:2])  # subnormal, or near NaN
    x = bits.view(dtype)[..., 0]
    assert_pools_as_numpy(x, x, 2, axes=0, index_dtype="u1")
    assert kernels_run == ["max_pool"]
