"""Small tiles, so that the NumPy kernels cut even a small array in many places."""

import contextlib
from unittest import mock

import cuops
from cuops.core.cache import CACHE
from cuops.kernels.numpy import tiles


@contextlib.contextmanager
def tiles_of(size):
    """Tiles of `size` bytes, or the usual ones for None."""
    CACHE.clear()
    with mock.patch.object(tiles, "TILE_BYTES", size or tiles.TILE_BYTES):
        try:
            yield
        finally:
            CACHE.clear()


@contextlib.contextmanager
def numpy_in_tiles_of(size):
    with tiles_of(size), cuops.use_backend("numpy"):
        yield
