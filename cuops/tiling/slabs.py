"""Read an array and write a result a slab at a time, along the first spatial axis."""

import math
import os
from typing import Any

import numpy as np

from cuops.core.arrays import (
    Array,
    as_array,
    as_out,
    dtype_name_of,
    dtype_of,
    is_foreign,
    is_instance,
    type_name,
)
from cuops.core.backends import HOST, Buffer, backend_for, home_of, moved
from cuops.core.dispatch import check_out_holds, check_out_offered, overlaps, stored
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import Shape, ceil_div, with_sizes
from cuops.core.windows import Edge
from cuops.tiling.grid import Grid, along
from cuops.tiling.kinds import NUMPY, Kind, Recycler, is_store, kind_of, read_dtype_name
from cuops.tiling.programs import Cutter

_MOST_LAYERS = 4  # that are held in order to read or write whole chunks
_CUT_BYTES = 2 << 20  # of small batches that the host cuts in one launch
_LINE_BYTES = 64


class Source:
    """Cuts batches of tiles from `x`, in order. `x` is from `as_array`, or a store."""

    def __init__(
        self, name: str, x: Array, grid: Grid, edge: Edge, fill: bytes, forced: str
    ) -> None:
        self._is_store = is_store(x)
        self.kind = NUMPY if self._is_store else kind_of(name, x)
        self._x, self._grid, self._edge = x, grid, edge
        self._dtype_name, shape = read_dtype_name("x", x), tuple(x.shape)
        self._tile = with_sizes(shape if grid.items is None else shape[1:], grid.axes, grid.patch)
        self._slab: Buffer | None = None
        self._rows, self._corner = slice(0, 0), (0,) * len(grid.axes)
        self._is_whole, self._recycler = False, Recycler()
        self._records = self.kind.needs_gradient(x)
        with self.kind.scope():
            backend = backend_for(self.kind.home, forced)
            self._cutter = Cutter(backend, grid, self._tile, self._dtype_name, edge, fill)
            self._sliced = x if self._is_store else self.kind.view(x)
            if grid.items is not None:
                self._hold(self._sliced, slice(0, grid.sizes[0]))
            elif not self._is_store and self._cutter.reads(self._sliced[None]):
                self._hold(self._sliced[None], slice(0, grid.sizes[0]))
        self._cuts_ahead = self._is_whole and self.kind.home is HOST
        self._waiting: list[Array] = []  # the next batch is the last

    def tiles(self, numbers: range) -> Array:
        """A new array, which the caller may keep or change."""
        if not self._waiting:
            self._waiting = self._cut(numbers)
        tiles = self.kind.sealed(self._waiting.pop())
        if self._records:
            return self.kind.as_cut(tiles, self._x, self._grid, numbers[0], self._edge)
        return tiles

    def _cut(self, numbers: range) -> list[Array]:
        """This batch and perhaps some later ones, from the last to the first."""
        grid, kind, dtype_name, batch = self._grid, self.kind, self._dtype_name, len(numbers)
        count, size = batch, batch * math.prod(self._tile) * STORAGE[dtype_name].itemsize
        # Every batch must start on a cache line, as a new array does.
        if self._cuts_ahead and 0 < size < _CUT_BYTES and not size % _LINE_BYTES:
            count = min(_CUT_BYTES // size * batch, len(grid) - numbers[0])
        with kind.scope():
            if not self._is_whole:
                layers = numbers[0] // grid.per_layer, numbers[-1] // grid.per_layer
                self._advance(grid.reach(0, *layers, self._edge))
            tiles, view = kind.empty((count, *self._tile), dtype_name, self._recycler)
            self._cutter.cut(self._source, view, numbers[0], self._corner)
            if not self._is_store:
                kind.used(self._x)
        if count == batch:
            return [tiles]
        # Slices of one tensor would share its version, and so break each other's gradients.
        starts = reversed(range(0, count, batch))
        return [kind.around(view[start : start + batch], dtype_name) for start in starts]

    def _hold(self, stack: Buffer, rows: slice) -> None:
        self._source, self._rows = self._cutter.prepared(stack), rows
        self._corner = (rows.start, *self._corner[1:])
        self._is_whole = rows == slice(0, self._grid.sizes[0])

    def _advance(self, wanted: slice) -> None:
        """Hold the rows `wanted`. Of a store, read only those that are not held."""
        held, axis = self._rows, self._grid.axes[0]
        if held.start <= wanted.start and wanted.stop <= held.stop:
            return
        self._source = None
        if not self._is_store:
            self._hold(self._sliced[along([axis], [wanted])][None], wanted)
            return
        unit = _chunk_rows(self._x, axis, self._grid.patch[0], "chunks")
        rows = slice(wanted.start, min(ceil_div(wanted.stop, unit) * unit, self._grid.sizes[0]))
        parts, start = [], rows.start
        if self._slab is not None and held.start <= rows.start < held.stop:
            parts.append(self._slab[along([axis], [slice(rows.start - held.start, None)])])
            start = held.stop
        parts.append(self._read(slice(start, rows.stop)))
        self._slab = np.concatenate(parts, axis) if len(parts) > 1 else parts[0]
        self._hold(self._slab[None], rows)

    def _read(self, rows: slice) -> Buffer:
        x, axis = self._x, self._grid.axes[0]
        part = x[along([axis], [rows])]
        if np.ma.is_masked(part):
            as_array("a slice of x", part)  # which says what to do
        part = np.asarray(part)
        shape = with_sizes(tuple(x.shape), [axis], [rows.stop - rows.start])
        if (part.shape, dtype_name_of("a slice of x", part)) != (shape, self._dtype_name):
            raise ValueError(
                f"x must slice like an array, but rows {rows.start} to {rows.stop} of axis {axis} "
                f"have shape {part.shape} and dtype {part.dtype}, not {shape} and {x.dtype}"
            )
        return stored(part, self._dtype_name)


class Target:
    """Takes the slabs of a result in order. Its methods need the scope of `kind`."""

    def __init__(
        self, kind: Kind, out: Any, shape: Shape, dtype_name: str, axis: int, patch: int
    ) -> None:
        """`out` is from `checked_target`, or None. `axis` counts as in an item of `shape`."""
        self.shape, self.dtype_name, self._axis, self._own = shape, dtype_name, axis, kind
        self._is_new = out is None
        self._kind, self._out, self._view = kind, out, None
        if out is None:
            self._out, self._view = kind.empty(shape, dtype_name)
            return
        check_out_holds(_Described(out), shape, dtype_name)
        if is_store(out):
            self._unit = _chunk_rows(out, axis, patch, "shards", "chunks")
            self._block: Buffer | None = None
            return
        self._kind = kind_of("out", out)
        with self._kind.scope():
            self._view = self._kind.view(out)

    def place(self, item: int | None, rows: slice) -> Buffer | None:
        """Where these rows go, unless they must pass through `write`."""
        if self._view is None or not self._kind.is_like(self._own):
            return None
        return (self._view if item is None else self._view[item])[along([self._axis], [rows])]

    def write(self, slab: Buffer, item: int | None, rows: slice) -> None:
        if (place := self.place(item, rows)) is not None:
            home_of(place).copy(moved(slab, home_of(place)), place)
        elif self._view is None:
            self._store(moved(slab, HOST), rows)
        else:
            slab, home = moved(slab, HOST), self._kind.home
            with self._kind.scope():
                home.copy(moved(slab, home), self._view[along([self._axis], [rows])])

    def result(self) -> Array:
        if self._is_new:
            return self._own.sealed(self._out)
        if self._view is not None:
            with self._kind.scope():
                self._kind.used(self._out)
        return self._out

    def _store(self, slab: Buffer, rows: slice) -> None:
        """Write up to the last edge of a chunk, and keep the rest."""
        axis, unit, start = self._axis, self._unit, rows.start

        def part(x: Buffer, origin: int, low: int, high: int) -> Buffer:
            return x[along([axis], [slice(low - origin, high - origin)])]

        while start < rows.stop:
            low = start // unit * unit
            high = min(low + unit, self.shape[axis])
            if start == low and high <= rows.stop:
                stop = rows.stop if rows.stop == self.shape[axis] else rows.stop // unit * unit
                self._assign(part(slab, rows.start, start, stop), start, stop)
            else:
                if start == low:
                    shape = with_sizes(self.shape, [axis], [high - low])
                    self._block = np.empty(shape, STORAGE[self.dtype_name])
                stop = min(high, rows.stop)
                part(self._block, low, start, stop)[...] = part(slab, rows.start, start, stop)
                if stop == high:
                    self._assign(self._block, low, high)
                    self._block = None
            start = stop

    def _assign(self, values: Buffer, start: int, stop: int) -> None:
        if self.dtype_name == "bfloat16":
            values = values.view(dtype_of("bfloat16"))
        self._out[along([self._axis], [slice(start, stop)])] = values


class _Described:
    """A store's shape may be any sequence."""

    def __init__(self, x: Any) -> None:
        self.shape, self.dtype = tuple(x.shape), x.dtype


def _chunk_rows(store: Any, axis: int, patch: int, *attributes: str) -> int:
    """The rows in a chunk, or fewer if a slab of chunks would be large."""
    for attribute in attributes:
        chunks = getattr(store, attribute, None)
        if isinstance(chunks, tuple) and all(isinstance(n, int) for n in chunks) and chunks:
            row = math.prod(with_sizes(tuple(store.shape), [axis], [1]))
            # The store itself holds one chunk at a time.
            most = max(_MOST_LAYERS * patch, math.prod(chunks) // max(row, 1))
            return max(min(chunks[axis], most), 1)
    return 1


def checked_target(out: Any, x: Array) -> Any:
    """`out`, once it has proved to be writable and apart from `x`."""
    if is_store(out):
        if not hasattr(out, "__setitem__") or getattr(out, "read_only", False):
            raise ValueError(f"out must be writeable, got a read-only {type(out).__name__}")
        is_shared = is_store(x) and _is_same_store(out, x)
    else:
        if not (hasattr(out, "shape") or is_foreign(out)):
            raise TypeError(f"out must be an array, or slice like one, got {type_name(out)}")
        check_out_offered("out", out)
        given, out = out, as_array("out", as_out("out", out))
        kind = kind_of("out", out)
        with kind.scope():
            kind.check_writable(out)
            is_shared = not is_store(x) and _shares_memory(kind.view(out), x)
        is_shared = is_shared or _maps_same_bytes(given, x)
    if is_shared:
        raise ValueError(
            "out must not be x or overlap it, since later tiles would read what earlier ones "
            "wrote; pass another array"
        )
    return out


def _shares_memory(view: Buffer, x: Array) -> bool:
    kind = kind_of("x", x)
    with kind.scope():
        return kind.home is home_of(view) and overlaps(view, [kind.view(x)])


def _maps_same_bytes(a: Any, b: Any) -> bool:
    """Whether two arrays lie in overlapping maps of one file."""
    a, b = _whole_map(a), _whole_map(b)
    if a is None or b is None or not (a.filename and b.filename):
        return False
    try:
        is_same_file = os.path.samefile(a.filename, b.filename)
    except OSError:  # a mapped file may have been deleted
        is_same_file = a.filename == b.filename
    return bool(is_same_file and a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes)


def _whole_map(x: Any) -> Any:
    while isinstance(getattr(x, "base", None), np.ndarray):
        x = x.base
    return x if isinstance(x, np.memmap) else None


def _is_same_store(a: Any, b: Any) -> bool:
    """Whether they are one object, or two handles of one array of Zarr or HDF5."""
    if hasattr(a, "store_path") and hasattr(b, "store_path"):
        roots = [getattr(x.store_path.store, "root", None) for x in (a, b)]
        if all(isinstance(root, os.PathLike) for root in roots):
            paths = map(os.path.join, roots, (a.store_path.path, b.store_path.path))  # type: ignore[arg-type]
            return len(set(map(os.path.realpath, paths))) == 1
        return str(a.store_path) == str(b.store_path)
    return a is b or (is_instance(a, "h5py", "Dataset") and bool(a == b))
