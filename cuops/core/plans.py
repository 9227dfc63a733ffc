"""What a plan is, the plans that any op may use, and how a plan becomes a program."""

import math
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Backend, Buffer, Layout, Program
from cuops.core.dtypes import REAL_PART, STORAGE
from cuops.core.host import spare_bytes
from cuops.core.shapes import Shape, with_sizes

_MOST_KEPT_BYTES = 48 << 20  # of the programs of one plan's deferred pieces
_PIECE_BYTES = 1 << 10  # of the objects around a piece's program


class Plan:
    """The tables and numbers that a kernel needs, or other plans that make up the work."""

    #: The name of the kernels that take this plan, if any do.
    primitive: ClassVar[str] = ""

    @property
    def is_real(self) -> bool:
        """Whether it knows only real numbers, and so gets the two parts of a complex one apart."""
        return False

    def batched(self, leading: Shape) -> "Plan":
        """The same plan for arrays whose shapes have `leading` in front."""
        fields: Any = self
        plan: Plan = replace(fields, axes=shifted(fields.axes, leading))
        return plan

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        """Put a program together from those of other plans, where no kernel takes this one."""
        raise NotImplementedError(f"the {backend.name} backend has no {self.primitive} kernel")

    def compose_for(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        """`compose`, for a plan that may also pass masks on."""
        return self.compose(backend, layouts[0], layouts[-1])


def shifted(axes: Iterable[int], leading: Shape) -> tuple[int, ...]:
    return tuple([axis + len(leading) for axis in axes])


def prepare(backend: Backend, plan: Plan, layouts: Sequence[Layout]) -> Program:
    """The program of a plan, for inputs and then outputs of these layouts."""
    source, target = layouts[0], layouts[-1]
    if source.strides:
        return _on_view(backend, plan, source, target)
    if plan.is_real and target.dtype_name in REAL_PART:
        into_complex = _on_both_parts if source.dtype_name in REAL_PART else _on_real_part
        return into_complex(backend, plan, source, target)
    if plan.is_real and source.dtype_name in REAL_PART:
        return _from_real_part(backend, plan, source, target)
    return offer(backend, plan, layouts) or plan.compose_for(backend, layouts)


def offer(backend: Backend, plan: Plan, layouts: Sequence[Layout]) -> Program | None:
    """The program of the first kernel that takes the plan."""
    name = f"{plan.primitive}_view" if layouts[0].strides else plan.primitive
    for kernels in backend.kernels:
        kernel = kernels.get(name)
        if kernel and (program := kernel(plan, *layouts)):
            return program
    return None


@dataclass(frozen=True)
class Take(Plan):
    """Along each of `axes`, output o copies input ``table[o]``; an entry of -1 gives zero."""

    primitive: ClassVar[str] = "take"

    axes: tuple[int, ...]
    tables: tuple[NDArray[np.int32], ...]

    def as_repeat(self, shape: Shape) -> "Repeat | None":
        """The same op on an input of `shape` without the tables, if they only repeat inputs."""
        factors = []
        for axis, table in zip(self.axes, self.tables, strict=True):
            size = shape[axis]
            if (
                not size
                or len(table) % size
                or (np.arange(size) != table.reshape(size, -1).T).any()
            ):
                return None
            factors.append(len(table) // size)
        return Repeat(self.axes, tuple(factors))


@dataclass(frozen=True)
class Repeat(Plan):
    """Along each of `axes`, output o copies input ``o // factor``."""

    primitive: ClassVar[str] = "repeat"

    axes: tuple[int, ...]
    factors: tuple[int, ...]


@dataclass(frozen=True)
class Chain(Plan):
    """`first` into a temporary of the dtype `middle`, then `second`.

    The temporary has the target's shape, or if `like_source` the source's, but for `sizes` along
    `axes`.
    """

    first: Plan
    middle: str
    second: Plan
    axes: tuple[int, ...] = ()
    sizes: Shape = ()
    like_source: bool = False

    def batched(self, leading: Shape) -> Plan:
        first, second = self.first.batched(leading), self.second.batched(leading)
        return replace(self, first=first, second=second, axes=shifted(self.axes, leading))

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        shape = source.shape if self.like_source else target.shape
        middle = temporary_layout(with_sizes(shape, self.axes, self.sizes), self.middle)
        first = prepare(backend, self.first, (source, middle))
        second = prepare(backend, self.second, (middle, target))
        return in_turn(backend.device.empty, (first, second), (middle,))


@dataclass(frozen=True)
class Flattened(Plan):
    """`plan` on a source and a target in which the adjacent `axes` are merged into one."""

    plan: Plan
    axes: tuple[int, ...]

    def batched(self, leading: Shape) -> Plan:
        return Flattened(self.plan.batched(leading), shifted(self.axes, leading))

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        def merged(layout: Layout) -> Layout:
            shape, start, stop = layout.shape, self.axes[0], self.axes[-1] + 1
            return layout._replace(
                shape=(*shape[:start], math.prod(shape[start:stop]), *shape[stop:])
            )

        source, target = merged(source), merged(target)
        program = prepare(backend, self.plan, (source, target))

        def run(x: Buffer, out: Buffer) -> None:
            program.run(x.reshape(source.shape), out.reshape(target.shape))

        return Program(run, program.table_bytes)


class Piece(NamedTuple):
    """`plan` from a slice of the source to a slice of the target, along one axis."""

    plan: Plan
    axis: int
    source: slice = slice(None)
    target: slice = slice(None)

    def batched(self, leading: Shape, plan: Plan | None = None) -> "Piece":
        axis = self.axis + len(leading) * (self.axis >= 0)
        return self._replace(plan=plan or self.plan.batched(leading), axis=axis)


@dataclass(frozen=True)
class Piecewise(Plan):
    """Each piece in turn, over what earlier ones wrote.

    Along the axis -1, a complex array counts as a real one with a last axis of two.
    """

    pieces: tuple[Piece, ...]

    @property
    def is_real(self) -> bool:
        return self.pieces[0].axis < 0

    def batched(self, leading: Shape) -> Plan:
        shared = {id(piece.plan): piece.plan.batched(leading) for piece in self.pieces}
        return Piecewise(tuple([p.batched(leading, shared[id(p.plan)]) for p in self.pieces]))

    def compose_for(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        shared: dict[Hashable, Program] = {}
        return together([_piece(backend, piece, layouts, shared) for piece in self.pieces])


@dataclass(frozen=True)
class Deferred(Plan):
    """`count` pieces, each planned when its turn comes, so that their tables never add up."""

    count: int
    piece: Callable[[int], Piece]
    table_bytes: int  # a bound on those of all the pieces' programs

    def batched(self, leading: Shape) -> Plan:
        return replace(self, piece=lambda i: self.piece(i).batched(leading))

    def compose_for(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        """Each call keeps as many more pieces' programs as its bound on memory has room for.

        Only the current stream reads the others' tables, and a GPU's pool is ordered by stream.
        """
        source = layouts[0]
        limit = min(self.table_bytes + self.count * _PIECE_BYTES, _MOST_KEPT_BYTES)
        growth = spare_bytes(math.prod(source.shape) * STORAGE[source.dtype_name].itemsize) // 4
        kept: dict[int, Program] = {}
        lock, held = threading.Lock(), 0

        def run(*arrays: Buffer) -> None:
            nonlocal held
            most = min(held + growth, limit)
            for i in range(self.count):
                program = kept.get(i) or _piece(backend, self.piece(i), layouts, {})
                program.run(*arrays)
                if i not in kept and held + program.table_bytes <= most and lock.acquire(False):
                    kept.setdefault(i, program)
                    held += program.table_bytes
                    lock.release()

        return Program(run, limit)


def temporary_layout(shape: Shape, dtype_name: str) -> Layout:
    """The layout of an array fresh from a backend's `empty`."""
    return Layout(shape, dtype_name, 16)


def in_turn(
    empty: Callable[[Shape, np.dtype[Any]], Buffer],
    programs: Sequence[Program],
    middles: Sequence[Layout],
) -> Program:
    """Each program feeds the next, through temporaries with the layouts `middles`."""
    if not middles:
        return programs[0]

    def run(x: Buffer, out: Buffer) -> None:
        # A GPU's memory pool is ordered by stream, so a middle may be dropped while it is read.
        for program, layout in zip(programs, middles, strict=False):
            middle = empty(layout.shape, STORAGE[layout.dtype_name])
            program.run(x, middle)
            x = middle
        programs[-1].run(x, out)

    return Program(run, sum(program.table_bytes for program in programs))


def together(programs: Sequence[Program]) -> Program:
    """One after another, on the same arrays."""

    def run(*arrays: Buffer) -> None:
        for program in programs:
            program.run(*arrays)

    return Program(run, sum(program.table_bytes for program in programs))


def _piece(
    backend: Backend, piece: Piece, layouts: Sequence[Layout], shared: dict[Hashable, Program]
) -> Program:
    """Pieces with one plan and equal shapes have one program in `shared`, which is counted once.

    There are as many inputs as outputs.
    """
    axis, count = piece.axis % len(layouts[0].shape), len(layouts) // 2

    def layout_of(whole: Layout, cut: slice) -> Layout:
        shape = with_sizes(whole.shape, [axis], [len(range(whole.shape[axis])[cut])])
        return Layout(shape, whole.dtype_name, STORAGE[whole.dtype_name].itemsize)

    inputs = [layout_of(source, piece.source) for source in layouts[:count]]
    outputs = [layout_of(target, piece.target) for target in layouts[count:]]
    shape = outputs[0].shape
    is_packed = math.prod(layouts[-1].shape[:axis]) == 1
    if not is_packed:
        outputs = [temporary_layout(shape, output.dtype_name) for output in outputs]
    key, table_bytes = (id(piece.plan), *inputs, *outputs), _PIECE_BYTES
    if key not in shared:
        shared[key] = prepare(backend, piece.plan, (*inputs, *outputs))
        table_bytes += shared[key].table_bytes
    program, device = shared[key], backend.device
    read, written = ((*[slice(None)] * axis, cut) for cut in (piece.source, piece.target))

    def run(*arrays: Buffer) -> None:
        places = [out[written] for out in arrays[count:]]
        results = places if is_packed else [device.empty(shape, out.dtype) for out in places]
        program.run(*[device.readable(x[read]) for x in arrays[:count]], *results)
        if not is_packed:
            for result, place in zip(results, places, strict=True):
                device.copy(result, place)

    return Program(run, table_bytes)


def _on_view(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    """Read the view in place if a kernel can, and else a packed copy of it."""
    item = STORAGE[source.dtype_name].itemsize
    is_aligned = math.gcd(item, source.alignment, *source.strides) == item
    if is_aligned and not {source.dtype_name, target.dtype_name} & REAL_PART.keys():
        if isinstance(plan, Chain):
            return plan.compose(backend, source, target)
        if program := offer(backend, plan, (source, target)):
            return program
    packed = prepare(backend, plan, (temporary_layout(source.shape, source.dtype_name), target))
    return Program(lambda x, out: packed.run(backend.device.readable(x), out), packed.table_bytes)


def _parts_layout(layout: Layout) -> Layout:
    return Layout((*layout.shape, 2), REAL_PART[layout.dtype_name], layout.alignment)


def complex_parts(x: Buffer) -> Buffer:
    """A complex array as a real one with a last axis of two, in the same byte order."""
    return x[..., None].view(f"{x.dtype.byteorder}f{x.itemsize // 2}")


def _on_both_parts(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    real = prepare(backend, plan, (_parts_layout(source), _parts_layout(target)))
    return Program(lambda x, out: real.run(complex_parts(x), complex_parts(out)), real.table_bytes)


def _from_real_part(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    dtype_name = REAL_PART[source.dtype_name]
    real = prepare(
        backend, plan, (Layout(source.shape, dtype_name, STORAGE[dtype_name].itemsize), target)
    )

    def run(x: Buffer, out: Buffer) -> None:
        real.run(backend.device.readable(complex_parts(x)[..., 0]), out)

    return Program(run, real.table_bytes)


def _on_real_part(backend: Backend, plan: Plan, source: Layout, target: Layout) -> Program:
    middle = temporary_layout(target.shape, REAL_PART[target.dtype_name])
    real = prepare(backend, plan, (source, middle))
    layouts = middle._replace(shape=(*target.shape, 1)), _parts_layout(target)
    add_zeros = prepare(
        backend, Take((len(target.shape),), (np.array([0, -1], np.int32),)), layouts
    )
    widen = Program(lambda x, out: add_zeros.run(x[..., None], complex_parts(out)))
    return in_turn(backend.device.empty, (real, widen), (middle,))
