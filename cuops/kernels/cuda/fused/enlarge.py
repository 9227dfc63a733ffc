"""Columns first, through shared memory, by cuda_src/resize_enlarge.cu."""

import numpy as np

from cuops.core.backends import Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import Images
from cuops.kernels.cuda.launch import (
    SHARED_BYTES,
    fills_device,
    holds_fours,
    kernel,
    launch,
)

_FILE = "resize_enlarge.cu"
_TILE_WIDTHS = (256, 128, 64, 32, 16)  # elements
_MOST_SHARED_BYTES = 32 << 10  # leaves room for several blocks on a multiprocessor
_MOST_COLUMN_TAPS = 256  # beyond these, one warp for each output does better
_MOST_ROW_TAPS = 32  # but for sums in double, which have no other kernel


def enlarge(images: Images) -> Program | None:
    rows, columns = images.rows, images.columns
    threads = sources.constant(_FILE, "ENLARGE_THREADS")
    group_rows = sources.constant(_FILE, "GROUP_ROWS")
    low, high = rows.windows(group_rows)
    row_taps = int((high - low).max())
    item = rows.weights.itemsize
    if columns.taps > _MOST_COLUMN_TAPS or (item == 4 and row_taps > _MOST_ROW_TAPS):
        return None
    group_starts = np.minimum(low, rows.input_size - row_taps)

    # The widest tile that leaves few lanes idle, and room for several windows of doubles.
    held = row_taps * item * (1 if item == 4 else 3)
    widths = [w for w in _TILE_WIDTHS if w * held <= _MOST_SHARED_BYTES] or _TILE_WIDTHS[-1:]
    width = min(widths, key=lambda w: ceil_div(images.target.pitch, w) * (w + 8))
    tiles, block = ceil_div(images.target.pitch, width), (width // 4, threads * 4 // width)
    for strip_groups in [4 * block[1] >> halvings for halvings in range(block[1].bit_length() + 2)]:
        firsts = np.arange(0, len(group_starts), strip_groups)
        first_rows = np.minimum.reduceat(group_starts, firsts)
        row_counts = np.maximum.reduceat(group_starts, firsts) + row_taps - first_rows
        shared_bytes = ceil_div(int(row_counts.max()), group_rows) * group_rows * width * item
        blocks = images.batch * len(firsts) * tiles
        if shared_bytes <= _MOST_SHARED_BYTES and (
            fills_device(blocks) or strip_groups <= block[1]
        ):
            break
    if shared_bytes > SHARED_BYTES or blocks >= AXIS_LIMIT:
        return None

    tables = (
        columns.starts,
        columns.weights.T,
        np.stack([first_rows, row_counts], axis=1).astype(np.int32),
        group_starts.astype(np.int32),
        rows.blocks(group_rows, group_starts, row_taps).transpose(0, 2, 1),
    )
    shape = sources.record(
        _FILE,
        "EnlargeShape",
        **images.reading_fields(),
        tiles=tiles,
        strips=len(firsts),
        tile_shift=width.bit_length() - 1,
        strip_groups=strip_groups,
        column_taps=columns.taps,
        row_taps=row_taps,
        aligned_target=holds_fours(images.stage.target, images.target.pitch),
    )
    function = kernel(_FILE, "resize_enlarge", *images.stage.c_types)
    return launch(function, (blocks,), block, *tables, shape, shared_bytes=shared_bytes)
