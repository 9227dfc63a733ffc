"""The four-corner blend of integers."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Slices, box_slices
from cuops.backends.numpy.nearest.take import take_axis
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.corners import Corners, Formula, TapPairs

_PIECE_ELEMENTS = 1 << 17


class _Rows(NamedTuple):
    """The input rows above and below a piece, flat from the width on, with taps that fit them."""

    top: HostArray
    bottom: HostArray
    top_weight: HostArray
    bottom_weight: HostArray
    columns: TapPairs


def blend_corners(plan: Corners, source: Layout, target: Layout) -> Program:
    x_axis = plan.axes[1]
    shrink = max(source.shape[x_axis] // target.shape[x_axis], 1)
    tasks = box_slices(target.shape, _PIECE_ELEMENTS // shrink)
    blend = _BLENDS[plan.formula]

    def run(x: HostArray, out: HostArray) -> None:
        def work(piece: Slices) -> None:
            out[piece] = blend(plan, _rows(plan, x, piece)).reshape(out[piece].shape)

        for_each(work, tasks, input_bytes=x.nbytes, thread_bytes=16 * _PIECE_ELEMENTS)

    return Program(run, 16 * (len(plan.rows.low) + len(plan.columns.low)) + 256 * len(tasks))


def _rows(plan: Corners, x: HostArray, piece: Slices) -> _Rows:
    y_axis, x_axis = plan.axes
    rows = TapPairs(*[field[piece[y_axis]] for field in plan.rows])
    columns = TapPairs(*[field[piece[x_axis]] for field in plan.columns])
    first = columns.low.min()
    reach = list(piece)
    reach[y_axis], reach[x_axis] = slice(None), slice(first, columns.high.max() + 1)
    x = x[tuple(reach)]
    top, bottom = take_axis(x, rows.low, y_axis), take_axis(x, rows.high, y_axis)

    # NumPy is slow along an axis of 3 channels, so each channel gets taps of its own.
    channels = np.arange(math.prod(x.shape[x_axis + 1 :]))
    low, high = (
        np.add.outer((inputs - first) * np.intp(len(channels)), channels).reshape(-1)
        for inputs in columns[:2]
    )
    flat, down = (*top.shape[:x_axis], -1), (-1, *[1] * (x_axis - y_axis))
    return _Rows(
        top.reshape(flat),
        bottom.reshape(flat),
        rows.low_weight.reshape(down),
        rows.high_weight.reshape(down),
        TapPairs(low, high, *[weight.repeat(len(channels)) for weight in columns[2:]]),
    )


def _float_sum(plan: Corners, rows: _Rows) -> HostArray:
    pixel_first = plan.formula == "pixel_first"

    def term(row: HostArray, y: HostArray, inputs: HostArray, x: HostArray) -> HostArray:
        values = take_axis(row, inputs, row.ndim - 1).astype(np.float32)
        for weight in (y, x) if pixel_first else (y * x,):
            values *= weight
        return values

    top, bottom = (rows.top, rows.top_weight), (rows.bottom, rows.bottom_weight)
    left = rows.columns.low, rows.columns.low_weight
    right = rows.columns.high, rows.columns.high_weight
    total = term(*top, *left)
    total += term(*bottom, *left) if pixel_first else term(*top, *right)
    total += term(*top, *right) if pixel_first else term(*bottom, *left)
    total += term(*bottom, *right)
    total += 0.5
    return total  # storing it truncates


def _exact_sum(plan: Corners, rows: _Rows) -> HostArray:
    sums = np.int32 if rows.top.itemsize == 1 and plan.formula != "wide_half_up" else np.int64
    between = np.multiply(rows.top, rows.top_weight, dtype=sums)
    between += np.multiply(rows.bottom, rows.bottom_weight, dtype=sums)
    total = _along_row(between, rows.columns)
    if plan.formula == "exact_half_away":
        total -= total < 0
    total += 1 << (2 * plan.weight_bits - 1)
    total >>= 2 * plan.weight_bits
    return total


def _truncated_sum(plan: Corners, rows: _Rows) -> HostArray:
    def term(row: HostArray, weight: HostArray) -> HostArray:
        values = _along_row(row, rows.columns)
        values >>= 4
        values *= weight
        values >>= 16
        return values

    total = term(rows.top, rows.top_weight)
    total += term(rows.bottom, rows.bottom_weight)
    total += 2
    total >>= 2
    return total


def _along_row(row: HostArray, columns: TapPairs) -> HostArray:
    total: HostArray = take_axis(row, columns.low, row.ndim - 1) * columns.low_weight
    total += take_axis(row, columns.high, row.ndim - 1) * columns.high_weight
    return total


_BLENDS: dict[Formula, Callable[[Corners, _Rows], HostArray]] = {
    "pixel_first": _float_sum,
    "weights_first": _float_sum,
    "exact_half_up": _exact_sum,
    "exact_half_away": _exact_sum,
    "wide_half_up": _exact_sum,
    "truncated_rows": _truncated_sum,
}
