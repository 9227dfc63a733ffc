"""Equal chunks stay equal, so no two tasks write to one chunk of a Zarr array."""

import numpy as np
import pytest
import zarr

import cuops
from tests.contracts.ops import assert_close_results, each, parts
from tests.peers.interop_dask.lazy import computed, lazy
from tests.peers.interop_dask.test_every_op import CHUNKED, COLUMNS, WINDOWED
from tests.samples import assert_same_bits, noise


def assert_regular(y):
    for lengths in y.chunks:
        assert set(lengths[:-1]) <= {lengths[0]}, y.chunks
        assert lengths[-1] <= lengths[0], y.chunks


def test_storing_without_a_lock_loses_nothing(tmp_path):
    x = noise((1000, 900), "u1")
    y = cuops.resize(lazy(x, 128), scale=0.8, method="nearest")
    assert y.chunks == ((*[102] * 7, 86), (*[102] * 7, 6))
    target = zarr.create_array(tmp_path, shape=y.shape, chunks=y.chunksize, dtype=y.dtype)
    y.store(target, lock=False, scheduler="threads", num_workers=8)
    assert_same_bits(target[:], cuops.resize(x, scale=0.8, method="nearest"))


@each(CHUNKED)
def test_every_op_keeps_chunks_equal(op):
    arrays = op.inputs(before=(5,), after=(15 if op.name in COLUMNS else 5,))
    chunks = [-1 if any(word in op.name for word in WINDOWED) else 2] * arrays[0].ndim
    chunks[0], chunks[1 if op.channels_first else -1] = 2, 6 if op.name in COLUMNS else 2
    options = {"axes": (1, 2)} if op.takes("axes") else {}
    if op.function is cuops.preprocess:
        arrays = op.inputs(before=(5,))
    for y in parts(op(*(lazy(x, tuple(chunks)) for x in arrays), **options)):
        assert_regular(y)


@pytest.mark.parametrize("seed", range(20))
def test_any_scale_and_translation_keeps_them_equal(seed):
    rng = np.random.default_rng(seed)
    x, size = noise(rng.integers(20, 200)), int(rng.integers(1, 300))
    view = np.exp(rng.normal()), rng.normal() * 30
    for call in (
        lambda x: cuops.resize(x, size),
        lambda x: cuops.scale_and_translate(x, size, *view),
    ):
        y = call(lazy(x, int(rng.integers(3, 40))))
        assert_regular(y)
        assert_close_results(computed(y), call(x))


def test_images_with_different_numbers_of_boxes_give_equal_chunks():
    x = noise((3, 8, 8, 3))
    options = {"boxes": [(0, 0, 6, 6)] * 6, "box_index": [0, 1, 1, 1, 2, 2]}
    y = cuops.preprocess(lazy(x, (1, -1, -1, -1)), (4, 4), **options)
    assert_regular(y)
    assert_close_results(computed(y), cuops.preprocess(x, (4, 4), **options))
