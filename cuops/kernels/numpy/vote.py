"""The heaviest label. Each output's taps become a row, which is sorted unless it has one label."""

import functools
import math

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, HostArray
from cuops.core.shapes import with_sizes
from cuops.kernels.numpy import tiles
from cuops.kernels.numpy.take import taken
from cuops.kernels.numpy.tiles import Tile, all_of, replaced, shape_of, tiles_of
from cuops.kernels.numpy.validity import Masked, both_ends, infinity_key, keys_of
from cuops.resample.primitives import Band, band_of
from cuops.resample.reductions import TIED, Vote

_TAP_BYTES = 80  # of the temporaries of one tap


def vote(plan: Vote, *layouts: Layout) -> Program:
    target, validity = layouts[len(layouts) // 2], plan.validity
    dtype_name = target.dtype_name
    bands = {a: band_of(spans, "float64") for a, spans in zip(plan.axes, plan.spans, strict=True)}
    nearest = dict(zip(plan.axes, plan.nearest, strict=True)) if plan.nearest else None
    row_bytes = _TAP_BYTES * math.prod(band.taps for band in bands.values())
    rows_of = _rows if row_bytes <= tiles.TILE_BYTES else _tally

    def run(*arrays: HostArray) -> None:
        x, out = both_ends(arrays, dtype_name, dtype_name, validity)

        def fill(tile: Tile) -> None:
            (labels, weights), favoured = rows_of(x, tile, bands), None
            if nearest:
                tables = {axis: table[tile[axis]] for axis, table in nearest.items()}
                favoured = x.moved(lambda array: taken(array, tile, tables).ravel())
            winners = _winners(labels, weights, favoured, dtype_name)
            out.values[tile] = winners.reshape(shape_of(tile))
            if validity:
                out.part(tile).keep(weights.sum(axis=1).reshape(shape_of(tile)))

        work = tiles_of(all_of(target.shape), min(row_bytes, tiles.TILE_BYTES))
        tiles.for_each_tile(fill, work, x.values.nbytes)

    return Program(run, sum(b.weights.nbytes + 4 * b.starts.nbytes for b in bands.values()))


def _rows(x: Masked, tile: Tile, bands: dict[int, Band]) -> tuple[HostArray, HostArray]:
    """The labels and the weights, as ``[output, tap]``. An invalid tap has no weight."""
    shape, taps = shape_of(tile), [band.taps for band in bands.values()]
    tables = {}
    weights: HostArray = np.ones(())
    for index, (axis, band) in enumerate(bands.items()):
        tables[axis] = (band.starts[tile[axis], None] + np.arange(band.taps)).ravel()
        own = [axis, len(shape) + index], [shape[axis], band.taps]
        weights = weights * band.weights[tile[axis]].reshape(
            with_sizes((1,) * (len(shape) + len(taps)), *own)
        )
    # Taken by the tables, each spatial axis holds its outputs and then its taps.
    split = [(a, n) for a, size in enumerate(shape) for n in _with_taps(size, bands.get(a))]
    is_tap = [i > 0 and split[i - 1][0] == axis for i, (axis, _) in enumerate(split)]
    order, count = np.argsort(is_tap, kind="stable"), math.prod(shape)

    def as_rows(array: HostArray) -> HostArray:
        spread = taken(array, tile, tables).reshape([size for _, size in split])
        return spread.transpose(order).reshape(count, -1)

    rows = x.moved(as_rows)
    weights = np.broadcast_to(weights, (*shape, *taps)).reshape(count, -1)
    return rows.values, weights * rows.valid() if x.validity else weights


def _with_taps(size: int, band: Band | None) -> tuple[int, ...]:
    return (size, band.taps) if band else (size,)


def _tally(x: Masked, tile: Tile, bands: dict[int, Band]) -> tuple[HostArray, HostArray]:
    """`_rows` for one output with more taps than a tile holds, whose labels are merged in parts."""
    starts = {axis: int(band.starts[tile[axis].start]) for axis, band in bands.items()}
    x = x.part(replaced(tile, {a: slice(at, at + bands[a].taps) for a, at in starts.items()}))
    labels, weights, merged = [x.values.flat[:1]], [np.zeros(1)], 0
    for part in tiles_of(all_of(x.values.shape), _TAP_BYTES):
        some, factors = x.part(part), [b.weights[tile[a].start, part[a]] for a, b in bands.items()]
        given = functools.reduce(np.multiply.outer, factors).ravel() * some.valid().ravel()
        labels.append(some.values.ravel()[given > 0])
        weights.append(given[given > 0])
        if sum(map(len, labels)) > 2 * merged:
            every, heavy = np.concatenate(labels), np.concatenate(weights)
            if heavy.any():  # the first entry stood in for an output with no valid tap
                every, heavy = every[heavy > 0], heavy[heavy > 0]
            firsts, _, sums = _runs(_label_keys(every, x.dtype_name)[None], heavy[None])
            labels, weights, merged = [every[firsts]], [sums], len(sums)
    return np.concatenate(labels)[None], np.concatenate(weights)[None]


def _label_keys(labels: HostArray, dtype_name: str) -> HostArray:
    keys = keys_of(labels, dtype_name)
    if dtype_name in FLOATS:
        infinity, zero = infinity_key(dtype_name, labels), 1 << 8 * keys.itemsize - 1
        keys[(keys > infinity) | (keys < ~infinity)] = infinity + 1
        keys[keys == zero - 1] = zero
    return keys


def _runs(keys: HostArray, weights: HostArray) -> tuple[HostArray, HostArray, HostArray]:
    """For each row's labels from the lowest: the flat index of its first tap, its row, its sum."""
    count, taps = keys.shape
    order = np.argsort(keys, axis=1, kind="stable")
    order = (order + np.arange(0, count * taps, taps)[:, None]).ravel()
    ascending, begins = keys.ravel()[order], np.empty(len(order), bool)
    begins[1:] = ascending[1:] != ascending[:-1]
    begins[::taps] = True
    (starts,) = begins.nonzero()
    return order[starts], starts // taps, np.add.reduceat(weights.ravel()[order], starts)


def _winners(
    labels: HostArray, weights: HostArray, favoured: Masked | None, dtype_name: str
) -> HostArray:
    # A tap without a vote takes the first voter's label, so that its own bits go nowhere.
    votes = weights > 0
    winners: HostArray = labels[np.arange(len(labels)), votes.argmax(axis=1)]
    labels = np.where(votes, labels, winners[:, None])
    keys = _label_keys(labels, dtype_name)
    (mixed,) = (keys != keys[:, :1]).any(axis=1).nonzero()
    if not len(mixed):
        return winners
    labels, keys = labels[mixed], keys[mixed]
    firsts, rows, sums = _runs(keys, weights[mixed])
    heaviest = np.maximum.reduceat(sums, _where_new(rows))
    tied = sums >= TIED * heaviest[rows]
    firsts, rows = firsts[tied], rows[tied]
    chosen = firsts[_where_new(rows)]
    if favoured:
        wanted = _label_keys(favoured.values[mixed], dtype_name)
        agrees = (keys.ravel()[firsts] == wanted[rows]) & favoured.valid()[mixed][rows]
        chosen[rows[agrees]] = firsts[agrees]
    winners[mixed] = labels.ravel()[chosen]
    return winners


def _where_new(rows: HostArray) -> HostArray:
    return np.flatnonzero(np.diff(rows, prepend=-1))
