"""Resizes that only move elements: ``out[i] = x[table[i]]`` along each axis."""

from collections.abc import Callable, Mapping

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray
from cuops.core.plans import Repeat, Take
from cuops.kernels.numpy import tiles
from cuops.kernels.numpy.tiles import Tile, all_of, replaced, tiles_of


def take(plan: Take, source: Layout, target: Layout) -> Program:
    if 0 in source.shape:
        return Program(lambda x, out: out.fill(0))
    tables = dict(zip(plan.axes, plan.tables, strict=True))
    run = _by_tables(lambda tile: {axis: table[tile[axis]] for axis, table in tables.items()})
    return Program(run, sum(table.nbytes for table in plan.tables))


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    def tables_of(tile: Tile) -> dict[int, HostArray]:
        factors = zip(plan.axes, plan.factors, strict=True)
        return {a: np.arange(tile[a].start, tile[a].stop) // factor for a, factor in factors}

    return Program(_by_tables(tables_of))


def _by_tables(tables_of: Callable[[Tile], dict[int, HostArray]]) -> Callable[..., None]:
    def run(x: HostArray, out: HostArray) -> None:
        def fill(tile: Tile) -> None:
            tables = tables_of(tile)
            # An entry of -1 reads along with the others, and is then cleared.
            inputs = {a: np.where(t < 0, max(t.max(), 0), t) for a, t in tables.items()}
            out[tile] = taken(x, tile, inputs)
            for axis, table in tables.items():
                out[tile].swapaxes(0, axis)[table < 0] = 0

        work = tiles_of(all_of(out.shape), 2 * out.itemsize + tiles.table_bytes(out.shape))
        tiles.for_each_tile(fill, work, x.nbytes)

    return run


def taken(x: HostArray, tile: Tile, tables: Mapping[int, HostArray]) -> HostArray:
    """``x[tile]``, but by a table of inputs along some axes. It may be a view of `x`."""
    reach = {axis: slice(int(t.min()), int(t.max()) + 1) for axis, t in tables.items()}
    x = x[replaced(tile, reach)]
    for axis in tiles.pass_order({axis: len(t) / x.shape[axis] for axis, t in tables.items()}):
        inputs = tables[axis] - reach[axis].start
        if len(inputs) == x.shape[axis] and (inputs[1:] > inputs[:-1]).all():
            continue  # every input, in order
        if x.flags.c_contiguous and x.flags.aligned:
            x = x.take(inputs, axis)
        else:  # `take` would first copy all of `x`
            x = x.swapaxes(0, axis)[inputs].swapaxes(0, axis)
    return x
