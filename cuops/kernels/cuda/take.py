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


def take(plan: Take, source: Layout, target: Layout) -> Program:
    if repeated := plan.as_repeat(source.shape):
        return repeat(repeated, source, target)
    if len(plan.axes) > most_axes():
        return in_two_steps(take, Take, plan.axes, plan.tables, source, target)
    moved, start = {}, 0
    for axis, table in zip(plan.axes, plan.tables, strict=True):
        moved[axis] = Axis(source.shape[axis], len(table), table=start)
        start += len(table)
    tables = np.concatenate(plan.tables, dtype=np.int32)
    return launch_moves("take", moved, source, target, tables)


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    if len(plan.axes) > most_axes():
        return in_two_steps(repeat, Repeat, plan.axes, plan.factors, source, target)
    moved = {
        axis: Axis(source.shape[axis], target.shape[axis], factor)
        for axis, factor in zip(plan.axes, plan.factors, strict=True)
        if factor > 1
    }
    return launch_moves("repeat", moved, source, target)


_FILE = "take.cu"
_MOST_COPIES = 8  # of a row by one thread; more would leave too few threads
_LONG_PIXEL_BYTES = 512  # a pixel that fills a warp's stores can be a row by itself


class Axis(NamedTuple):
    source_size: int
    size: int
    factor: int = 1
    table: int = -1  # where its entries begin among the joined tables


def most_axes() -> int:
    return sources.constant(_FILE, "TAKE_ROW_AXES") // 2  # other axes may lie between them


def in_two_steps(
    primitive: Callable[..., Program],
    plan: Any,
    axes: Shape,
    maps: tuple[Any, ...],
    source: Layout,
    target: Layout,
) -> Program:
    """Run the axes that shrink most first, which keeps the array in between small."""
    order = sorted(axes, key=lambda axis: target.shape[axis] / max(source.shape[axis], 1))
    early, late = (tuple(sorted(part)) for part in (order[: -most_axes()], order[-most_axes() :]))
    shape = with_sizes(source.shape, early, [target.shape[axis] for axis in early])
    middle = temporary_layout(shape, source.dtype_name)

    def step(part: Shape, *layouts: Layout) -> Program:
        return primitive(plan(part, tuple(maps[axes.index(axis)] for axis in part)), *layouts)

    second = step(late, middle, target)
    if not math.prod(shape):  # the second step reads nothing
        return second
    return in_turn(empty, (step(early, source, middle), second), (middle,))


def launch_moves(
    name: str, moved: dict[int, Axis], source: Layout, target: Layout, *tables: NDArray[np.int32]
) -> Program:
    axes, pixel_bytes = _merged(moved, source)
    word_bytes = access_bytes(pixel_bytes, source.alignment, target.alignment)
    pixel, window = pixel_bytes // word_bytes, WIDEST_ACCESS // word_bytes
    column_axis = axes.pop(0) if axes and pixel_bytes < _LONG_PIXEL_BYTES else Axis(1, 1)
    columns = column_axis.size * pixel

    copies = 1
    if axes and columns % window == 0:
        source_size, size, factor, table = axes[0]
        copies = max(n for n in range(1, _MOST_COPIES + 1) if factor % n == 0)
        axes[0] = Axis(source_size, size // copies, factor // copies, table)

    strides = [column_axis.source_size * pixel]
    for axis in axes:
        strides.append(strides[-1] * axis.source_size)
    grid, block, rows, index = row_launch(
        math.prod(axis.size for axis in axes),
        columns,
        pitch=columns * copies,
        window=window,
        alignment=target.alignment // word_bytes,
        source_columns=strides[0],
    )
    shape = sources.record(
        _FILE,
        "TakeShape",
        rows=rows,
        row_axis=list(map(_axis_struct, axes, strides)),
        column_axis=_axis_struct(column_axis, pixel),
        pixel=pixel,
        row_axes=len(axes),
        copies=copies,
    )
    return launch(kernel(_FILE, name, word_bytes, index), grid, block, shape, *tables)


def _merged(moved: dict[int, Axis], source: Layout) -> tuple[list[Axis], int]:
    """The axes, fastest first, with each run of unmoved ones as one; and the bytes behind them."""
    ascending = sorted(moved)
    axes, end = [], 0
    for axis in ascending:
        between = math.prod(source.shape[end:axis])
        axes += [Axis(between, between)] * (between > 1) + [moved[axis]]
        end = axis + 1
    return axes[::-1], math.prod(source.shape[end:]) * STORAGE[source.dtype_name].itemsize


def _axis_struct(axis: Axis, source_stride: int) -> dict[str, Any]:
    return {
        "size": axis.size,
        "factor": axis.factor,
        "table": axis.table,
        "source_stride": source_stride,
    }
