"""Cut tiles, add them to a ring of sums, and finish its rows, by cuda_src/tiling.cu."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE, HostArray
from cuops.core.shapes import Shape, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.driver import DeviceArray, Kernel
from cuops.kernels.cuda.launch import C_TYPES, kernel
from cuops.tiling.plan import AddTiles, CutTiles, FinishTiles
from cuops.tiling.weights import TOTAL

_FILE = "tiling.cu"


def cut_tiles(plan: CutTiles, source: Layout, target: Layout) -> Program:
    outer, *patch, inner = target.shape
    lanes = ceil_div(patch[-1] * inner, sources.constant(_FILE, "TILE_ITEMS"))
    axes = [
        {"patch": p, "tiles": len(starts), "size": size, "first_tile": tile, "first_pad": pad}
        for p, size, starts, tile, pad in zip(
            patch, plan.sizes, plan.starts, _firsts(plan.starts), _firsts(plan.padding), strict=True
        )
    ]
    fill = np.frombuffer(plan.fill.ljust(16, b"\0"), np.uint64).tolist()
    shape = sources.record(
        _FILE, "Cutting", axis=axes, outer=outer, inner=inner, lanes=lanes, fill=fill
    )
    launch = _launcher(
        kernel(_FILE, "cut_tiles", STORAGE[target.dtype_name].itemsize),
        shape,
        np.concatenate(plan.starts).astype(np.int32),
        np.concatenate([*plan.padding, [0]]).astype(np.int32),
    )

    def run(x: DeviceArray, tiles: DeviceArray, first: int, corner: Shape) -> None:
        launch(x, tiles, x, len(tiles) * outer * patch[0] * patch[1] * lanes, first, corner)

    return Program(run)


def add_tiles(plan: AddTiles, source: Layout, target: Layout) -> Program:
    launch, groups = _blending("add_tiles", plan, source, target)

    def run(tiles: DeviceArray, ring: DeviceArray, first: int) -> None:
        threads = len(tiles) * groups * math.prod(tiles.shape[2:])
        launch(tiles, ring, tiles, threads, first, (), len(tiles))

    return Program(run)


def finish_tiles(plan: FinishTiles, source: Layout, target: Layout) -> Program:
    launch, groups = _blending("finish_tiles", plan, target, source)

    def run(ring: DeviceArray, slab: DeviceArray, row: int) -> None:
        corner = (*[0] * plan.lead, row)
        launch(ring, slab, slab[None], groups * math.prod(slab.shape[1:]), 0, corner)

    return Program(run)


def _blending(
    name: str, plan: AddTiles | FinishTiles, values: Layout, ring: Layout
) -> tuple[Callable[..., None], int]:
    """The launcher, and the number of groups of the outer axis, each of which has its threads."""
    blend, lines, (outer, *periods, inner) = plan.blend, plan.lines, ring.shape
    groups = ceil_div(outer, sources.constant(_FILE, "TILE_ITEMS"))
    starts, factors = [line.starts for line in lines], [line.factors.ravel() for line in lines]
    axes = [
        {"patch": line.patch, "tiles": len(line.starts), "period": period}
        | {"size": line.size, "first_tile": tile}
        for line, period, tile in zip(lines, periods, _firsts(starts), strict=True)
    ]
    shape = sources.record(
        _FILE,
        "Blending",
        axis=axes,
        groups=groups,
        inner=inner,
        outer=outer,
        plane=math.prod(periods) * inner,
        floor=blend.floor,
        gain=0 if blend.divides else 1 / TOTAL,
        has_table=blend.table is not None,
    )
    rows = [line.rows * line.patch + at for line, at in zip(lines, _firsts(factors), strict=True)]
    weights = np.concatenate(factors) if blend.table is None else blend.table.ravel()
    launch = _launcher(
        kernel(_FILE, name, C_TYPES[values.dtype_name], C_TYPES[blend.sums]),
        shape,
        np.concatenate(starts).astype(np.int32),
        np.concatenate(rows),
        weights.astype(STORAGE[blend.sums], copy=False),
    )
    return launch, groups


def _firsts(tables: Sequence[HostArray]) -> list[int]:
    """Where each of these starts once they are joined."""
    return list(itertools.accumulate(map(len, tables[:-1]), initial=0))


def _launcher(function: Kernel, shape: Any, *on_host: HostArray) -> Callable[..., None]:
    """The tables go up once. What differs between launches goes in the parameters."""
    tables, block = driver.Tables(on_host), sources.constant(_FILE, "TILE_THREADS")

    def launch(
        source: DeviceArray,
        target: DeviceArray,
        strided: DeviceArray,
        threads: int,
        first: int,
        corner: Shape,
        count: int = 0,
    ) -> None:
        if tables.is_pending:
            tables.wait()
        batch = sources.record(
            _FILE,
            "TileBatch",
            strides=[stride // strided.itemsize for stride in strided.strides],
            extent=strided.shape[2:5],
            threads=threads,
            first=first,
            count=count,
            corner=corner,
        )
        grid = (ceil_div(threads, block),)
        function(grid, (block,), (source, target, *tables.arrays, shape, batch))

    return launch
