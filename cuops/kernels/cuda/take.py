"""Nearest neighbours, by tables or by integer factors."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.core.plans import Repeat, Take, in_turn, temporary_layout
from cuops.core.shapes import Shape, with_sizes
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.launch import WIDEST_ACCESS, access_bytes, kernel, launch, row_launch
from cuops.kernels.cuda.views import Run, axis_runs, merged


def take(plan: Take, source: Layout, target: Layout) -> Program | None:
    if repeated := plan.as_repeat(source.shape):
        return repeat(repeated, source, target)
    if len(plan.axes) > most_axes():
        return in_two_steps(take, Take, plan.axes, plan.tables, source, target)
    moved, start = {}, 0
    for axis, table in zip(plan.axes, plan.tables, strict=True):
        moved[axis] = Axis(len(table), table=start)
        start += len(table)
    tables = np.concatenate(plan.tables, dtype=np.int32)
    return launch_moves("take", moved, source, target, tables)


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program | None:
    if len(plan.axes) > most_axes():
        return in_two_steps(repeat, Repeat, plan.axes, plan.factors, source, target)
    moved = {
        axis: Axis(target.shape[axis], factor)
        for axis, factor in zip(plan.axes, plan.factors, strict=True)
        if factor > 1
    }
    return launch_moves("repeat", moved, source, target)


_FILE = "take.cu"
_MOST_COPIES = 8  # of a row by one thread; more would leave too few threads
_LONG_PIXEL_BYTES = 512  # a pixel that fills a warp's stores can be a row by itself
_ONE_INPUT = Run()


class Axis(NamedTuple):
    size: int
    factor: int = 1
    table: int = -1  # where its entries begin among the joined tables
    source: Run = _ONE_INPUT


def most_axes() -> int:
    return sources.constant(_FILE, "TAKE_ROW_AXES") // 2  # other axes may lie between them


def in_two_steps(
    primitive: Callable[..., Any],
    plan: Any,
    axes: Shape,
    maps: tuple[Any, ...],
    source: Layout,
    target: Layout,
) -> Program | None:
    """Run the axes that shrink most first, which keeps the array in between small."""
    if source.strides:
        return None
    order = sorted(axes, key=lambda axis: target.shape[axis] / max(source.shape[axis], 1))
    early, late = (tuple(sorted(part)) for part in (order[: -most_axes()], order[-most_axes() :]))
    shape = with_sizes(source.shape, early, [target.shape[axis] for axis in early])
    middle = temporary_layout(shape, source.dtype_name)

    def step(part: Shape, *layouts: Layout) -> Any:
        return primitive(plan(part, tuple(maps[axes.index(axis)] for axis in part)), *layouts)

    second: Program = step(late, middle, target)
    if not math.prod(shape):  # the second step reads nothing
        return second
    return in_turn(empty, (step(early, source, middle), second), (middle,))


def launch_moves(
    name: str, moved: dict[int, Axis], source: Layout, target: Layout, *tables: NDArray[np.int32]
) -> Program | None:
    item = STORAGE[source.dtype_name].itemsize
    pixel, *axes = _merged(moved, source)
    word_bytes = item
    if pixel.source.stride == 1 or pixel.size == 1:
        strides = [axis.source.stride * item for axis in axes]
        word_bytes = access_bytes(pixel.size * item, source.alignment, target.alignment, *strides)
    # From here on, lengths and strides count words.
    words = Run(pixel.size * item // word_bytes, pixel.source.stride)
    axes = [
        a._replace(source=Run(a.source.size, a.source.stride * item // word_bytes)) for a in axes
    ]
    column_axis = axes.pop(0) if axes and pixel.size * item < _LONG_PIXEL_BYTES else Axis(1)
    if len(axes) > sources.constant(_FILE, "TAKE_ROW_AXES"):
        return None
    columns, window = column_axis.size * words.size, WIDEST_ACCESS // word_bytes

    copies = 1
    if axes and columns % window == 0:
        size, factor = axes[0][:2]
        copies = max(n for n in range(1, _MOST_COPIES + 1) if factor % n == 0)
        axes[0] = axes[0]._replace(size=size // copies, factor=factor // copies)

    grid, block, rows, index = row_launch(
        math.prod(axis.size for axis in axes),
        columns,
        pitch=columns * copies,
        window=window,
        alignment=target.alignment // word_bytes,
        source_columns=abs(column_axis.source.reach) + abs(words.reach) + 1,
    )
    shape = sources.record(
        _FILE,
        "TakeShape",
        rows=rows,
        row_axis=list(map(_axis_struct, axes)),
        column_axis=_axis_struct(column_axis),
        pixel=words.size,
        word_stride=words.stride,
        first_row=_reach_back([axis.source for axis in axes]),
        first_column=_reach_back([column_axis.source, words]),
        row_axes=len(axes),
        copies=copies,
    )
    return launch(kernel(_FILE, name, word_bytes, index), grid, block, shape, *tables)


def _merged(moved: dict[int, Axis], source: Layout) -> list[Axis]:
    """The axes, fastest first, with unmoved ones merged. The first is unmoved, and is the pixel."""
    runs, axes, end = axis_runs(source), [], 0
    for axis in sorted(moved):
        axes += [Axis(run.size, source=run) for run in merged(runs[end:axis])]
        axes.append(moved[axis]._replace(source=runs[axis]))
        end = axis + 1
    axes += [Axis(run.size, source=run) for run in merged(runs[end:]) or [Run(1, 1)]]
    return axes[::-1]


def _reach_back(runs: list[Run]) -> int:
    return -sum(min(run.reach, 0) for run in runs if run.size)


def _axis_struct(axis: Axis) -> dict[str, Any]:
    return {
        "size": axis.size,
        "factor": axis.factor,
        "table": axis.table,
        "source_stride": axis.source.stride,
    }
