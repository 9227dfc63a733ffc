"""Record a launch, and replay it in a process that may be another processor's.

``CUOPS_REPLAY`` is the command that starts replay.cpp, which gives the format.
"""

import functools
import os
import shlex
import struct
import subprocess
import threading

import numpy as np

from tests.kernels.simd.guarded import extent

COMMAND = os.environ.get("CUOPS_REPLAY")
_LOCK = threading.Lock()


def recorded(kernel, fields, arrays):
    """The call, with every array as it is now."""
    words, memories = [], []
    for x in arrays:
        memory, start = extent(x)
        words += (start, not x.dtype.isnative, x.ndim, *x.shape, *x.strides)
        memories.append(memory.tobytes())
    blocks = [f"cuops_{kernel}\0".encode(), fields, struct.pack(f"{len(words)}q", *words)]
    return b"".join(struct.pack("q", len(block)) + block for block in blocks + memories)


@functools.cache
def _process(command, parent):  # a forked child needs its own
    return subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def check(call, result, arrays, command=COMMAND):
    """The replayed `call` must return `result`, and leave the arrays as they are now."""
    memories = [extent(x)[0] for x in arrays]
    with _LOCK:
        process = _process(command, os.getpid())
        process.stdin.write(call)
        process.stdin.flush()
        answer = process.stdout.read(8)
        if not answer:
            _process.cache_clear()
            raise AssertionError(f"the replay ended with status {process.wait()}")
        replayed = [np.frombuffer(process.stdout.read(len(memory)), "u1") for memory in memories]
    assert struct.unpack("q", answer) == (result,), "the replay returns another number"
    for number, (x, ours, theirs) in enumerate(zip(arrays, memories, replayed, strict=True)):
        if not np.array_equal(ours, theirs):  # so it is an output, which is packed
            ours, theirs = ours.view(x.dtype), theirs.view(x.dtype)
            wrong = np.flatnonzero(_differ(ours, theirs))
            assert not wrong.size, (
                f"the replay differs in {wrong.size} of {ours.size} values of array {number}, "
                f"first at {wrong[0]}: {theirs[wrong[0]]!r} for {ours[wrong[0]]!r}"
            )


def _differ(ours, theirs):
    """In any bit, except that a new NaN is negative on x86 and positive on Arm."""
    different = (ours.view("u1") != theirs.view("u1")).reshape(len(ours), -1).any(axis=1)
    if ours.dtype.kind in "fc":
        different &= ~(np.isnan(ours) & np.isnan(theirs))
    return different
