"""map_patches is lazy, and has the eager bits."""

import numpy as np
import pytest

import cuops
from cuops.interop.dask.graphs import is_regular
from tests.peers.interop_dask.lazy import computed, lazy, random_chunks, sources
from tests.samples import assert_same_bits, noise
from tests.tiling.reference import identity, on_host, ramped


@pytest.mark.parametrize("seed", range(12))
def test_any_chunks_give_the_eager_bits_in_regular_chunks(seed):
    rng, x = np.random.default_rng(seed), noise((3, 26, 4, 18), seed=seed)
    options = [
        {"axes": (1, 3), "min_weight": 1e-2},
        {"axes": (1, 2, 3), "padding": "same", "pad_mode": "reflect", "stride": 4},
        {"axes": (1, 2, 3), "finish": lambda s: s.argmax(0).astype("u1"), "padding": "spread"},
        {"axes": 3, "weights": noise(6), "pad_value": 1, "padding": "cover", "stride": 5},
    ][seed % 4] | {"batch": int(rng.integers(1, 8))}

    def fn(tiles):
        return ramped(tiles.repeat(2, 4) if seed % 3 else tiles)

    y = cuops.map_patches(fn, lazy(x, random_chunks(rng, x.shape)), 6, **options)
    assert all(map(is_regular, y.chunks))
    assert_same_bits(computed(y), cuops.map_patches(fn, x, 6, **options))


def test_each_tile_runs_once_and_only_zeros_run_early():
    x, seen, buffer = noise((20, 20)) + 1, [], np.empty((2, 8, 8), "f4")

    def fn(tiles):
        seen.extend(tiles[:, 0, 0].tolist())
        buffer[: len(tiles)] = tiles
        return buffer[: len(tiles)]

    y = cuops.map_patches(fn, given := lazy(x, 5), 8, batch=2)
    assert (seen, y.chunks) == ([0], given.chunks)
    assert_same_bits(computed(y), cuops.map_patches(identity, x, 8))
    assert sorted(seen[1:]) == sorted(x[:13:4, :13:4].ravel())
    assert max(sources(y, (0, 0), given)) == (2, 2)


def test_chunks_on_a_device_stay_there(cuda_backend):
    x = noise((14, 11))
    y = cuops.map_patches(on_host(ramped), lazy(x, 5, cuops.to_device), 6, batch=2, finish=identity)
    assert_same_bits(computed(y), cuops.map_patches(ramped, x, 6))


def test_errors_say_where():
    x = lazy(noise((12, 12)), 5)
    with pytest.raises(KeyError, match=r"starts at \(\d, \d\)"):
        computed(cuops.map_patches(lambda t: {}[0] if t.any() else t, x, 6))
    with pytest.raises(ValueError, match=r"(?s)whole factor.*tile of zeros"):
        cuops.map_patches(lambda t: t[:, 1:], x, 6)
    for name, value in {"out": np.empty((12, 12), "f4"), "progress": iter}.items():
        with pytest.raises(TypeError, match=f"{name} must be None for a Dask array"):
            cuops.map_patches(identity, x, 6, **{name: value})
