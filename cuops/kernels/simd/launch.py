"""Call a compiled kernel on several threads. simd_src/call.h is the other side."""

import ctypes
import functools
import math
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuops.core import host
from cuops.core.backends import Program
from cuops.core.dtypes import HostArray
from cuops.kernels.simd import library

SCRATCH_BYTES = 2 << 20
_THREAD_WORK = 1 << 20  # bytes read and written; fewer take less time than waking a thread

_NAMES = "uint8 int8 uint16 int16 int32 float16 bfloat16 float32 float64"
#: The number of each dtype that kernels can sum, as in simd_src/dtypes.h.
DTYPES = {name: number for number, name in enumerate(_NAMES.split())}

Field = int | float | HostArray


def job(*fields: Field) -> bytes:
    """Packs an int as an int64, a float as a float64, and an array as a table of its own dtype."""
    parts = []
    for field in fields:
        if isinstance(field, np.ndarray):
            parts += [struct.pack("q", field.nbytes), field.tobytes(), bytes(-field.nbytes % 8)]
        else:
            parts.append(struct.pack("d" if isinstance(field, float) else "q", field))
    return b"".join(parts)


def program(kernel: str, fields: bytes, work: int) -> Program:
    """The program that hands its inputs and outputs to one kernel."""

    def run(*arrays: HostArray) -> None:
        launch(kernel, fields, arrays, work)

    return Program(run, len(fields))


def launch(kernel: str, fields: bytes, arrays: Sequence[HostArray], work: int = 0) -> int:
    """Run `kernel` on as many threads as `work` bytes repay. Returns their greatest result."""
    function, words = _function(kernel), list[int]()
    for x in arrays:
        words += (x.ctypes.data, not x.dtype.isnative, x.ndim, *x.shape, *x.strides)
    described = struct.pack(f"{len(words)}q", *words)
    count = min(work // _THREAD_WORK, host.thread_count())
    if count <= 1:
        return function(fields, described, None, _scratch.address)
    counter, results = ctypes.byref(ctypes.c_int64()), []
    host.for_each(
        lambda _: results.append(function(fields, described, counter, _scratch.address)),
        range(count),
        input_bytes=sum(map(_held_bytes, arrays[:-1])),
        thread_bytes=SCRATCH_BYTES,
    )
    return max(results)


def _held_bytes(x: HostArray) -> int:
    """A broadcast array holds fewer than it shows, and must not pay for more threads."""
    if 0 not in x.strides:
        return x.nbytes
    return x.itemsize * math.prod([n for n, s in zip(x.shape, x.strides, strict=True) if s])


@functools.cache
def _function(kernel: str) -> Callable[..., int]:
    function: Any = library.load().functions[f"cuops_{kernel}"]
    function.argtypes, function.restype = [ctypes.c_void_p] * 4, ctypes.c_int64
    return function  # type: ignore[no-any-return]


class _Scratch(threading.local):
    """Each thread keeps its own, since fresh pages cost more than the work on them."""

    @property
    def address(self) -> int:
        if not self.__dict__:
            self.memory = np.empty(SCRATCH_BYTES + 64, np.uint8)
            self.aligned = -self.memory.ctypes.data % 64 + self.memory.ctypes.data
        return self.aligned


_scratch = _Scratch()
