"""Launch the one-axis gather."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.gather.stage import Stage
from cuops.backends.cuda.kernels import fills_device, holds_fours, kernel, launch
from cuops.backends.protocol import Program
from cuops.plans.base import AXIS_LIMIT, Shape, ceil_div

_FILE = "gather_axis.cu"
_LONG_SPAN = 64


def gather_axis(stage: Stage) -> Program:
    ((axis, band),), source, target = stage.bands.items(), stage.source, stage.target
    outer, inner = math.prod(source.shape[:axis]), math.prod(source.shape[axis + 1 :])
    threads, warp = sources.constant(_FILE, "AXIS_THREADS"), sources.constant(_FILE, "WARP")
    few_threads = not fills_device(outer * band.output_size * inner // warp)
    if band.taps > _LONG_SPAN and (inner < warp or few_threads) and not stage.ordered:
        pack, per_block, weights = 1, threads // warp, band.weights
        function = kernel(_FILE, "gather_long_spans", *stage.c_types)
    else:
        pack = 4 if holds_fours(source, inner) and holds_fours(target, inner) else 1
        per_block, weights = threads, band.weights.T
        function = kernel(_FILE, "gather_axis", *stage.c_types, pack, int(stage.ordered))
    biases = None if band.biases is None else driver.upload(band.biases)
    tables = driver.upload(band.starts), driver.upload(np.ascontiguousarray(weights)), biases
    launches = []
    for (image, output, first_pack), box in _boxes((outer, band.output_size, inner // pack)):
        shape = sources.record(
            _FILE,
            "AxisShape",
            source_origin=image * band.input_size * inner + first_pack * pack,
            target_origin=image * band.output_size * inner + first_pack * pack,
            source_stride=band.input_size * inner,
            target_stride=band.output_size * inner,
            inner=inner,
            box_inner=box[2],
            box_outputs=box[1],
            box_size=math.prod(box),
            first_output=output,
            output_size=band.output_size,
            taps=band.taps,
            rounding=stage.rounding.fields(),
        )
        grid = (ceil_div(math.prod(box), per_block),)
        launches.append(launch(function, grid, (threads,), *tables, shape))

    def run(x: DeviceArray, out: DeviceArray) -> None:
        for one in launches:
            one.run(x, out)

    return Program(run, launches[0].table_bytes)


def _boxes(shape: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The corners and sizes of boxes that cover `shape`, each of fewer than 2**31 elements."""
    extents: list[int] = []
    for size in reversed(shape):
        extents.insert(0, min(size, (AXIS_LIMIT - 1) // math.prod(extents)))
    for corner in itertools.product(*map(range, [0] * len(shape), shape, extents)):
        yield corner, tuple(min(e, n - c) for e, n, c in zip(extents, shape, corner, strict=True))
