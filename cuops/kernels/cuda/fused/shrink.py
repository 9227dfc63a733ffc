"""Rows first, streamed through registers, by cuda_src/resize_shrink.cu."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import QUAD, Images, Windows, quad_windows, quads_from
from cuops.kernels.cuda.launch import (
    SHARED_BYTES,
    fills_device,
    holds_fours,
    kernel,
    launch,
)
from cuops.resample.primitives import Band

SLOT_COUNTS = (2, 4, 6, 10)  # linear, cubic, lanczos3 and lanczos5, at any shrink


class Schedule(NamedTuple):
    """Steps that each read one row into the slots, and may finish the output in the first slot."""

    slots: int
    steps: NDArray[np.int32]  # a row for each `Step` of the kernel
    first_steps: NDArray[np.int64]  # for each output, the first step that it needs
    batch_ends: NDArray[np.int64]

    def strips(self, outputs: int, lookahead: int) -> NDArray[np.int64]:
        """The step at which each strip of this many outputs begins."""
        first = np.minimum.reduceat(self.first_steps, np.arange(0, len(self.first_steps), outputs))
        return np.asarray(first - first % lookahead)


def schedule(band: Band, batch_rows: int, lookahead: int) -> Schedule | None:
    """The steps for these spans, or None if a row feeds too many unfinished outputs.

    Outputs finish in order, one a step. Rows that nothing reads are skipped. Steps of zero weight
    are added where several outputs end on one row, and to fill each batch up to whole lookaheads.
    """
    outputs, taps = np.nonzero(band.weights)
    if not len(outputs):
        return None
    rows, positions = np.unique(band.starts[outputs] + taps, return_inverse=True)
    last = np.full(band.output_size, -1)
    np.maximum.at(last, outputs, positions)
    last = np.maximum.accumulate(last)
    oldest = np.searchsorted(last, np.arange(len(rows)))  # the first unfinished output at each row
    slot = outputs - oldest[positions]
    slots = next((count for count in SLOT_COUNTS if slot.max() < count), None)
    if slots is None:
        return None

    extra_steps = np.cumsum(np.diff(last, prepend=-1) == 0)
    finishing = last + extra_steps
    batch_lasts = np.minimum(np.arange(0, len(last), batch_rows) + batch_rows, len(last)) - 1
    lengths = np.diff(finishing[batch_lasts], prepend=-1)
    filling = -lengths % lookahead
    # The table opens with one lookahead of steps that only name the first rows.
    shift = (lookahead + np.cumsum(filling) - filling).repeat(batch_rows)[: len(last)]
    finishing += shift
    reading = np.arange(len(rows)) + (np.append(0, extra_steps)[:-1] + shift)[oldest]
    batch_ends = lookahead + np.cumsum(lengths + filling)

    read_rows = np.full(batch_ends[-1] + lookahead, rows[0])
    read_rows[reading] = rows
    steps = np.zeros(
        (batch_ends[-1], ceil_div(8 + slots * band.weights.itemsize, 16) * 4), np.int32
    )
    steps[:, 0] = np.maximum.accumulate(read_rows)[lookahead:]
    steps[:, 1] = -1
    steps[finishing, 1] = np.arange(len(last)) % batch_rows
    steps[:, 2:].view(band.weights.dtype)[reading[positions], slot] = band.weights[outputs, taps]
    first_steps = finishing.copy()
    np.minimum.at(first_steps, outputs, reading[positions])
    return Schedule(slots, steps, first_steps, batch_ends)


_FILE = "resize_shrink.cu"
_GROUP = 4  # pixels that a thread makes at once
_MOST_REREADING = 3  # of a row by overlapping tiles; beyond it, two launches move less


class _Tiles(NamedTuple):
    threads: int
    groups: int  # in each tile
    origins: NDArray[np.int32]


class _Strips(NamedTuple):
    batches: int  # in each strip
    begins: NDArray[np.int64]
    shared_bytes: int


def _constant(name: str) -> int:
    return sources.constant(_FILE, name)


def shrink(images: Images) -> Program | None:
    channels = images.channels
    flat = channels <= 4
    slab = channels if flat else 8 if channels <= 8 else 16
    windows = _pixel_windows(images.columns, 4 // math.gcd(4, slab))
    tiles = _tiles(windows, images.columns.input_size, slab)
    rows = tiles and schedule(images.rows, _constant("BATCH_ROWS"), _constant("LOOKAHEAD"))
    if tiles is None or rows is None:
        return None
    slabs = ceil_div(channels, slab)
    blocks_per_strip = images.batch * len(tiles.origins) * slabs
    strips = _strips(rows, tiles.threads, blocks_per_strip)
    blocks = blocks_per_strip * len(strips.begins)
    if strips.shared_bytes > SHARED_BYTES or blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "ShrinkShape",
        **images.shape_fields(),
        slabs=slabs,
        tiles=len(tiles.origins),
        strips=len(strips.begins),
        width=images.columns.input_size,
        slab_shift=slab.bit_length() - 1,
        tile_groups=tiles.groups,
        strip_batches=strips.batches,
        quads=windows.quads,
        aligned_target=holds_fours(images.stage.target, images.target_pitch if flat else channels),
    )
    run = 4 if holds_fours(images.stage.source, images.source_pitch if flat else channels) else 1
    function = kernel(
        _FILE, "resize_shrink", *images.stage.c_types, rows.slots, channels * flat, run
    )
    steps = (rows.steps, strips.begins.astype(np.int32), rows.batch_ends.astype(np.int32))
    tables = (*steps, tiles.origins, *windows)
    return launch(
        function, (blocks,), (tiles.threads,), *tables, shape, shared_bytes=strips.shared_bytes
    )


def _pixel_windows(band: Band, alignment: int) -> Windows:
    """For whole groups of pixels, with ``[group, quad, pixel, tap]`` weights."""
    starts = band.starts - band.starts % alignment
    quads = quads_from(band, starts)
    # The last windows are padded on the left, so that a row of 256 still fits a tile of 256.
    last = ceil_div(max(band.input_size - quads * QUAD, 0), alignment) * alignment
    starts, weights = quad_windows(band, np.minimum(starts, last), quads, _GROUP)
    grouped = weights.reshape(-1, _GROUP, quads, QUAD).swapaxes(1, 2)
    return Windows(starts, np.ascontiguousarray(grouped))


def _tiles(windows: Windows, width: int, slab: int) -> _Tiles | None:
    """The block size that keeps the fewest threads busy with a row, and its tiles."""
    warp, elements = (
        _constant("WARP"),
        _constant("THREAD_BYTES") // windows.weights.itemsize,
    )
    options = [
        tiles
        for threads in range(_constant("SHRINK_THREADS"), 0, -warp)
        if (tiles := _widest_tiles(windows, threads, threads * elements // slab))
    ]
    if not options:
        return None
    best = min(options, key=lambda tiles: len(tiles.origins) * (tiles.threads + warp // 4))
    read_pixels = (len(best.origins) - 1) * best.threads * elements // slab
    return best if read_pixels <= _MOST_REREADING * width else None


def _widest_tiles(windows: Windows, threads: int, pixels: int) -> _Tiles | None:
    """The fewest tiles of equally many groups whose windows fit in `pixels`."""
    starts, window = windows.starts, windows.quads * QUAD

    def origins_if_fitting(groups: int) -> NDArray[np.int32] | None:
        firsts = np.arange(0, len(starts), groups * _GROUP)
        origins = np.minimum.reduceat(starts, firsts)
        fits = (np.maximum.reduceat(starts, firsts) - origins).max() + window <= pixels
        return origins if fits else None

    best, fitting, too_many = None, 0, len(starts) // _GROUP + 1
    while too_many - fitting > 1:
        groups = (fitting + too_many) // 2
        if (origins := origins_if_fitting(groups)) is None:
            too_many = groups
        else:
            best, fitting = _Tiles(threads, groups, origins), groups
    return best


def _strips(rows: Schedule, threads: int, blocks_per_strip: int) -> _Strips:
    """Long strips reread the fewest rows; short ones fill the device, and fit shared memory."""
    batch_rows = _constant("BATCH_ROWS")
    row_bytes = threads * _constant("THREAD_BYTES") + _constant("PADDING_BYTES")
    for batches in (8, 4, 2, 1):
        begins = rows.strips(batches * batch_rows, _constant("LOOKAHEAD"))
        ends = np.maximum.reduceat(rows.batch_ends, np.arange(0, len(rows.batch_ends), batches))
        shared_bytes = batch_rows * row_bytes + int((ends - begins).max()) * rows.steps[0].nbytes
        if shared_bytes <= SHARED_BYTES and fills_device(blocks_per_strip * len(begins)):
            break
    return _Strips(batches, begins, shared_bytes)
