"""Max pooling and unpooling: the requests, and how each convention numbers the elements."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cuops.plans.base import Shape, ceil_div, packed_strides, with_sizes
from cuops.plans.windows import Window, overlap, whole_axis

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


class Axis(NamedTuple):
    """An element's index is the sum, over all axes, of ``position * step + tap * tap_step``."""

    window: Window  # of a single tap, unless the axis is spatial
    step: int
    tap_step: int


@dataclass(frozen=True)
class NumberedWindows:
    """Windows over an image whose elements each have an index."""

    spatial: tuple[int, ...]
    axes: tuple[Axis, ...]

    def batched(self, leading: Shape) -> Self:
        """The same for each item of more axes in front, which no index counts."""
        added = [Axis(whole_axis(size), 0, 0) for size in leading]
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
class MaxPool:
    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    index: str
    element: str
    index_element: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        pooled = with_sizes(shape, self.axes, [window.grid for window in self.windows])
        return (pooled, self.element), (pooled, self.index_element)

    def plan(self, shape: Shape, element: str) -> Pooling:
        return Pooling(self.axes, _numbered(shape, self.axes, self.windows, self.index))

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Picking | Unpooling:
        """For a tangent and the indices. `shape` is that of the original call's first array."""
        axes = self.plan(shape, element).axes
        if transposed:
            return Unpooling(self.axes, axes, sums=overlap(self.windows))
        return Picking(self.axes, axes)


@dataclass(frozen=True)
class _Unpool:
    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    element: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        sizes = [window.size for window in self.windows]
        return ((with_sizes(shape, self.axes, sizes), self.element),)


@dataclass(frozen=True)
class MaxUnpool(_Unpool):
    index: str
    reduce: str
    check: bool

    def plan(self, shape: Shape, element: str) -> Unpooling:
        axes = _numbered(shape, self.axes, self.windows, self.index)
        # A sum of one term is a move, which is faster and keeps every bit.
        sums = self.reduce == "sum" and overlap(self.windows)
        return Unpooling(self.axes, axes, sums, self.check)

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Picking | Unpooling:
        plan = self.plan(shape, element)
        if transposed:
            return Picking(self.axes, plan.axes, last_only=overlap(self.windows) and not plan.sums)
        return replace(plan, check=False)


@dataclass(frozen=True)
class CellUnpool(_Unpool):
    """Unpooling whose indices count as if each window had the shape `kernel`, and may be floats."""

    kernel: tuple[int, ...]

    def plan(self, shape: Shape, element: str) -> Unpooling:
        windows = _every_window(shape, self.axes, self.windows)
        tap_steps = _row_major(self.kernel, self.axes, len(shape))
        return Unpooling(self.axes, tuple(map(Axis, windows, [0] * len(shape), tap_steps)))

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Picking | Unpooling:
        plan = self.plan(shape, element)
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
) -> tuple[Axis, ...]:
    rank = len(shape)
    windows = _every_window(shape, axes, spatial)
    if index == "window":
        tap_steps = _row_major(tuple(window.taps for window in spatial), axes, rank)
        return tuple(map(Axis, windows, [0] * rank, tap_steps))
    counted = _counted_axes(rank, axes, index)
    steps = _row_major(tuple(windows[axis].size for axis in counted), counted, rank)
    if index == COLUMN_MAJOR:
        backwards = tuple(window.size for window in reversed(spatial))
        steps = with_sizes(steps, reversed(axes), packed_strides(backwards))
    return tuple(map(Axis, windows, steps, [0] * rank))


def _every_window(shape: Shape, axes: tuple[int, ...], spatial: tuple[Window, ...]) -> list[Window]:
    given = dict(zip(axes, spatial, strict=True))
    return [given.get(axis, whole_axis(size)) for axis, size in enumerate(shape)]


def _row_major(sizes: Shape, axes: tuple[int, ...], rank: int) -> Shape:
    """The step of each axis when `axes`, of `sizes`, are counted and the others are not."""
    return with_sizes((0,) * rank, axes, packed_strides(sizes))
