"""Narrow maps of floats under short spans, rows first, by cuda_src/resize_maps.cu."""

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Program
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import Images, follows_source
from cuops.kernels.cuda.launch import fills_device, kernel, launch
from cuops.resample.primitives import Band

_FILE = "resize_maps.cu"
_FLOATS = ("float16", "bfloat16", "float32")
_MOST_TAPS = 8
_WIDEST = 255  # a longer row fills a tile of the shrinking kernel
_SHARED_FLOATS = (8192, 4096, 2048)  # more spread a thread's set-up; fewer fill the device


@follows_source
def shrink_maps(images: Images) -> Program | None:
    rows, columns, stage = images.rows, images.columns, images.stage
    width, taps = columns.input_size, ceil_div(max(rows.taps, columns.taps), 2) * 2
    all_rows = images.batch * rows.output_size
    if stage.source.dtype_name not in _FLOATS or rows.weights.dtype != np.float32:
        return None
    if images.channels > 1 or taps > _MOST_TAPS or max(width, columns.output_size) > _WIDEST:
        return None
    if images.permutes_target or all_rows >= AXIS_LIMIT - _SHARED_FLOATS[0]:
        return None

    run = max(images.source_alignment(width) // STORAGE[stage.source.dtype_name].itemsize, 1)
    most_rows = sources.constant(_FILE, "MAP_THREADS") // columns.output_size
    for floats in _SHARED_FLOATS:
        row_step = min(most_rows, floats // width)
        block_rows = floats // width // row_step * row_step
        blocks = ceil_div(all_rows, block_rows)
        if fills_device(blocks):
            break
    warp = sources.constant(_FILE, "WARP")
    threads = max(ceil_div(row_step * columns.output_size, warp), 4) * warp

    shape = sources.record(
        _FILE,
        "MapShape",
        source_image=images.source.plane,
        runs=width // run,
        target_height=rows.output_size,
        target_width=columns.output_size,
        source_pitch=images.source.pitch,
        all_rows=all_rows,
        block_rows=block_rows,
        row_step=row_step,
        rounding=stage.rounding.fields(),
    )
    function = kernel(_FILE, "resize_maps", *stage.c_types[:2], taps, run)
    tables = rows.starts, _padded(rows, taps), columns.starts, _padded(columns, taps)
    shared_bytes = block_rows * width * rows.weights.itemsize
    return launch(function, (blocks,), (threads,), *tables, shape, shared_bytes=shared_bytes)


def _padded(band: Band, taps: int) -> NDArray[np.float32]:
    weights = np.zeros((band.output_size, taps), np.float32)
    weights[:, : band.taps] = band.weights
    return weights
