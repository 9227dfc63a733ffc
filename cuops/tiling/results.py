"""Check what the caller's functions return, and blend it into a result, a slab at a time."""

import bisect
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cuops.core.arrays import Array, dtype_name_of
from cuops.core.backends import HOST, Buffer, backend_for
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div, with_sizes
from cuops.tiling.grid import Grid
from cuops.tiling.kinds import Kind, returned_array
from cuops.tiling.programs import Blender, ring_depth
from cuops.tiling.slabs import Target
from cuops.tiling.weights import Blend, item_pitch

Function = Callable[[Any], Any]


def note(error: Exception, name: str, where: str) -> None:
    """Add to an error the place in the array where the function `name` raised it."""
    error.add_note(f"Raised by {name} on {where}.")


class Prediction(NamedTuple):
    """What a function returned for a batch."""

    values: Array
    kind: Kind
    tile: Shape
    dtype_name: str
    dtype: Any  # the library's own, whose name may be slow to get


def prediction(
    name: str, y: object, grid: Grid, numbers: range, rank: int, first: Prediction | None
) -> Prediction:
    """`y` must stack one tile of `rank` axes for each of `numbers`, like those of `first`."""
    called = f"the result of {name}"
    try:
        y, kind = returned_array(called, y)
        shape, dtype = tuple(y.shape), y.dtype
        dtype_name = (
            first.dtype_name if first and dtype is first.dtype else dtype_name_of(called, y)
        )
    except Exception as error:
        note(error, name, grid.describe(numbers))
        raise
    if first is not None:
        wanted = (len(numbers), *first.tile)
        if (shape, dtype_name) != (wanted, first.dtype_name):
            raise (TypeError if shape == wanted else ValueError)(
                f"{name} must return tiles of one shape and dtype, so {wanted} and "
                f"{first.dtype_name} for {grid.describe(numbers)}, got {shape} and {dtype_name}"
            )
    elif len(shape) != rank + 1 or shape[0] != len(numbers):
        raise ValueError(
            f"{name} must return a shape of {rank + 1} axes that starts with the {len(numbers)} "
            f"of its batch, got {shape} for {grid.describe(numbers)}; for results with channels, "
            "give the input a channel axis, which may have length 1"
        )
    elif dtype_name == "bool":
        raise TypeError(
            f"{name} must return numbers, since bool cannot hold a weighted mean, for "
            f"{grid.describe(numbers)}; return scores, and compare them once they are blended"
        )
    return Prediction(y, kind, shape[1:], dtype_name, dtype)


