"""The host as a device: its arrays, and the threads that work on them."""

import contextlib
import functools
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import numpy as np

from cuops.core.dtypes import HostArray

empty = np.empty

_ONLY_DEVICE = nullcontext()


def device_of(x: HostArray) -> int:
    return 0


def on_device(device: int) -> AbstractContextManager[Any]:
    return _ONLY_DEVICE


def address(x: HostArray) -> int:
    return x.ctypes.data


def alignment(x: HostArray) -> int:
    return 1


def is_packed(x: HostArray) -> bool:
    # A subclass, such as a matrix, may index and reshape in its own way.
    return type(x) in (np.ndarray, np.memmap) and is_row_major(x)


def is_row_major(x: HostArray) -> bool:
    flags = x.flags
    return flags.c_contiguous and flags.aligned and x.dtype.isnative


def packed(x: HostArray) -> HostArray:
    """`x`, or a copy that is row-major, aligned and in native byte order."""
    return x if is_row_major(x) else np.array(x, x.dtype.newbyteorder("="), order="C")


def copy(source: HostArray, target: HostArray) -> None:
    np.copyto(target, source)


def _unchanged(x: HostArray) -> HostArray:
    return x


readable = from_numpy = to_numpy = _unchanged


def view_strides(x: HostArray) -> tuple[int, ...]:
    return ()


def is_capturing() -> bool:
    return False


def retire_programs() -> None:
    """Nothing to wait for: a running program holds its own tables."""


Task = TypeVar("Task")


def spare_bytes(input_bytes: int) -> int:
    """The bound on a call's memory beyond its result."""
    return 16_000_000 + input_bytes // 4


@functools.cache
def thread_count() -> int:
    """The cores that this process may use, or fewer if ``OMP_NUM_THREADS`` says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(min(cores or 1, int(wanted)), 1) if wanted.isdecimal() else cores or 1


@functools.cache
def _helper(number: int) -> ThreadPoolExecutor:
    """A call on few threads always gets the same ones, so the others gather no temporaries."""
    return ThreadPoolExecutor(1, thread_name_prefix=f"cuops-{number}")


def _forget_threads() -> None:
    _helper.cache_clear()
    thread_count.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)  # a child has none of its parent's


def for_each(
    work: Callable[[Task], None],
    tasks: Sequence[Task],
    *,
    input_bytes: int = 0,
    thread_bytes: int = 1,
) -> None:
    """Call `work` on every task, in any order, with floating-point warnings off.

    Threads take tasks as they become free, the caller's too, so a busy core delays little.
    If each holds up to `thread_bytes` of temporaries, only as many run as fit in 16 MB and a
    quarter of `input_bytes`.
    """
    waiting = deque(tasks)
    helpers: list[Future[None]] = []
    if len(tasks) > 1:
        affordable = spare_bytes(input_bytes) // thread_bytes
        # Once the interpreter is shutting down, a helper refuses work and the caller does it all.
        with contextlib.suppress(RuntimeError):
            for number in range(min(thread_count(), len(tasks), affordable) - 1):
                helpers.append(_helper(number).submit(_drain, work, waiting))
    try:
        _drain(work, waiting)
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@np.errstate(all="ignore")
def _drain(work: Callable[[Task], None], waiting: deque[Task]) -> None:
    while waiting:
        try:
            task = waiting.popleft()
        except IndexError:  # another thread took the last one
            return
        work(task)
