"""The four-corner blend of integers, by the formulas in `cuops.resample.primitives`."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray
from cuops.kernels.numpy.take import taken
from cuops.kernels.numpy.tiles import Tile, all_of, for_each_tile, shape_of, table_bytes, tiles_of
from cuops.resample.primitives import Corners, TapPairs


def blend_corners(plan: Corners, source: Layout, target: Layout) -> Program:
    def run(x: HostArray, out: HostArray) -> None:
        def fill(tile: Tile) -> None:
            out[tile] = _blended(plan, x, tile)  # storing a float truncates it

        for_each_tile(fill, tiles_of(all_of(out.shape), 20 + table_bytes(out.shape)), x.nbytes)

    return Program(run, 16 * (len(plan.rows.low) + len(plan.columns.low)))


def _blended(plan: Corners, x: HostArray, tile: Tile) -> HostArray:
    down, across = plan.axes
    rows = TapPairs(*[field[tile[down]] for field in plan.rows])
    columns = TapPairs(*[field[tile[across]] for field in plan.columns])
    a, b, c, d = (taken(x, tile, {down: i, across: j}) for i in rows[:2] for j in columns[:2])
    y0, y1 = (weights.reshape(-1, *[1] * (x.ndim - 1 - down)) for weights in rows[2:])
    # Each channel gets a weight of its own, so that NumPy loops along a whole row.
    row = shape_of(tile)[across:]
    x0, x1 = (w.repeat(np.prod(row[1:], dtype=int)).reshape(row) for w in columns[2:])

    if plan.formula == "pixel_first":
        total = a * y0 * x0 + c * y1 * x0 + b * y0 * x1 + d * y1 * x1 + 0.5
    elif plan.formula == "weights_first":
        total = a * (y0 * x0) + b * (y0 * x1) + c * (y1 * x0) + d * (y1 * x1) + 0.5
    elif plan.formula == "truncated_rows":
        top, bottom = (a * x0 + b * x1) >> 4, (c * x0 + d * x1) >> 4
        total = ((top * y0 >> 16) + (bottom * y1 >> 16) + 2) >> 2
    else:
        if x.itemsize > 1 or plan.formula == "wide_half_up":
            x0, x1 = x0.astype(np.int64), x1.astype(np.int64)
        total = (a * x0 + b * x1) * y0 + (c * x0 + d * x1) * y1
        if plan.formula == "exact_half_away":
            total -= total < 0
        total = (total + (1 << 2 * plan.weight_bits - 1)) >> 2 * plan.weight_bits
    return np.asarray(total)
