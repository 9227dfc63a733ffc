"""Max pooling and unpooling: the requests, and how each convention numbers the elements."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cuops.core.dtypes import NARROWED
from cuops.core.plans import Plan
from cuops.core.request import Chunked, Request
from cuops.core.shapes import Chunks, Shape, ceil_div, packed_strides, with_sizes
from cuops.core.windows import Window, overlap, whole_axis
from cuops.pooling.numbering import Numbering, Renumbered

INDEX_CONVENTIONS = ("window", "spatial", "sample", "flat")
#: As "flat", but the first spatial axis is the fastest. For pooling alone, on the last axes.
COLUMN_MAJOR = "column-major"

#: The bits of each float's infinity. A NaN's magnitude is greater.
INFINITY_BITS = {
    "float16": 0x7C00,
    "bfloat16": 0x7F80,
    "float32": 0xFF << 23,
    "float64": 0x7FF << 52,
}


class NumberedAxis(NamedTuple):
    """An element's index is the sum, over all axes, of ``position * step + tap * tap_step``."""

    window: Window  # of a single tap, unless the axis is spatial
    step: int
    tap_step: int


@dataclass(frozen=True)
class NumberedWindows(Plan):
    """Windows over an image whose elements each have an index."""

    spatial: tuple[int, ...]
    axes: tuple[NumberedAxis, ...]

    def batched(self, leading: Shape) -> Self:
        """The same for each item of more axes in front, which no index counts."""
        added = [NumberedAxis(whole_axis(size), 0, 0) for size in leading]
        spatial = tuple(axis + len(leading) for axis in self.spatial)
        return replace(self, spatial=spatial, axes=(*added, *self.axes))


@dataclass(frozen=True)
class Pooling(NumberedWindows):
    """The first maximum of each window, and its index. No window holds padding alone."""

    primitive: ClassVar[str] = "max_pool"


@dataclass(frozen=True)
class Unpooling(NumberedWindows):
    """Each output takes the value of the last window whose index names it, or the sum of all."""

    primitive: ClassVar[str] = "max_unpool"

    sums: bool = False
    check: bool = False

    def bad_index(self, index: int, flat_position: int) -> IndexError:
        position = np.unravel_index(flat_position, [axis.window.grid for axis in self.axes])
        shape = tuple(axis.window.size for axis in self.axes)
        return IndexError(
            f"indices must each name an element of their own window inside the output of shape "
            f"{shape}, got {index} at position {tuple(map(int, position))}; pass the index=, size= "
            "and window arguments of the pooling, or check=False to drop such values"
        )


@dataclass(frozen=True)
class Picking(NumberedWindows):
    """Each window takes the element of its own that its index names, or zero if there is none."""

    primitive: ClassVar[str] = "pick"

    sums: bool = False  # an index may name several elements of its window, which are added
    last_only: bool = False  # of the windows that name one element, all but the last take zero


@dataclass(frozen=True)
class _Windowed(Request):
    axes: tuple[int, ...]
    windows: tuple[Window, ...]

    def passing_axes(self, rank: int) -> dict[int, int]:
        return {axis: axis for axis in range(rank) if axis not in self.axes}

    def _channels_last(self, index: str) -> Request | None:
        """Indices that count the channels would change."""
        moved = replace(self, axes=tuple([axis - 1 for axis in self.axes]))
        return moved if index in ("window", "spatial") else None


