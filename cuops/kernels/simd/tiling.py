"""Cut tiles, add them to a ring of sums, and finish its rows, by simd_src/tiling.cpp."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE, HostArray
from cuops.core.shapes import Shape
from cuops.kernels.simd import launch
from cuops.tiling.plan import AddTiles, CutTiles, FinishTiles
from cuops.tiling.weights import TOTAL


def cut_tiles(plan: CutTiles, source: Layout, target: Layout) -> Program:
    item = STORAGE[target.dtype_name].itemsize
    axes = zip(plan.sizes, plan.starts, plan.padding, strict=True)
    fill = np.frombuffer(plan.fill.ljust(item, b"\0"), np.uint8)
    fields = launch.job(*[field for axis in axes for field in axis], fill)

    def run(x: HostArray, tiles: HostArray, first: int, corner: Shape) -> None:
        place = np.array([first, *corner], np.int64)
        launch.launch("cut_tiles", fields, (place, x, tiles), 2 * tiles.nbytes)

    return Program(run, len(fields))


def add_tiles(plan: AddTiles, source: Layout, target: Layout) -> Program | None:
    return _blending("add_tiles", plan, source.dtype_name)


def finish_tiles(plan: FinishTiles, source: Layout, target: Layout) -> Program | None:
    return _blending("finish_tiles", plan, target.dtype_name)


def _blending(kernel: str, plan: AddTiles | FinishTiles, dtype_name: str) -> Program | None:
    if dtype_name not in launch.DTYPES:
        return None
    blend, sums = plan.blend, STORAGE[plan.blend.sums]
    lines = [(*line[:-1], line.factors.astype(sums)) for line in plan.lines]
    fields = launch.job(
        launch.DTYPES[blend.sums],
        *[field for line in lines for field in line],
        launch.DTYPES[dtype_name],
        plan.lead,
        float(blend.floor),
        0.0 if blend.divides else 1 / TOTAL,
        np.empty(0) if blend.table is None else blend.table,
    )

    def run(source: HostArray, target: HostArray, at: int) -> None:
        moved = source if kernel == "add_tiles" else target
        work = moved.size * (moved.itemsize + sums.itemsize)
        if moved is target and np.may_share_memory(source, target):  # no kernel's arrays overlap
            arrays = [np.array([at, target.shape[1 + plan.lead]], np.int64), source]
        else:
            arrays = [np.array([at, 0], np.int64), source, target]
        launch.launch(kernel, fields, arrays, work)

    return Program(run, len(fields))
