"""Make Dask arrays of either kind of chunk, and compute them a chunk at a time."""

import itertools

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.local import get_sync
from dask.optimization import cull
from dask.task_spec import DataNode

import cuops
from cuops.core.shapes import edges, positions

_NUMBERS = itertools.count()


def regions(chunks):
    return itertools.product(*(map(slice, ends, ends[1:]) for ends in map(edges, chunks)))


def lazy(x, chunks, convert=np.asarray):
    chunks, name = da.core.normalize_chunks(chunks, x.shape), f"given-{next(_NUMBERS)}"
    keys = [(name, *position) for position in positions(chunks)]
    graph = {
        key: DataNode(key, convert(x[region].copy()))
        for key, region in zip(keys, regions(chunks), strict=True)
    }
    return da.Array(graph, name, chunks, meta=convert(np.empty((0,) * x.ndim, x.dtype)))


def random_chunks(rng, shape, most=4):
    """Uneven, and at times empty."""
    ends = (np.sort(rng.integers(0, n + 1, rng.integers(most))) for n in shape)
    return tuple(tuple(np.diff([0, *e, n]).tolist()) for e, n in zip(ends, shape, strict=True))


def computed(y):
    """As a NumPy array, once each chunk has proved to be what `y` declares."""
    if isinstance(y, tuple):
        return tuple(map(computed, y))
    assert isinstance(y, da.Array)
    whole = np.empty(y.shape, y.dtype)
    chunks = get_sync(dict(y.dask), list(flatten(y.__dask_keys__())))
    for region, chunk in zip(regions(y.chunks), chunks, strict=True):
        assert type(chunk) is type(y._meta)
        assert (chunk.shape, chunk.dtype) == (whole[region].shape, y.dtype)
        whole[region] = cuops.to_numpy(chunk)
    return whole


def sources(y, position, x):
    """The positions of the chunks of `x` that one chunk of `y` needs."""
    needed, _ = cull(dict(y.dask), [(y.name, *position)])
    return sorted(key[1:] for key in needed if key[0] == x.name)
