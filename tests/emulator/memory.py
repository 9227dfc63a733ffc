"""Host memory that poses as device memory."""

import ctypes
import mmap
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 256  # what cudaMalloc promises
POISON = 0xFF  # NaN in every float type, so output that no thread wrote shows
LAZY_BYTES = 1 << 27  # from here on, memory is not poisoned and costs only the pages touched
MAP_NORESERVE = 0x4000  # mmap has the name from Python 3.13

_ALLOCATIONS: weakref.WeakValueDictionary[int, "Allocation"] = weakref.WeakValueDictionary()

#: Other libraries' memory that CuPy arrays view, by the id of CuPy's object for it.
LENT: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def reserve(size: int) -> NDArray[np.uint8]:
    """Return `size` aligned bytes, with a gap on each side so that no overrun is in bounds."""
    padded = size + 3 * ALIGNMENT
    if size < LAZY_BYTES:
        raw = np.full(padded, POISON, np.uint8)
    else:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
        raw = np.frombuffer(mmap.mmap(-1, padded, flags), np.uint8)
    start = ALIGNMENT + -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size]


class Allocation:
    """The memory of a device array. Queued work keeps it readable after it is freed."""

    def __init__(self, size: int, device: int, queue: Any) -> None:
        self.bytes, self.device, self.queue = reserve(size), device, queue
        self.address: int = self.bytes.ctypes.data
        self.size = size
        self.is_freed = False
        self.followed: dict[Any, int] = {}  # what its stream had waited for when it was freed
        _ALLOCATIONS[self.address] = self

    def holds(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


class Owner:
    """What a CuPy array holds on to. The allocation is freed with it."""

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation

    def __del__(self) -> None:
        self._allocation.followed = self._allocation.queue.follows.copy()
        self._allocation.is_freed = True


def live_allocations() -> list[Allocation]:
    return _living(_ALLOCATIONS)


def _living(objects: weakref.WeakValueDictionary[int, Any]) -> list[Any]:
    """Other threads may add to `objects` meanwhile."""
    return [x for x in [reference() for reference in objects.valuerefs()] if x is not None]


def allocations_at(addresses: NDArray[np.uint64]) -> list[tuple[int, int]]:
    """Return the first address and the length of each live allocation that holds one of these."""
    live = [(a.address, a.size) for a in live_allocations()]
    live += [(lent.ptr, lent.size) for lent in _living(LENT)]
    return [(at, size) for at, size in live if ((addresses >= at) & (addresses < at + size)).any()]


def extent(array: Any) -> tuple[int, int]:
    """Return the first address and the length of the bytes that a CuPy array's elements span."""
    if not array.size:
        return array.data.ptr, 0
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    start = array.data.ptr + sum(reach for reach in reaches if reach < 0)
    return start, sum(map(abs, reaches)) + array.itemsize


def host_view(array: Any) -> NDArray[Any]:
    """Return a writable NumPy view of an emulated CuPy array. It counts as no transfer."""
    if not array.size:
        return np.empty(array.shape, array.dtype)
    start, size = extent(array)
    memory: Any = (ctypes.c_char * size).from_address(start)
    memory.owner = array
    return np.ndarray(array.shape, array.dtype, memory, array.data.ptr - start, array.strides)