def scaled_grid(grid: Grid, tile: Shape, numbers: range) -> Grid:
    """Where predictions of the shape `tile` lie in the result."""
    patch = tuple([tile[axis] for axis in grid.axes])
    sizes, starts = [], []
    for axis, n, p, q, at in zip(
        grid.axes, grid.sizes, grid.patch, patch, grid.starts, strict=True
    ):
        if not q or (p % q and q % p):
            raise ValueError(
                f"fn must keep each spatial axis or scale it by a whole factor, got tiles of shape "
                f"{tile} from a patch of {grid.patch} along axes {grid.axes}, for "
                f"{grid.describe(numbers)}"
            )
        if q < p and (n % (p // q) or (at % (p // q)).any()):
            raise ValueError(
                f"fn shrinks axis {axis} by {p // q}, which must then divide its length, {n}, and "
                f"every tile's start, {_some(at)}; pad or crop x, and pass a stride that it "
                "divides, with padding='flush' or 'cover'"
            )
        sizes.append(n * q // p)
        starts.append(at * q // p)
    return replace(grid, sizes=tuple(sizes), patch=patch, starts=tuple(starts))


def _some(starts: Any) -> str:
    return ", ".join(map(str, starts[:4])) + (f" ... {starts[-1]}" if len(starts) > 4 else "")


def check_lengths(blend: Blend) -> None:
    for line in blend.lines:
        if line.size + 2 * line.patch >= AXIS_LIMIT:
            raise ValueError(
                f"a spatial axis of the result and two of its tiles must be shorter than 2**31 in "
                f"all, got {line.size} and tiles of {line.patch}"
            )


class Finished(NamedTuple):
    """What `finish` returned for a slab."""

    values: Array
    kind: Kind
    axes: Shape  # where the spatial axes now are
    form: tuple[Shape, str]  # the shape, with 0 for the spatial axes, and the dtype

    def copy_as(self, kind: Kind) -> Array:
        with kind.scope():
            values = kind.values("the result of finish", self.values, self.kind)
            copy, view = kind.empty(values.shape, self.form[1])
            kind.home.copy(values, view)
        return kind.sealed(copy)


def finished(
    finish: Function, slab: Array, axes: Shape, where: str, form: tuple[Shape, str] | None
) -> Finished:
    """`form` is that of the earlier slabs, if there were any."""
    given = tuple(slab.shape)
    try:
        y, kind = returned_array("the result of finish", finish(slab))
        shape, dtype_name = tuple(y.shape), dtype_name_of("the result of finish", y)
    except Exception as error:
        note(error, "finish", where)
        raise
    sizes, dropped = [given[axis] for axis in axes], len(given) - len(shape)
    # It may drop other axes, as an argmax does, if the shape shows which.
    others = [axis for axis in range(len(given)) if axis not in axes]
    choices = {
        tuple([axis - bisect.bisect(gone, axis) for axis in axes])
        for gone in (itertools.combinations(others, dropped) if dropped >= 0 else ())
    }
    fits = [
        moved
        for moved in choices
        if [shape[axis] for axis in moved] == sizes
        and (form is None or with_sizes(shape, moved, [0] * len(axes)) == form[0])
    ]
    if len(fits) != 1:
        raise ValueError(
            f"finish must keep the spatial axes, {axes}, and give the others the same lengths "
            f"every time, got shape {shape} from {given} for {where}; reduce with keepdims=True"
        )
    if form is not None and dtype_name != form[1]:
        raise TypeError(f"finish must return one dtype, {form[1]}, got {dtype_name} for {where}")
    return Finished(y, kind, fits[0], (with_sizes(shape, fits[0], [0] * len(axes)), dtype_name))


@dataclass(frozen=True)
class Blending:
    """All that is known of the result once the first batch has returned."""

    grid: Grid  # of the predictions
    blend: Blend
    tile: Shape
    dtype_name: str
    result: str
    batch: int
    forced: str

    def blender(self, kind: Kind, depth: int, whole: Buffer | None = None) -> Blender:
        backend = backend_for(kind.home, self.forced)
        names = self.dtype_name, self.result
        return Blender(backend, self.blend, self.grid.axes, self.tile, *names, depth, whole)


class Collector:
    """Takes every batch of predictions in order, and passes on the rows that no later one meets."""

    def __init__(
        self,
        blending: Blending,
        kind: Kind,
        first: Prediction,
        finish: Function | None = None,
        out: Any = None,
    ) -> None:
        check_lengths(blending.blend)
        self._blending, self._kind, self._out = blending, kind, out
        self._records = kind.is_like(first.kind) and kind.needs_gradient(first.values)
        if self._records and out is not None:
            raise ValueError(
                "out must be None where the result of fn needs a gradient; use the result "
                "instead, or call under torch.no_grad()"
            )
        # Only the whole result gets a gradient, so that is then the one slab.
        self._finish = None if self._records else finish
        self._finish_whole = finish if self._records else None
        self._link: Any = None
        self._form: tuple[Shape, str] | None = None
        self._done, grid = 0, blending.grid
        # A batch that straddles two layers is added in two parts, so that only one layer is held.
        # That would cost a GPU a launch, and short layers many.
        is_on_host = backend_for(kind.home, blending.forced).device is HOST
        self._splits = is_on_host and blending.batch <= grid.per_layer
        depth = ring_depth(blending.blend, grid.per_layer, 1 if self._splits else blending.batch)
        needs_slabs = self._finish is not None or out is not None
        self._most_rows = ceil_div(depth, 2) if needs_slabs else depth
        with kind.scope():
            whole = None
            if self._finish is None:
                self._open(with_sizes(blending.tile, grid.axes, grid.sizes), blending.result)
                if out is None and grid.items in (None, 1):
                    whole = self._target.place(None if grid.items is None else 0, slice(None))
            self._blender = blending.blender(kind, depth, whole)

    def add(self, y: Prediction, numbers: range) -> None:
        kind, grid, blend = self._kind, self._blending.grid, self._blending.blend
        is_like = kind.is_like(y.kind)
        if is_like and kind.needs_gradient(y.values):
            if not self._records:
                raise ValueError(
                    f"the result of fn needs a gradient for {grid.describe(numbers)}, but not for "
                    "the first; call under torch.no_grad()"
                )
            self._link = kind.linked(self._link, y.values, grid, blend, numbers[0])
        first, layer = numbers.start, numbers.stop // grid.per_layer
        head = layer * grid.per_layer - first  # tiles before that layer
        is_split = self._splits and 0 < head < len(numbers)
        with kind.scope():
            values = kind.values("the result of fn", y.values, y.kind)
            self._blender.add(values[:head] if is_split else values, first)
            if is_like:
                y.kind.used(y.values)
        if not is_like:
            with y.kind.scope():
                y.kind.used(y.values)
        if is_split and self._finish is not None:
            values = values[head:].copy()  # finish may share a buffer with fn
        if head > 0:
            self._pass_on_before(layer)
        if is_split:
            with kind.scope():
                self._blender.add(values[head - len(numbers) :], first + head)

    def _pass_on_before(self, layer: int) -> None:
        """Pass on the rows that neither this layer nor a later one meets."""
        grid, line = self._blending.grid, self._blending.blend.lines[0]
        ready = int(line.starts[layer]) if layer < len(line.starts) else line.size
        while self._done < ready:
            pitch = item_pitch(grid)
            item, start = divmod(self._done, pitch)
            stop = min(ready - item * pitch, start + self._most_rows, grid.sizes[0])
            self._pass_on(None if grid.items is None else item, slice(start, stop))
            self._done = (item + 1) * pitch if stop == grid.sizes[0] else item * pitch + stop

    def result(self) -> Array:
        result = self._target.result()
        if self._link is not None:
            result = self._kind.as_blended(result, self._link)
        if self._finish_whole is None:
            return result
        axes = self._blending.grid.axes
        y = finished(self._finish_whole, result, axes, "the whole result", None)
        return y.values if self._kind.is_like(y.kind) else y.copy_as(self._kind)

    def _open(self, shape: Shape, dtype_name: str, axis: int | None = None) -> None:
        grid = self._blending.grid
        shape = shape if grid.items is None else (grid.items, *shape)
        axis = grid.axes[0] if axis is None else axis
        self._target = Target(self._kind, self._out, shape, dtype_name, axis, grid.patch[0])

    def _pass_on(self, item: int | None, rows: slice) -> None:
        if self._blender.is_in_place:
            self._blender.finish_in_place(rows)
            return
        kind, blending, grid = self._kind, self._blending, self._blending.grid
        shape = with_sizes(blending.tile, grid.axes, (rows.stop - rows.start, *grid.sizes[1:]))
        if self._finish is None:
            with kind.scope():
                place: Buffer = self._target.place(item, rows)
                slab = kind.home.empty(shape, STORAGE[blending.result]) if place is None else place
                self._blender.finish(slab, self._done)
                if place is None:
                    self._target.write(slab, item, rows)
            return
        with kind.scope():
            slab, view = kind.empty(shape, blending.result)
            self._blender.finish(view, self._done)
        where = f"rows {rows.start} to {rows.stop} of axis {grid.axes[0]}"
        y = finished(self._finish, kind.sealed(slab), grid.axes, where, self._form)
        if y.kind.needs_gradient(y.values):
            raise ValueError(
                "the result of finish needs a gradient, though that of fn does not; call under "
                "torch.no_grad(), or apply it to the whole result"
            )
        with kind.scope():
            if self._form is None:
                self._form = y.form
                self._open(with_sizes(y.form[0], y.axes, grid.sizes), y.form[1], y.axes[0])
            self._target.write(kind.values("the result of finish", y.values, y.kind), item, rows)
        with y.kind.scope():
            y.kind.used(y.values)
