"""Run kernels on memory that touches an unmapped page, so that a stray access ends the process."""

import ctypes
import mmap
import struct

import numpy as np

from cuops.kernels.simd import launch

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded_bytes(size, at_end):
    """Bytes that end just before an unmapped page, or else start just after one."""
    room = -(-size // PAGE) * PAGE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * PAGE), np.uint8)
    for guard in (0, PAGE + room):
        assert _mprotect(memory.ctypes.data + guard, PAGE, 0) == 0
    return memory[PAGE + (room - size) * at_end :][:size]


def extent(x):
    """All the bytes from the lowest of `x` to its highest, and where `x` starts among them."""
    low, high = np.lib.array_utils.byte_bounds(x) if x.size else [x.ctypes.data] * 2
    return np.frombuffer(
        (ctypes.c_char * (high - low)).from_address(low), "u1"
    ), x.ctypes.data - low


def run_guarded(kernel, fields, arrays, at_end):
    """One launch on copies. Returns its result, and each array's extent afterwards."""
    job = guarded_bytes(len(fields), at_end)
    job[:] = np.frombuffer(fields, "u1")
    scratch = _SCRATCH[at_end]
    scratch.fill(0xFF if at_end else 0x55)  # no result may depend on what it holds
    copies, words = [], []
    for x in arrays:
        memory, start = extent(x)
        copies.append(guarded_bytes(len(memory), at_end))
        copies[-1][:] = memory
        words += (
            copies[-1].ctypes.data + start,
            not x.dtype.isnative,
            x.ndim,
            *x.shape,
            *x.strides,
        )
    described = struct.pack(f"{len(words)}q", *words)
    return launch._function(kernel)(job.ctypes.data, described, None, scratch.ctypes.data), copies


_SCRATCH = [guarded_bytes(launch.SCRATCH_BYTES, at_end) for at_end in (False, True)]
