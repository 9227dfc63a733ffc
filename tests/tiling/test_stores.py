"""Arrays on disk, and the bound on memory."""

import numpy as np
import pytest

import cuops
from tests.allocations import with_peak
from tests.samples import assert_same_bits, noise
from tests.tiling.reference import identity, ramped


class Store:
    """It slices like an array, cannot be converted, and records the rows that pass."""

    def __init__(self, array, axis=0, chunks=None):
        self.array, self.axis, self.chunks = array, axis, chunks
        self.shape, self.dtype, self.rows = array.shape, array.dtype, []

    def __getitem__(self, index):
        self.rows.append(index[self.axis].indices(self.shape[self.axis])[:2])
        return self.array[index].copy()

    def __setitem__(self, index, values):
        self.rows.append(index[self.axis].indices(self.shape[self.axis])[:2])
        self.array[index] = values

    def __array__(self, *_, **__):
        raise AssertionError("converted as a whole")


@pytest.mark.parametrize("chunk", [None, 3, 13, 1000])
@pytest.mark.parametrize("padding", [{}, {"padding": "same", "pad_mode": "reflect"}])
def test_each_row_passes_once_and_in_whole_chunks(backend, chunk, padding):
    x, chunks = noise((2, 50, 11)), chunk and (1, chunk, 4)
    source, target = Store(x, 1, chunks), Store(np.zeros_like(x), 1, chunks)
    options = {"axes": (1, 2), "batch": 4, **padding}
    assert cuops.map_patches(ramped, source, 6, out=target, **options) is target
    assert_same_bits(target.array, cuops.map_patches(ramped, x, 6, **options))
    for store in (source, target):
        starts, stops = zip(*store.rows, strict=True)
        assert (*starts, 50) == (0, *stops)
        assert chunk == 1000 or not any(start % (chunk or 1) for start in starts)


def test_a_device_array_is_written_to_the_host(backend):
    x = noise((20, 11))
    for out in (Store(np.zeros_like(x)), np.zeros_like(x)):
        cuops.map_patches(identity, cuops.to_device(x), 6, out=out)
        assert_same_bits(getattr(out, "array", out), cuops.map_patches(identity, x, 6))


def test_memory_does_not_grow_with_the_length(host_backend, tmp_path):
    def peak(length):
        x = np.lib.format.open_memmap(tmp_path / f"x{length}", "w+", ">f4", (1, length, 64, 64))
        out = np.lib.format.open_memmap(tmp_path / f"y{length}", "w+", "u1", x.shape[1:])
        x[...] = 1
        options = {"axes": (1, 2, 3), "min_weight": 1e-3, "out": out}
        y, peak = with_peak(
            cuops.map_patches,
            lambda tiles: tiles * np.float32([1, 3, 2, 0]).reshape(4, 1, 1, 1),
            x,
            32,
            finish=lambda slab: slab.argmax(0).astype("u1"),
            **options,
        )
        assert y is out
        assert (out == 1).all()
        return peak

    peak(32)  # for what any first call keeps
    assert peak(640) < 1.05 * peak(64)


def test_a_batch_that_straddles_two_layers_holds_the_sums_of_one(host_backend):
    x, out = noise((48, 640, 640)), np.empty((48, 640, 640), "f4")
    options = {"stride": (16, 64, 64), "batch": 3, "out": out}
    peak = with_peak(cuops.map_patches, identity, x, (16, 64, 64), **options)[1]
    assert peak < 1.5 * x[:16].nbytes
    np.testing.assert_allclose(out[12:20], x[12:20], rtol=1e-6)


def test_a_new_result_holds_its_own_sums(host_backend):
    x = noise((20, 320, 320))
    y, peak = with_peak(cuops.map_patches, identity, x, (16, 64, 64), stride=(4, 64, 64))
    assert peak < 1.6 * y.nbytes
    assert_same_bits(y, cuops.map_patches(identity, x, (16, 64, 64), stride=(4, 64, 64), out=x * 0))


def test_out_must_be_apart_from_x(tmp_path):
    x, path = noise((12, 12)), tmp_path / "x.npy"
    np.save(path, x)
    store, maps = Store(x), [np.load(path, mmap_mode="r+") for _ in range(2)]
    for source, out in [(x, x), (x, x[::-1]), (store, store), maps, (maps[0][:6], maps[1][3:9])]:
        with pytest.raises(ValueError, match="out must not be x or overlap it"):
            cuops.map_patches(identity, source, 4, out=out)
    assert_same_bits(np.load(path), x)


def test_a_store_that_breaks_its_word_is_refused():
    short = Store(noise((8, 8)))
    short.shape = (8, 9)
    with pytest.raises(ValueError, match="x must slice like an array"):
        cuops.map_patches(identity, short, 4)
    with pytest.raises(TypeError, match="MaskedArray"):
        cuops.map_patches(identity, Store(np.ma.masked_less(noise((8, 8)), 0.5)), 4)
