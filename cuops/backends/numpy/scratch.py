"""Temporaries that each thread keeps, since fresh pages cost more than the work on them."""

import math
import threading
from typing import Any

import numpy as np

from cuops.backends.host import HostArray
from cuops.plans.base import Shape

_LEAST_BYTES = 1 << 16  # the allocator keeps smaller blocks by itself
_MOST_BYTES = 6 << 20


class _Halves(threading.local):
    def __init__(self) -> None:
        self.buffers = [np.empty(0, np.uint8)] * 2


_HALVES = _Halves()


def temporary(shape: Shape, dtype: np.dtype[Any], beside: HostArray) -> HostArray:
    """An array to compute from `beside`. It may overwrite any other temporary of this thread."""
    size = math.prod(shape) * dtype.itemsize
    if not _LEAST_BYTES <= size <= _MOST_BYTES:
        return np.empty(shape, dtype)
    buffers = _HALVES.buffers
    free = int(beside.base is buffers[0])
    if len(buffers[free]) < size:
        buffers[free] = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, buffers[free])
