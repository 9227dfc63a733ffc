"""The kernels of map_patches against NumPy's, on guarded memory."""

import numpy as np
import pytest

import cuops
from cuops.core import host
from cuops.kernels.simd import launch
from tests.samples import BFLOAT16, assert_same_bits, noise
from tests.tiling.reference import ramped


@pytest.mark.parametrize(
    ("shape", "dtype", "patch", "options"),
    [
        ((2, 9, 7, 45), "f4", (6, 8, 37), {"axes": (1, 2, 3), "min_weight": 1e-2}),
        ((5, 6, 131), "f4", (4, 4, 96), {"padding": "same"}),
        ((5, 4, 107, 3), "f2", (4, 3, 64), {"weights": noise((4, 3, 64))}),
        ((3, 170, 101), "f8", (2, 150, 40), {"min_weight": 0.1, "stride": (1, 75, 32)}),
        ((19, 5, 3), "u1", 9, {"pad_mode": "symmetric", "weights": noise((9, 9))}),
        ((19, 21), BFLOAT16, 13, {"padding": "same", "stride": 7, "pad_value": 2}),
        ((3, 99), "f8", 41, {"axes": 1, "padding": "spread"}),
        ((5, 4200), "f2", 3, {"axes": 0, "min_weight": 0.1}),
    ],
)
def test_views_and_tails_agree_with_numpy(kernels_run, shape, dtype, patch, options):
    def call(backend):
        with cuops.use_backend(backend):
            x = noise(shape, dtype)[::-1]
            return cuops.map_patches(lambda t: t[..., ::-1], x, patch, batch=3, **options)

    tolerance = {1: 1, 2: 2**-7, 4: 1e-6, 8: 1e-14}[np.dtype(dtype).itemsize]
    np.testing.assert_allclose(call("simd").astype("f8"), call("numpy").astype("f8"), 0, tolerance)
    assert set(kernels_run) == {"cut_tiles", "add_tiles", "finish_tiles"}


@pytest.mark.parametrize("shape", [(7, 9, 150), (3, 2, 17_000)])
def test_a_batch_of_many_layers_keeps_each_tiles_own_weights(shape):
    x, results = noise(shape), []
    for backend in ("simd", "numpy"):
        with cuops.use_backend(backend):
            results.append(cuops.map_patches(ramped, x, (3, 4, 64), batch=300, min_weight=0.01))
    np.testing.assert_allclose(*results, atol=1e-6)


@pytest.mark.parametrize("columns", [70, 63])
def test_a_batch_too_large_for_the_caches_holds_its_tiles(columns):
    x, batches = noise((3, 80, 75, columns)), []
    with cuops.use_backend("simd"):
        cuops.map_patches(lambda t: batches.append(t) or t, x, 64, axes=(1, 2, 3), batch=8)
    x = np.pad(x, [(0, 0), (0, 0), (0, 0), (0, max(64 - columns, 0))])
    corners = [(z, y, c) for z in (0, 16) for y in (0, 11) for c in sorted({0, x.shape[3] - 64})]
    assert batches[0].nbytes > 8 << 20
    expected = [x[:, z : z + 64, y : y + 64, c : c + 64] for z, y, c in corners]
    assert_same_bits(batches[0], np.stack(expected))


def test_no_bit_depends_on_where_the_channels_lie_in_memory():
    def channels_last(tiles):
        return np.moveaxis(np.moveaxis(ramped(tiles), 1, -1).copy(), -1, 1)

    x, options = noise((3, 9, 100, 110)), {"axes": (1, 2, 3), "batch": 3}
    with cuops.use_backend("simd"):
        results = [cuops.map_patches(f, x, (4, 96, 96), **options) for f in (ramped, channels_last)]
    assert_same_bits(*results)


def test_no_bit_depends_on_the_threads(monkeypatch):
    x, results = noise((2, 150, 400)), []
    monkeypatch.setattr(launch, "_THREAD_WORK", 1)
    for threads in (1, 3):
        monkeypatch.setattr(host, "thread_count", lambda threads=threads: threads)
        with cuops.use_backend("simd"):
            results.append(cuops.map_patches(ramped, x, (120, 300), axes=(1, 2), batch=3))
    assert_same_bits(*results)
