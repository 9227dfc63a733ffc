"""The two caches: of checked calls, and of the programs that run them."""

import functools
import itertools
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from cuops.core import axis_cache, backends
from cuops.core.arrays import Array
from cuops.core.backends import Backend, Buffer, Layout, Program
from cuops.core.request import Request
from cuops.core.shapes import Shape

_SMALL = frozenset({int, float, bool, str, type(None)})


def held_bytes(value: Any) -> int:
    """Those of the tables in a nest of tuples and dataclasses."""
    if isinstance(value, tuple):
        fields: Any = value
    elif hasattr(value, "__dataclass_fields__"):
        fields = vars(value).values()
    else:
        return sys.getsizeof(value)
    total = 0
    for field in fields:
        if type(field) not in _SMALL:
            total += held_bytes(field)
    return total


Check = TypeVar("Check", bound=Callable[..., Any])

MOST_CALLS = 512  # for each function
MOST_BYTES = 4 << 20  # of the tables in what those calls returned

#: No value of one of these types equals a value of another. True, 1 and 1.0 are equal.
_DISTINCT = frozenset({int, str, type(None), type})


class _NoKey(Exception):
    """An argument could change, or could equal one that means something else."""


def cached_validation(check: Check) -> Check:
    """Keep what ``check(x, *arguments)`` returns. It may read only the shape and dtype of `x`.

    Errors are never kept.
    """
    known: dict[Hashable, Any] = {}
    held = 0

    @functools.wraps(check)
    def recall(x: Array, *arguments: Any) -> Any:
        nonlocal held
        try:
            key: Hashable = (x.shape, x.dtype, _exact(arguments))
            checked = known.get(key)
        except (_NoKey, TypeError):  # a symbolic size has no hash
            key = checked = None
        if checked is None:
            checked = check(x, *arguments)
            if key:
                nbytes = held_bytes(checked)
                if len(known) >= MOST_CALLS or held + nbytes > MOST_BYTES:
                    known.clear()
                    held = 0
                known[key] = checked
                held += nbytes
        return checked

    return cast(Check, recall)


def _exact(values: Iterable[Any]) -> Hashable:
    """A snapshot that equals another only if every type and every bit is the same."""
    key = []
    for value in values:
        kind = type(value)
        if kind in _DISTINCT:
            key.append(value)
        elif kind is tuple or kind is list:
            key.append((kind, _exact(value)))
        elif kind is bool:
            key.append((kind, value))
        elif kind is float:
            key.append((kind, value or str(value)))  # -0.0 equals 0.0
        elif isinstance(value, np.integer | np.floating):
            key.append((value.dtype, value.tobytes()))
        elif isinstance(value, np.dtype):
            key.append((kind, value))
        else:
            raise _NoKey
    return tuple(key)


CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 16 << 10  # charged to every program, which bounds their number too

#: The layouts are plain tuples, which are quicker to make.
_Key = tuple[Backend, int, Request, tuple[tuple[Shape, str, int, Shape], ...]]


@dataclass(slots=True)
class _Entry:
    program: Program
    last_use: int
    nbytes: int  # with what its key holds


class ProgramCache:
    """The programs used last, up to a number of bytes. The newest stays whatever its size.

    Only adding and evicting take the lock. A program that a graph has captured is never freed.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: dict[_Key, _Entry] = {}
        self._captured: dict[int, Program] = {}
        self._evicted: defaultdict[tuple[Backend, int], list[Program]] = defaultdict(list)
        self._clock = itertools.count()
        self._bytes = self._evictions = 0
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.Lock()

    def run(self, key: _Key, buffers: Sequence[Buffer]) -> None:
        """Run the program for a backend, a device, a request and the layouts of `buffers`."""
        evictions = self._evictions
        entry = self._entries.get(key)
        if entry is None:
            entry, evictions = self._add(key)
        entry.last_use = next(self._clock)
        entry.program.run(*buffers)
        if key[0].device.is_capturing():
            self._captured[id(entry.program)] = entry.program
        elif self._evictions != evictions:  # another thread may have left ours the last reference
            key[0].device.retire_programs()

    def _add(self, key: _Key) -> tuple[_Entry, int]:
        backend, request, layouts = key[0], key[2], tuple(map(Layout._make, key[3]))
        program = request.program(backend, layouts)
        nbytes = program.table_bytes + held_bytes(request) + _ENTRY_BYTES
        with self._lock:
            if key not in self._entries:
                self._bytes += nbytes
            entry = self._entries.setdefault(key, _Entry(program, next(self._clock), nbytes))
            if self._bytes > CACHE_BYTES and len(self._entries) > 1:
                self._evict(entry)
            return entry, self._evictions

    def _evict(self, newest: _Entry) -> None:
        # Many at once, because freeing a GPU's tables waits for the device.
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].last_use):
            if self._bytes > CACHE_BYTES // 2 and entry is not newest:
                self._evicted[key[:2]].append(self._entries.pop(key).program)
                self._bytes -= entry.nbytes
        # Counted between removal and waiting, so a launch precedes this wait or sees the count.
        self._evictions += 1
        for backend, device in list(self._evicted):
            with backend.device.on_device(device):
                if not backend.device.is_capturing():  # else the next eviction frees them
                    backend.device.retire_programs()
                    del self._evicted[backend, device]


CACHE = ProgramCache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CACHE.renew_lock)


def clear_caches() -> None:
    """Forget every prepared program and table, and whether CUDA is usable."""
    CACHE.clear()
    axis_cache.clear()
    backends.forget_cuda()
