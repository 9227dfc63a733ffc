"""Turn a request into a backend's program, once."""

import itertools
import math
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuops.backends.chain import in_turn, temporary_layout
from cuops.backends.protocol import Backend, Buffer, Layout, Program
from cuops.plans.base import Plan, Request, Shape, with_sizes
from cuops.plans.clip import Clipped
from cuops.plans.elements import FLOATS, REAL_PART, STORAGE
from cuops.plans.primitives import Chain, Flattened, Piece, Piecewise, Take

CACHE_BYTES = 64 << 20
_ENTRY_BYTES = 16 << 10  # charged to every program, which bounds their number too

#: These primitives treat both parts of a complex number alike, and know only real numbers.
_REAL_PRIMITIVES = ("gather", "clipped", "piecewise", "fold_patches")

#: The layouts are plain tuples, which are quicker to make.
_Key = tuple[Backend, int, Request, tuple[tuple[Shape, str, int], ...]]


@dataclass(slots=True)
class _Entry:
    program: Program
    last_use: int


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
        if key[0].is_capturing():
            self._captured[id(entry.program)] = entry.program
        elif self._evictions != evictions:  # another thread may have left ours the last reference
            key[0].retire_programs()

    def _add(self, key: _Key) -> tuple[_Entry, int]:
        backend, request, layouts = key[0], key[2], tuple(map(Layout._make, key[3]))
        program = prepare(backend, request.plan(layouts[0].shape, layouts[0].element), layouts)
        with self._lock:
            if key not in self._entries:
                self._bytes += program.table_bytes + _ENTRY_BYTES
            entry = self._entries.setdefault(key, _Entry(program, next(self._clock)))
            if self._bytes > CACHE_BYTES and len(self._entries) > 1:
                self._evict(entry)
            return entry, self._evictions

    def _evict(self, newest: _Entry) -> None:
        # Many at once, because freeing a GPU's tables waits for the device.
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].last_use):
            if self._bytes > CACHE_BYTES // 2 and entry is not newest:
                self._evicted[key[:2]].append(self._entries.pop(key).program)
                self._bytes -= entry.program.table_bytes + _ENTRY_BYTES
        # Counted between removal and waiting, so a launch precedes this wait or sees the count.
        self._evictions += 1
        for backend, device in list(self._evicted):
            with backend.on_device(device):
                if not backend.is_capturing():  # else the next eviction frees them
                    backend.retire_programs()
                    del self._evicted[backend, device]


CACHE = ProgramCache()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=CACHE.renew_lock)


def prepare(backend: Backend, plan: Plan, layouts: tuple[Layout, ...]) -> Program:
    if isinstance(plan, Chain):
        source, target = layouts
        shape = source.shape if plan.like_source else target.shape
        middle = temporary_layout(with_sizes(shape, plan.axes, plan.sizes), plan.middle)
        first = prepare(backend, plan.first, (source, middle))
        second = prepare(backend, plan.second, (middle, target))
        return in_turn(backend.empty, (first, second), (middle,))
    if isinstance(plan, Flattened):
        return _flattened(backend, plan, *layouts)
    if layouts[0].element in REAL_PART and layouts[-1].element in FLOATS:
        return _from_real_part(backend, plan, *layouts)
    if plan.primitive in _REAL_PRIMITIVES and layouts[-1].element in REAL_PART:
        source, target = layouts
        into_complex = _on_both_parts if source.element in REAL_PART else _on_real_part
        return into_complex(backend, plan, source, target)
    if isinstance(plan, Clipped):
        resample = prepare(backend, plan.resample, layouts)
        return _together([resample, backend.clip_to_range(plan.clip, *layouts)])
    if isinstance(plan, Piecewise):
        return _together([_piece(backend, piece, *layouts) for piece in plan.pieces])
    program: Program = getattr(backend, plan.primitive)(plan, *layouts)
    return program


def _together(programs: Sequence[Program]) -> Program:
    """One after another, on the same two arrays."""

    def run(x: Buffer, out: Buffer) -> None:
        for program in programs:
            program.run(x, out)

    return Program(run, sum(program.table_bytes for program in programs))


def _piece(backend: Backend, piece: Piece, source: Layout, target: Layout) -> Program:
    def shape_of(whole: Layout, cut: slice) -> Shape:
        return with_sizes(whole.shape, [piece.axis], [len(range(whole.shape[piece.axis])[cut])])

    inputs = Layout(
        shape_of(source, piece.source), source.element, STORAGE[source.element].itemsize
    )
    middle = temporary_layout(shape_of(target, piece.target), target.element)
    program = prepare(backend, piece.plan, (inputs, middle))
    before = (slice(None),) * (piece.axis % len(source.shape))

    def run(x: Buffer, out: Buffer) -> None:
        result = backend.empty(middle.shape, STORAGE[middle.element])
        program.run(backend.readable(x[(*before, piece.source)]), result)
        backend.copy(result, out[(*before, piece.target)])

    return Program(run, program.table_bytes)


def _flattened(backend: Backend, plan: Flattened, source: Layout, target: Layout) -> Program:
    def merged(layout: Layout) -> Layout:
        shape, start, stop = layout.shape, plan.axes[0], plan.axes[-1] + 1
        return layout._replace(shape=(*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))

    source, target = merged(source), merged(target)
    program = prepare(backend, plan.plan, (source, target))

    def run(x: Buffer, out: Buffer) -> None:
        program.run(x.reshape(source.shape), out.reshape(target.shape))

    return Program(run, program.table_bytes)


def _parts_layout(layout: Layout) -> Layout:
    return Layout((*layout.shape, 2), REAL_PART[layout.element], layout.alignment)


def complex_parts(x: Buffer) -> Buffer:
    """A complex array as a real one with a last axis of two, in the same byte order."""
    return x[..., None].view(f"{x.dtype.byteorder}f{x.itemsize // 2}")


def _on_both_parts(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    real = prepare(backend, plan, (_parts_layout(source), _parts_layout(target)))
    return Program(lambda x, out: real.run(complex_parts(x), complex_parts(out)), real.table_bytes)


def _from_real_part(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    element = REAL_PART[source.element]
    real = prepare(
        backend, plan, (Layout(source.shape, element, STORAGE[element].itemsize), target)
    )

    def run(x: Buffer, out: Buffer) -> None:
        real.run(backend.readable(complex_parts(x)[..., 0]), out)

    return Program(run, real.table_bytes)


def _on_real_part(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    middle = temporary_layout(target.shape, REAL_PART[target.element])
    real = prepare(backend, plan, (source, middle))
    add_zeros = backend.take(
        Take((len(target.shape),), (np.array([0, -1], np.int32),)),
        middle._replace(shape=(*target.shape, 1)),
        _parts_layout(target),
    )
    widen = Program(lambda x, out: add_zeros.run(x[..., None], complex_parts(out)))
    return in_turn(backend.empty, (real, widen), (middle,))
