"""Weighted sums along one axis after another:

    out[i] = sum over t of weights[i, t] * x[starts[i] + t]

A tile of the result goes through all the passes, so the arrays between them stay small.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE, HostArray, mend_overflows, narrow, widen
from cuops.core.shapes import Shape, ceil_div, with_sizes
from cuops.kernels.numpy import tiles
from cuops.kernels.numpy.tiles import Tile, all_of, replaced, tiles_of
from cuops.resample.primitives import Arithmetic, Band, Gather, scaled_bands


def gather(plan: Gather, source: Layout, target: Layout) -> Program:
    # The program must not hold `plan`, whose float64 weights no cache counts.
    sums, arithmetic = plan.sums(source.dtype_name, target.dtype_name), plan.arithmetic
    bands, stored = plan.bands(sums), arithmetic.stored_passes
    if not stored:
        growths = {axis: band.output_size / band.input_size for axis, band in bands.items()}
        bands = {axis: bands[axis] for axis in tiles.pass_order(growths)}
    *earlier, last = bands
    between = target.dtype_name if stored else sums
    extents = tile_extents(bands, target.shape, STORAGE[between].itemsize)
    slack = plan.slack(sums) if plan.needs_headroom(source.dtype_name) else None

    def add(parts: dict[int, Band], x: HostArray, out: HostArray, result: str) -> HostArray:
        dtype_name = source.dtype_name
        for axis in earlier:
            shape = with_sizes(x.shape, [axis], [parts[axis].output_size])
            middle = np.empty(shape, STORAGE[between])
            add_along(parts[axis], axis, arithmetic, x, dtype_name, middle, between)
            x, dtype_name = middle, between
        add_along(parts[last], last, arithmetic, x, dtype_name, out, result)
        return out

    def fill(tile: Tile, x: HostArray, out: HostArray) -> None:
        reach = {axis: reach_of(band.starts[tile[axis]], band.taps) for axis, band in bands.items()}
        parts = {a: bands[a].part(tile[a], some.start, some.stop) for a, some in reach.items()}
        x, out = x[replaced(tile, reach)], out[tile]
        if slack is None:
            add(parts, x, out, target.dtype_name)
            return

        def add_scaled(scale: float) -> HostArray:
            scaled = scaled_bands(parts, dict.fromkeys(parts, 1.0) | {next(iter(parts)): scale})
            return add(scaled, x, np.empty(out.shape, sums), sums)

        total = add(parts, x, out if target.dtype_name == sums else np.empty(out.shape, sums), sums)
        mend_overflows(total, target.dtype_name, slack, add_scaled)
        if total is not out:
            narrow(total, out, target.dtype_name, ties_away=arithmetic.ties_away)

    def run(x: HostArray, out: HostArray) -> None:
        work = tiles.cut(all_of(out.shape), extents)
        tiles.for_each_tile(lambda tile: fill(tile, x, out), work, x.nbytes)

    return Program(run, sum(b.weights.nbytes + 3 * b.starts.nbytes for b in bands.values()))


def reach_of(starts: HostArray, taps: int) -> slice:
    return slice(int(starts.min()), int(starts.max()) + taps)


def tile_extents(bands: dict[int, Band], shape: Shape, itemsize: int) -> Shape:
    """The shape of a tile: halved, outer axes first, until the results of its passes fit."""

    def held_bytes(extents: Shape) -> int:
        sizes = [math.prod(extents)]
        for axis in list(bands)[:0:-1]:
            low, high = bands[axis].windows(extents[axis])
            sizes.append(sizes[-1] // extents[axis] * int((high - low).max()))
        return sum(sizes) * itemsize

    held = held_bytes(shape)
    for axis in range(len(shape)):
        while held > tiles.TILE_BYTES:
            halved = with_sizes(shape, [axis], [ceil_div(shape[axis], 2)])
            # Neighbours overlap by a span, so a cut that saves little only repeats work.
            if (less := held_bytes(halved)) > 0.75 * held:
                break
            shape, held = halved, less
    return shape


def add_along(
    band: Band,
    axis: int,
    arithmetic: Arithmetic,
    x: HostArray,
    dtype_name: str,
    out: HostArray,
    result: str,
) -> None:
    """One axis, from `x` of `dtype_name` to `out` of `result`."""
    before, after = range(axis), range(axis + 1, x.ndim)
    # The axis comes first, and the others become lines that NumPy can loop along.
    is_short = math.prod(x.shape[axis + 1 :]) <= tiles.SHORT_LOOP
    others = (*after, *before) if is_short else (*before, *after)
    order, back = (axis, *others), np.argsort((axis, *others)).tolist()
    x, sums, itemsize = x.transpose(order), band.weights.dtype.name, band.weights.itemsize
    output_bytes = (band.taps + 1) * itemsize + tiles.table_bytes([band.output_size])
    tap_runs = tiles_of(
        all_of((band.taps,)), 2 * itemsize
    )  # one, but for a span longer than a tile
    for tile in tiles_of(all_of(out.shape), output_bytes):
        lines, starts, total = x[:, *[tile[a] for a in others]], band.starts[tile[axis]], None
        for (taps,) in tap_runs:
            weights = band.weights[tile[axis], taps]
            inputs = _inputs(lines[taps.start :], dtype_name, starts, weights.shape[1], sums)
            total = _added(inputs, weights, total, arithmetic.ordered)
            del inputs  # before the next are made
        assert total is not None
        if band.biases is not None:
            total += band.biases[tile[axis], None]
        total = total.reshape(-1, *lines.shape[1:]).transpose(back)
        narrow(total, out[tile], result, ties_away=arithmetic.ties_away)


def _inputs(x: HostArray, dtype_name: str, starts: HostArray, taps: int, sums: str) -> HostArray:
    """A copy of each span along the first axis of `x`, as ``[output, tap, line]`` of `sums`."""
    reach = reach_of(starts, taps)
    x = x[reach]
    if len(x) <= len(starts) * taps:  # spans share inputs, which are then converted only once
        x, dtype_name = widen(x, dtype_name, sums), sums
    spans = as_strided(x, (len(x) - taps + 1, taps, *x.shape[1:]), (x.strides[0], *x.strides))
    return widen(spans[starts - reach.start], dtype_name, sums).reshape(len(starts), taps, -1)


def _added(
    inputs: HostArray, weights: HostArray, sums: HostArray | None, ordered: bool
) -> HostArray:
    """Earlier taps' `sums` plus these products, as ``[output, line]``. Overwrites `inputs`."""
    inputs[weights == 0] = 0  # or a NaN would pass through a zero weight
    if not ordered:
        # Not `matmul`: BLAS starts threads of its own, and their number would change the bits.
        total: HostArray = np.einsum("otl,ot->ol", inputs, weights)
        return total if sums is None else sums + total
    inputs *= weights[..., None]
    inputs[:, 0] += 0 if sums is None else sums
    # `sum` adds in order, except along the axis that is fastest in memory.
    total = inputs.sum(axis=1) if inputs.shape[2] > 1 else inputs.cumsum(axis=1)[:, -1]
    return total
