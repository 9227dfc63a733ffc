"""The cache of programs, which prepares each request once."""

import itertools
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cuops.backends.prepare import prepare
from cuops.backends.protocol import Backend, Buffer, Layout, Program
from cuops.plans.base import Request, Shape
from cuops.plans.held import held_bytes
from cuops.plans.resample import Resample, bounded_plan

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 16 << 10  # charged to every program, which bounds their number too

#: The layouts are plain tuples, which are quicker to make.
_Key = tuple[Backend, int, Request, tuple[tuple[Shape, str, int], ...]]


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
        shape, element, _ = layouts[0]
        sampled = request.sampled(shape, element) if isinstance(request, Resample) else None
        program = sampled and backend.offer(sampled, *layouts)
        program = program or prepare(backend, bounded_plan(request, shape, element), layouts)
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
