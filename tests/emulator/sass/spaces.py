"""Global, shared and local memory. Every access is checked before it touches anything."""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.emulator import memory

Indices = NDArray[np.int64]

SHARED_WINDOW = 0x7F000000  # the high word of a generic address in shared memory; no host has it
WIDEST_ACCESS = 16
_FIRST_ADDRESS, _LAST_ADDRESS = 1 << 12, 1 << 47  # of a process on x86-64 Linux


class Fault(Exception):
    """What one thread did wrong."""

    def __init__(self, what: str, lane: int) -> None:
        super().__init__(what)
        self.lane = lane


class Space:
    """Memory as an array of bytes. `lanes` are the numbers of the threads that access it."""

    name: str
    _bytes: NDArray[np.uint8]

    def read(self, addresses: Indices, lanes: Indices, dtype: np.dtype[Any]) -> NDArray[Any]:
        places = self.places(addresses, lanes, dtype.itemsize, "read")
        return self.cells(dtype).take(places)

    def write(self, addresses: Indices, lanes: Indices, values: NDArray[Any]) -> None:
        places = self.places(addresses, lanes, values.itemsize, "write")
        self.cells(values.dtype)[places] = values

    def cells(self, dtype: Any) -> NDArray[Any]:
        """Index it only by `places`. Even to print global memory's would end the process."""
        return np.asarray(self._bytes.view(dtype))

    def places(self, addresses: Indices, lanes: Indices, width: int, access: str) -> Indices:
        """Return the indices among cells of this width, or raise a Fault."""
        if np.bitwise_or.reduce(addresses) % width:
            lane = lanes[np.argmax(addresses % width)]
            raise Fault(f"misaligned {access} of {width} bytes of {self.name} memory", lane)
        first, last = int(addresses.min()), int(addresses.max())
        span = min(last - first + width, _LAST_ADDRESS)
        is_one_run = not self._outside(np.array([first]), span)[0]  # which spares the full search
        if not is_one_run and (outside := self._outside(addresses, width)).any():
            what = f"out-of-bounds {access} of {width} bytes of {self.name} memory"
            raise Fault(what, lanes[outside.argmax()])
        return self._offsets(addresses, lanes) // width

    def _outside(self, addresses: Indices, width: int) -> NDArray[np.bool_]:
        raise NotImplementedError

    def _offsets(self, addresses: Indices, lanes: Indices) -> Indices:
        raise NotImplementedError


class Global(Space):
    """The live allocations, and the kernel's own variables."""

    name = "global"

    def __init__(self, variables: Sequence[NDArray[np.uint8]]) -> None:
        self._bytes = _process_memory()
        self._held = memory.live_allocations(), list(memory.LENT.values())
        extents = [(allocation.address, allocation.size) for allocation in self._held[0]]
        extents += [(lent.ptr, lent.size) for lent in self._held[1]]
        extents += [(variable.ctypes.data, variable.size) for variable in variables]
        self._starts, sizes = np.array(sorted([(0, 0), *extents])).T.copy()
        self._ends = np.maximum.accumulate(self._starts + sizes)  # lent memory may overlap

    def _outside(self, addresses: Indices, width: int) -> NDArray[np.bool_]:
        homes = self._starts.searchsorted(addresses, "right") - 1
        return np.asarray((homes < 0) | (addresses > self._ends[homes] - width))

    def _offsets(self, addresses: Indices, lanes: Indices) -> Indices:
        return addresses - _FIRST_ADDRESS


class Private(Space):
    """The addresses from `start` to `end`, which each run of `sharers` threads has for itself."""

    def __init__(self, name: str, start: int, end: int, threads: int, sharers: int) -> None:
        self.name, self._start, self._end = name, start, end
        pitch = end + -end % WIDEST_ACCESS
        self._origins = np.arange(threads) // sharers * pitch
        self._bytes = np.full(threads // sharers * pitch, memory.POISON, np.uint8)

    def _outside(self, addresses: Indices, width: int) -> NDArray[np.bool_]:
        return (addresses < self._start) | (addresses > self._end - width)

    def _offsets(self, addresses: Indices, lanes: Indices) -> Indices:
        return addresses + self._origins[lanes]


@functools.cache
def _process_memory() -> NDArray[np.uint8]:
    everything: Any = ctypes.c_char * (_LAST_ADDRESS - _FIRST_ADDRESS)
    return np.frombuffer(everything.from_address(_FIRST_ADDRESS), np.uint8)
