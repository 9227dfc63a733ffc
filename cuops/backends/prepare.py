"""Turn a plan into a program: one of a backend's primitives, or several put together."""

import math
import threading
from collections.abc import Hashable

import numpy as np

from cuops.backends.chain import in_turn, temporary_layout, together
from cuops.backends.protocol import Backend, Buffer, Layout, Program
from cuops.plans.base import Plan, with_sizes
from cuops.plans.clip import Clipped
from cuops.plans.elements import FLOATS, REAL_PART, STORAGE
from cuops.plans.long_axis import spare_bytes
from cuops.plans.primitives import Chain, Deferred, Flattened, Piece, Piecewise, Take

#: These primitives treat both parts of a complex number alike, and know only real numbers.
_REAL_PRIMITIVES = ("gather", "clipped", "piecewise", "fold_patches")

_MOST_KEPT_BYTES = 48 << 20  # of the programs of one plan's deferred pieces
_PIECE_BYTES = 1 << 10  # of the objects around a piece's program


def prepare(backend: Backend, plan: Plan, layouts: tuple[Layout, ...]) -> Program:
    if isinstance(plan, Chain):
        source, target = layouts
        shape = source.shape if plan.like_source else target.shape
        middle = temporary_layout(with_sizes(shape, plan.axes, plan.sizes), plan.middle)
        first = prepare(backend, plan.first, (source, middle))
        second = prepare(backend, plan.second, (middle, target))
        return in_turn(backend.device.empty, (first, second), (middle,))
    if isinstance(plan, Flattened):
        return _flattened(backend, plan, *layouts)
    if isinstance(plan, Deferred):
        return _deferred(backend, plan, *layouts)
    if isinstance(plan, Piecewise) and plan.pieces[0].axis >= 0:
        return _piecewise(backend, plan, *layouts)
    if layouts[0].element in REAL_PART and layouts[-1].element in FLOATS:
        return _from_real_part(backend, plan, *layouts)
    if plan.primitive in _REAL_PRIMITIVES and layouts[-1].element in REAL_PART:
        source, target = layouts
        into_complex = _on_both_parts if source.element in REAL_PART else _on_real_part
        return into_complex(backend, plan, source, target)
    if isinstance(plan, Clipped):
        resample = prepare(backend, plan.resample, layouts)
        return together([resample, backend.program(plan.clip, *layouts)])
    if isinstance(plan, Piecewise):
        return _piecewise(backend, plan, *layouts)
    return backend.program(plan, *layouts)


def _piecewise(backend: Backend, plan: Piecewise, source: Layout, target: Layout) -> Program:
    shared: dict[Hashable, Program] = {}
    return together([_piece(backend, piece, source, target, shared) for piece in plan.pieces])


def _deferred(backend: Backend, plan: Deferred, source: Layout, target: Layout) -> Program:
    """Each call keeps a few more pieces' programs, as many as its bound on memory has room for.

    Only the current stream reads the others' tables, and a GPU's memory pool is ordered by stream.
    """
    limit = min(plan.table_bytes + plan.count * _PIECE_BYTES, _MOST_KEPT_BYTES)
    growth = spare_bytes(math.prod(source.shape) * STORAGE[source.element].itemsize) // 4
    kept: dict[int, Program] = {}
    lock, held = threading.Lock(), 0

    def run(x: Buffer, out: Buffer) -> None:
        nonlocal held
        most = min(held + growth, limit)
        for i in range(plan.count):
            program = kept.get(i) or _piece(backend, plan.piece(i), source, target, {})
            program.run(x, out)
            if i not in kept and held + program.table_bytes <= most and lock.acquire(False):
                kept.setdefault(i, program)
                held += program.table_bytes
                lock.release()

    return Program(run, limit)


def _piece(
    backend: Backend, piece: Piece, source: Layout, target: Layout, shared: dict[Hashable, Program]
) -> Program:
    """Pieces with one plan and equal shapes have one program in `shared`, which is counted once."""
    axis = piece.axis % len(source.shape)

    def layout_of(whole: Layout, cut: slice) -> Layout:
        shape = with_sizes(whole.shape, [axis], [len(range(whole.shape[axis])[cut])])
        return Layout(shape, whole.element, STORAGE[whole.element].itemsize)

    inputs, outputs = layout_of(source, piece.source), layout_of(target, piece.target)
    is_packed = math.prod(target.shape[:axis]) == 1
    if not is_packed:
        outputs = temporary_layout(outputs.shape, outputs.element)
    key, table_bytes = (id(piece.plan), inputs, outputs), _PIECE_BYTES
    if key not in shared:
        shared[key] = prepare(backend, piece.plan, (inputs, outputs))
        table_bytes += shared[key].table_bytes
    program, device = shared[key], backend.device
    read, written = ((*[slice(None)] * axis, cut) for cut in (piece.source, piece.target))

    def run(x: Buffer, out: Buffer) -> None:
        result = out[written] if is_packed else device.empty(outputs.shape, out.dtype)
        program.run(device.readable(x[read]), result)
        if not is_packed:
            device.copy(result, out[written])

    return Program(run, table_bytes)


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
        real.run(backend.device.readable(complex_parts(x)[..., 0]), out)

    return Program(run, real.table_bytes)


def _on_real_part(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    middle = temporary_layout(target.shape, REAL_PART[target.element])
    real = prepare(backend, plan, (source, middle))
    add_zeros = backend.program(
        Take((len(target.shape),), (np.array([0, -1], np.int32),)),
        middle._replace(shape=(*target.shape, 1)),
        _parts_layout(target),
    )
    widen = Program(lambda x, out: add_zeros.run(x[..., None], complex_parts(out)))
    return in_turn(backend.device.empty, (real, widen), (middle,))