@dataclass(frozen=True)
class MaxPool(_Windowed):
    index: str
    dtype_name: str
    index_dtype_name: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        pooled = with_sizes(shape, self.axes, [window.grid for window in self.windows])
        return (pooled, self.dtype_name), (pooled, self.index_dtype_name)

    def plan(self, shape: Shape, dtype_name: str) -> Pooling:
        return Pooling(self.axes, _numbered(shape, self.axes, self.windows, self.index))

    def derivative_plan(
        self, shape: Shape, dtype_name: str, transposed: bool
    ) -> Picking | Unpooling:
        """For a tangent and the indices. `shape` is that of the original call's first array."""
        axes = self.plan(shape, dtype_name).axes
        if transposed:
            return Unpooling(self.axes, axes, sums=overlap(self.windows))
        return Picking(self.axes, axes)

    def in_32_bits(self, shape: Shape) -> Self:
        short = NARROWED.get(self.index_dtype_name, self.index_dtype_name)
        largest = index_count(shape, self.axes, self.windows, self.index) - 1
        if short != self.index_dtype_name and largest > np.iinfo(short).max:
            raise ValueError(
                f"the indices of shape {shape} reach {largest} under index={self.index!r}, which "
                f"{short} cannot hold, and JAX has no {self.index_dtype_name} without "
                "jax_enable_x64; enable it, or pool with index='window'"
            )
        return replace(super().in_32_bits(shape), index_dtype_name=short)

    def keeps_channels(self, rank: int) -> bool:
        return self.axes[0] > 1

    def channels_last(self, dtype_name: str) -> Request | None:
        return self._channels_last(self.index)

    def for_chunk(self, shape: Shape, origin: Shape, chunk: Shape) -> Request:
        numbering = Numbering(self.index, shape, chunk, origin)
        return self if numbering.is_shared else Renumbered(self, numbering)


@dataclass(frozen=True)
class _Unpool(_Windowed):
    dtype_name: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        sizes = [window.size for window in self.windows]
        return ((with_sizes(shape, self.axes, sizes), self.dtype_name),)


@dataclass(frozen=True)
class MaxUnpool(_Unpool):
    argument: ClassVar[str] = "values"

    index: str
    reduce: str
    check: bool

    def plan(self, shape: Shape, dtype_name: str) -> Unpooling:
        axes = _numbered(shape, self.axes, self.windows, self.index)
        # A sum of one term is a move, which is faster and keeps every bit.
        sums = self.reduce == "sum" and overlap(self.windows)
        return Unpooling(self.axes, axes, sums, self.check)

    def derivative_plan(
        self, shape: Shape, dtype_name: str, transposed: bool
    ) -> Picking | Unpooling:
        plan = self.plan(shape, dtype_name)
        if transposed:
            return Picking(self.axes, plan.axes, last_only=overlap(self.windows) and not plan.sums)
        return replace(plan, check=False)

    def keeps_channels(self, rank: int) -> bool:
        return self.axes[0] > 1

    def channels_last(self, dtype_name: str) -> Request | None:
        return self._channels_last(self.index)

    def for_chunk(self, shape: Shape, origin: Shape, chunk: Shape) -> Request:
        images = self.results(shape)[0][0], self.results(chunk)[0][0]
        numbering = Numbering(self.index, *images, origin)
        return self if numbering.is_shared else Renumbered(self, numbering)


@dataclass(frozen=True)
class CellUnpool(_Unpool):
    """Unpooling whose indices count as if each window had the shape `kernel`, and may be floats."""

    kernel: tuple[int, ...]

    def plan(self, shape: Shape, dtype_name: str) -> Unpooling:
        windows = _every_window(shape, self.axes, self.windows)
        tap_steps = _row_major(self.kernel, self.axes, len(shape))
        return Unpooling(self.axes, tuple(map(NumberedAxis, windows, [0] * len(shape), tap_steps)))

    def derivative_plan(
        self, shape: Shape, dtype_name: str, transposed: bool
    ) -> Picking | Unpooling:
        plan = self.plan(shape, dtype_name)
        if not transposed:
            return plan
        # In a cell wider than the kernel, the end of one row has the indices of the next's start.
        widths = zip(self.windows[1:], self.kernel[1:], strict=True)
        return Picking(self.axes, plan.axes, sums=any(cell.taps > width for cell, width in widths))


