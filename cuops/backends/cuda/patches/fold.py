"""Fold patches, in one launch."""

import math
from collections.abc import Sequence
from typing import Any

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.covers import sliding_axis
from cuops.backends.cuda.headroom import Headroom, scale_for
from cuops.backends.cuda.kernels import C_TYPES, access_bytes, kernel, launch, power_of_two
from cuops.backends.cuda.patches.weights import weight_axes, weight_tables
from cuops.backends.cuda.patches.words import in_words
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.blending import FEW_CHANNELS
from cuops.plans.elements import STORAGE
from cuops.plans.patches import Axis, FoldPatches, axes_of
from cuops.plans.windows import Sweep, most_terms, sweep, term_steps, whole_axis

_FILE = "fold_terms.cuh"
_SUM_BYTES = 32  # for each row that a thread holds in registers
_BLOCK_COLUMNS = 64  # a block is this wide, unless there are few columns or few rows


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    swept = sweep(target.shape, plan.axes, plan.windows)
    source_item, target_item = STORAGE[source.element].itemsize, STORAGE[target.element].itemsize
    most = min(source.alignment // source_item, target.alignment // target_item)
    if plan.only_moves(source.element, target.element):
        width, words = in_words(swept, most)
        function = kernel("fold.cu", "place_patches", width * source_item)
        return _launch(function, words, plan.mean, Headroom())
    sums = plan.sums(source.element, target.element)
    types = C_TYPES[source.element], C_TYPES[target.element], C_TYPES[sums]
    most = min(most, _SUM_BYTES // STORAGE[sums].itemsize)
    width, words = in_words(swept, most)
    slack = plan.slack(sums)
    room = Headroom.of(scale_for(_gain(plan), slack), slack, target.element)
    if plan.weights is None:
        return _launch(kernel("fold.cu", "fold_patches", *types, width), words, plan.mean, room)
    if swept.inner > FEW_CHANNELS:  # a word stays within a pixel, and so has one weight
        width = access_bytes(most, swept.inner)
        words = swept._replace(inner=swept.inner // width)
    separable = plan.weights.separable
    function = kernel("blend.cu", "blend_patches", *types, width, int(separable))
    tables = weight_tables(plan.weights, words.windows[-1].taps * width, sums)
    program = _launch(function, words, plan.mean, room, tables, weight_axes(words, separable))
    return Program(program.run, program.table_bytes + plan.weights.nbytes)


def _gain(plan: FoldPatches) -> float:
    """How many times the largest term a partial sum can be."""
    if plan.weights is None:
        return plan.terms
    peak = math.prod([float(abs(factor).max()) for factor in plan.weights.arrays()])
    return 1 if plan.mean else plan.terms * peak


def _launch(
    function: driver.Kernel,
    words: Sweep,
    mean: bool,
    room: Headroom,
    tables: Sequence[driver.DeviceArray] = (),
    *table_axes: list[Axis],
) -> Program:
    rows = words.outer * math.prod(window.size for window in words.windows[:-1])
    columns = words.windows[-1].size * words.inner
    per_thread = sources.constant(_FILE, "ROWS_PER_THREAD")
    block = _block(columns, ceil_div(rows, per_thread))
    column_blocks = ceil_div(columns, block[0])
    common = {"column_blocks": column_blocks, "rows": rows, "columns": columns, "mean": mean}
    shapes = [
        sources.record(_FILE, "FoldShape", **_axis_fields(axes), **common, headroom=room._asdict())
        for axes in (axes_of(words), *table_axes)
    ]
    grid = (column_blocks * ceil_div(rows, block[1] * per_thread),)
    return launch(function, grid, block, *tables, *shapes)


def _block(columns: int, row_groups: int) -> tuple[int, int]:
    """The block's width and height. It has a thread for each of its rows."""
    threads = sources.constant(_FILE, "FOLD_THREADS")
    width = max(
        power_of_two(min(columns, _BLOCK_COLUMNS)),
        threads // power_of_two(row_groups),
        sources.constant(_FILE, "ROWS_PER_THREAD"),
    )
    return width, threads // width


def _axis_fields(axes: list[Axis]) -> dict[str, Any]:
    images, *row_axes, column_axis, channels = axes
    records, term_step = [], [_term_step(column_axis)]
    for axis in reversed(row_axes):
        if axis.window == whole_axis(axis.window.size):
            # It may be too long for the fields of a window, which are not read.
            unused = axis.window._replace(grid=0)
            records.append(_axis_record(axis._replace(window=unused), 0))
        else:
            records.append(_axis_record(axis, len(term_step)))
            term_step.append(_term_step(axis))
    return {
        "row_axis": records,
        "row_axes": len(records),
        "column_axis": _axis_record(column_axis, 0),
        "channels": channels.window.size,
        "channel_step": channels.grid_step,
        "image_step": images.grid_step,
        "term_step": term_step,
    }


def _term_step(axis: Axis) -> int:
    taps_on, windows_back = term_steps(axis.window)
    step = taps_on * axis.tap_step - windows_back * axis.grid_step
    return step if most_terms(axis.window) > 1 else 0  # an unused one might not fit 64 bits


def _axis_record(axis: Axis, loop: int) -> dict[str, Any]:
    return {
        "window": sliding_axis(axis.window),
        "size": axis.window.size,
        "grid_step": axis.grid_step,
        "tap_step": axis.tap_step,
        "loop": loop,
    }