def has_blind_window(window: Window) -> bool:
    """Whether one of the windows, of which there is at least one, holds nothing but padding."""
    size, _, stride, dilation, before, grid = window
    if size == 0 or before >= window.extent or (grid - 1) * stride - before >= size:
        return True
    if dilation <= size:
        return False
    # A window that starts in the padding may step over the whole axis. That repeats with a period.
    starting_outside = min(grid, ceil_div(before, stride), dilation // math.gcd(stride, dilation))
    return any((o * stride - before) % dilation >= size for o in range(starting_outside))


def index_count(
    shape: Shape, axes: tuple[int, ...], windows: tuple[Window, ...], index: str
) -> int:
    """How many different indices the convention has for an image of `shape`."""
    if index == "window":
        return math.prod([window.taps for window in windows])
    return math.prod([shape[axis] for axis in _counted_axes(len(shape), axes, index)])


def _counted_axes(rank: int, axes: tuple[int, ...], index: str) -> tuple[int, ...]:
    return axes if index == "spatial" else tuple(range(index == "sample", rank))


def _numbered(
    shape: Shape, axes: tuple[int, ...], spatial: tuple[Window, ...], index: str
) -> tuple[NumberedAxis, ...]:
    rank = len(shape)
    windows = _every_window(shape, axes, spatial)
    if index == "window":
        tap_steps = _row_major(tuple(window.taps for window in spatial), axes, rank)
        return tuple(map(NumberedAxis, windows, [0] * rank, tap_steps))
    counted = _counted_axes(rank, axes, index)
    steps = _row_major(tuple(windows[axis].size for axis in counted), counted, rank)
    if index == COLUMN_MAJOR:
        backwards = tuple(window.size for window in reversed(spatial))
        steps = with_sizes(steps, reversed(axes), packed_strides(backwards))
    return tuple(map(NumberedAxis, windows, steps, [0] * rank))


def _every_window(shape: Shape, axes: tuple[int, ...], spatial: tuple[Window, ...]) -> list[Window]:
    given = dict(zip(axes, spatial, strict=True))
    return [given.get(axis, whole_axis(size)) for axis, size in enumerate(shape)]


def _row_major(sizes: Shape, axes: tuple[int, ...], rank: int) -> Shape:
    """The step of each axis when `axes`, of `sizes`, are counted and the others are not."""
    return with_sizes((0,) * rank, axes, packed_strides(sizes))


@dataclass(frozen=True)
class _Planes(Plan):
    kept: int
    plane: Shape

    def batched(self, leading: Shape) -> Self:
        """The same for each item of more axes in front, which no index counts."""
        return replace(self, kept=self.kept + len(leading))


@dataclass(frozen=True)
class Unscatter(_Planes):
    """The transpose of `Scatter`: an index that won takes the element it names, the others zero."""

    primitive: ClassVar[str] = "unscatter"


@dataclass(frozen=True)
class Scatter(_Planes, Request):
    """Each value goes where its integer index says, and the last in row-major order wins.

    The first `kept` axes pass through. The others form a plane, which becomes one of the shape
    `plane`, and in which the indices count row-major. An element that none names is zero.
    """

    primitive: ClassVar[str] = "scatter"

    dtype_name: str
    check: bool = True  # False drops a value whose index is out of range, and never waits

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        return (((*shape[: self.kept], *self.plane), self.dtype_name),)

    def plan(self, shape: Shape, dtype_name: str) -> Self:
        return self

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Self | Unscatter:
        return Unscatter(self.kept, self.plane) if transposed else replace(self, check=False)

    def keeps_channels(self, rank: int) -> bool:
        return self.kept == 2 and len(self.plane) == rank - 2

    def passing_axes(self, rank: int) -> dict[int, int]:
        return {axis: axis for axis in range(self.kept)}

    def chunked(self, inputs: Sequence[Chunks]) -> Chunked:
        first = inputs[0]
        if (
            not self.kept
        ):  # indices may point into any image and channel, so one task needs them all
            first = (*[(sum(lengths),) for lengths in first[:2]], *first[2:])
        return super().chunked([first, *inputs[1:]])

    def bad_index(self, index: int, flat_position: int, shape: Shape) -> IndexError:
        position = tuple(map(int, np.unravel_index(flat_position, shape)))
        return IndexError(
            f"indices must be at least 0 and under {math.prod(self.plane)}, to name an element "
            f"of an output of size {self.plane}, got {index} at position {position}"
        )
