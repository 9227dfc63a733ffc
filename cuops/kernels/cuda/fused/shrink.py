"""Rows first, streamed through registers, by cuda_src/resize_shrink.cu."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Program
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import (
    QUAD,
    Images,
    follows_source,
    gains,
    quad_windows,
    quads_from,
)
from cuops.kernels.cuda.launch import (
    SHARED_BYTES,
    WIDEST_ACCESS,
    fills_device,
    holds_fours,
    kernel,
    launch,
)
from cuops.resample.primitives import Band

_FILE = "resize_shrink.cu"
_constant = functools.partial(sources.constant, _FILE)
_WARP, _THREADS, _THREAD_BYTES = map(_constant, ("WARP", "SHRINK_THREADS", "THREAD_BYTES"))
_BATCH_ROWS, _ROUND_STEPS = map(_constant, ("BATCH_ROWS", "ROUND_STEPS"))

SLOT_COUNTS = (2, 4, 6, 10)  # linear, cubic, lanczos3 and lanczos5, at any shrink
_GROUP = 4  # pixels that a thread makes at once
_MOST_REREADING = 3  # of a row by overlapping tiles; beyond it, two launches move less
_OFFSET_LIMIT = 2**32  # bytes, from a strip's first row to its last
_MOST_HELD_BYTES = 1 << 10  # of a tile's row of results in shared memory

#: The kernel reads a uint8 as a float that is 2**149 times too small. The rows' weights make up
#: for most of that, and the columns' for the rest. Within these gains, no weight then overflows,
#: and no sum that matters is subnormal.
_BYTE_SCALES = 2.0**120, 2.0**29
_LEAST_BYTE_GAIN, _MOST_BYTE_GAIN = 2.0**-60, 2.0**7


class _Schedule(NamedTuple):
    """Steps that each may finish the first slot's output, and then read a row into the slots."""

    slots: int
    steps: NDArray[np.int32]  # a row for each `Step` of the kernel
    batches: NDArray[np.int32]  # and for each `BatchSteps`


class _Tiles(NamedTuple):
    threads: int
    groups: int  # in each tile
    origins: NDArray[np.int32]


class _Columns(NamedTuple):
    threads: int
    tile_groups: int
    quads: int
    tiles: NDArray[np.int32]  # a row for each `Tile` of the kernel
    groups: NDArray[np.int32]  # for each, its windows' offsets and [quad, pixel, tap] weights


@follows_source
def shrink(images: Images) -> Program | None:
    stage, channels = images.stage, images.channels
    flat = channels <= 4
    slab = channels if flat else 8 if channels <= 8 else 16
    holds_results = (
        flat and not images.permutes_target and STORAGE[stage.target.dtype_name].itemsize == 1
    )
    c_types, scales = stage.c_types, (1.0, 1.0)
    if c_types[0] == "u8" and c_types[2] == "float":
        if not (_suits_bytes(images.rows) and _suits_bytes(images.columns)):
            return None
        scales = _BYTE_SCALES
    columns = _columns(images.columns, channels, slab, holds_results, scales[1])
    rows = columns and _schedule(images.rows, scales[0])
    if columns is None or rows is None:
        return None

    # Both pitches are an odd number of words. A row of results starts anywhere in its first.
    sums_pitch = columns.threads * _THREAD_BYTES + WIDEST_ACCESS
    held_words = ceil_div(columns.tile_groups * _GROUP * channels, WIDEST_ACCESS) + 1 | 1
    held_pitch = holds_results * held_words * WIDEST_ACCESS
    steps_start = _BATCH_ROWS * (sums_pitch + held_pitch)
    row_bytes = images.source.pitch * STORAGE[stage.source.dtype_name].itemsize
    slabs, tiles = ceil_div(channels, slab), len(columns.tiles)
    # Long strips reread the fewest rows; short ones fill the device, and fit shared memory.
    for strip_batches in (8, 4, 2, 1):
        strips = ceil_div(len(rows.batches), strip_batches)
        blocks = images.batch * tiles * slabs * strips
        if strip_batches == 1 or fills_device(blocks):
            step_count, row_count = _longest_strip(rows, strip_batches)
            shared_bytes = steps_start + step_count * rows.steps.strides[0]
            if shared_bytes <= SHARED_BYTES and row_count * row_bytes < _OFFSET_LIMIT:
                break
    else:
        return None
    if blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "ShrinkShape",
        **images.writing_fields(),
        slabs=slabs,
        tiles=tiles,
        strips=strips,
        width=images.columns.input_size,
        slab_shift=slab.bit_length() - 1,
        tile_groups=columns.tile_groups,
        batches=len(rows.batches),
        strip_batches=strip_batches,
        quads=columns.quads,
        group_bytes=columns.groups.strides[0],
        sums_pitch=sums_pitch,
        held_start=_BATCH_ROWS * sums_pitch,
        held_pitch=held_pitch,
        steps_start=steps_start,
        aligned_target=_stores_fours(images),
    )
    alignment = images.source_alignment(images.columns.input_size * channels if flat else channels)
    run = 4 if alignment >= min(4 * STORAGE[stage.source.dtype_name].itemsize, WIDEST_ACCESS) else 1
    variant = rows.slots, channels * flat, run, *[1] * images.permutes_target
    function = kernel(_FILE, "resize_shrink", *c_types, *variant)
    tables = rows.steps, rows.batches, columns.tiles, columns.groups
    return launch(
        function, (blocks,), (columns.threads,), *tables, shape, shared_bytes=shared_bytes
    )


def _stores_fours(images: Images) -> bool:
    target, layout = images.target, images.stage.target
    if images.permutes_target:  # four pixels of one channel
        return target.pixel == 1 and holds_fours(layout, target.pitch)
    return holds_fours(layout, target.pitch if images.channels <= 4 else images.channels)


@per_axis
def _suits_bytes(band: Band) -> bool:
    sizes = gains(band)
    least = sizes.min() or sizes.min(initial=1, where=sizes > 0)
    return bool(least >= _LEAST_BYTE_GAIN and sizes.max() <= _MOST_BYTE_GAIN)


def _scaled(weights: NDArray[Any], scale: float) -> NDArray[Any]:
    return weights if scale == 1 else weights * scale


@per_axis
def _schedule(band: Band, scale: float) -> _Schedule | None:
    """The steps for these spans, or None if a row feeds too many unfinished outputs.

    Outputs finish in order, one a step. Rows that nothing reads are skipped. Steps of zero weight
    are added where several outputs end on one row, to finish the last output, and to fill each
    batch up to whole rounds.
    """
    weights = band.weights.ravel()
    (entries,) = (weights != 0).nonzero()
    if not len(entries):
        return None
    outputs, numbers = entries // band.taps, np.arange(band.output_size)
    inputs = entries + (band.starts - numbers * band.taps)[outputs]
    rows, positions = _ranked(inputs, band.input_size)
    ends = np.zeros(band.output_size, np.intp)  # how many rows are read before an output finishes
    ends[outputs] = positions + 1  # of an output's entries, the last stays
    ends = np.maximum.accumulate(ends)
    oldest = np.bincount(ends)[:-1].cumsum()  # the first unfinished output at each row
    slot = outputs - oldest[positions]
    highest = int(slot.max())
    slots = next((count for count in SLOT_COUNTS if highest < count), None)
    if slots is None:
        return None

    added = np.zeros(band.output_size, np.intp)
    (ends[1:] == ends[:-1]).cumsum(out=added[1:])
    lasts = np.minimum(numbers[::_BATCH_ROWS] + (_BATCH_ROWS - 1), band.output_size - 1)
    lengths = (ends + added)[lasts] + 1
    lengths[1:] -= lengths[:-1].copy()
    filling = -lengths % _ROUND_STEPS  # before the step that finishes the batch
    batch_ends = (lengths + filling).cumsum()
    added[_BATCH_ROWS:] += filling.cumsum().repeat(_BATCH_ROWS)[: len(numbers[_BATCH_ROWS:])]
    finishing, reading = ends + added, np.arange(len(rows)) + added[oldest]
    finishing[lasts] = batch_ends - 1
    step_words = ceil_div(8 + slots * weights.itemsize, 16) * 4
    steps = np.zeros((finishing[-1] + 1, step_words), np.int32)
    read_rows, finished = steps[:, 0], steps[:, 1]
    read_rows[reading] = rows
    np.maximum.accumulate(read_rows, out=read_rows)
    finished[:] = -1
    finished[finishing] = numbers % _BATCH_ROWS
    entry_steps, table = reading[positions], steps.view(weights.dtype)
    places = entry_steps * table.shape[1] + slot
    table.ravel()[8 // weights.itemsize :][places] = _scaled(weights[entries], scale)

    # A batch without entries gets a later one's, or the last entry, which is harmless.
    first_entries = outputs[:-1].searchsorted(numbers[::_BATCH_ROWS])
    first_steps = np.minimum(
        np.minimum.reduceat(entry_steps, first_entries), finishing[::_BATCH_ROWS]
    )
    batches = np.empty((len(lasts), 2), np.int32)
    batches[::-1, 0] = np.minimum.accumulate(first_steps[::-1]) & -_ROUND_STEPS
    batches[:, 1] = batch_ends
    return _Schedule(slots, steps, batches)


def _ranked(values: NDArray[np.intp], limit: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The distinct values, all under `limit`, and each value's place among them."""
    if limit <= len(values) and np.count_nonzero(np.bincount(values)) == limit:
        return np.arange(limit), values
    return np.unique(values, return_inverse=True)


@per_axis
def _longest_strip(rows: _Schedule, strip_batches: int) -> tuple[int, int]:
    """The most steps of a strip, and the most rows by which they move on."""
    firsts = rows.batches[::strip_batches, 0]
    lasts = (
        np.maximum.reduceat(rows.batches[:, 1], np.arange(0, len(rows.batches), strip_batches)) - 1
    )
    read = rows.steps[:, 0]
    return max((lasts - firsts).tolist()) + 1, max((read[lasts] - read[firsts]).tolist())


@per_axis
def _columns(
    band: Band, channels: int, slab: int, holds_results: bool, scale: float
) -> _Columns | None:
    """Windows for whole groups of pixels, and their tiles."""
    alignment = 4 // math.gcd(4, slab)
    starts = band.starts & -alignment
    quads = quads_from(band, starts)
    thread_pixels = _THREAD_BYTES // band.weights.itemsize / slab
    if quads * QUAD > _THREADS * thread_pixels:
        return None
    # The last windows are padded on the left, so that a row of 256 still fits a tile of 256.
    last = ceil_div(max(band.input_size - quads * QUAD, 0), alignment) * alignment
    starts, weights = quad_windows(band, np.minimum(starts, last), quads, _GROUP)
    most_groups = _MOST_HELD_BYTES // (_GROUP * slab) if holds_results else len(starts)
    tiles = _tiles(starts, quads * QUAD, thread_pixels, most_groups)
    if tiles is None:
        return None
    if (len(tiles.origins) - 1) * tiles.threads * thread_pixels > _MOST_REREADING * band.input_size:
        return None
    threads, tile_groups, origins = tiles
    pixels = tile_groups * _GROUP
    table = np.empty((len(origins), 2), np.int32)
    table[:, 0], table[:, 1] = origins, min(pixels, band.output_size) * channels
    table[-1, 1] = (band.output_size - (len(origins) - 1) * pixels) * channels

    offsets = (starts - origins.repeat(pixels)[: len(starts)]) * (slab * weights.itemsize)
    # As one element each, quads move many times faster than by their taps.
    quad = np.dtype((np.void, QUAD * weights.itemsize))
    by_pixel = _scaled(weights, scale).view(quad).reshape(-1, _GROUP, quads)
    by_quad = np.ascontiguousarray(by_pixel.swapaxes(1, 2)).reshape(len(by_pixel), -1)
    groups = np.concatenate([offsets.reshape(-1, _GROUP), by_quad.view(np.int32)], axis=1)
    return _Columns(threads, tile_groups, quads, table, groups)


def _tiles(
    starts: NDArray[np.int32], window: int, thread_pixels: float, most_groups: int
) -> _Tiles | None:
    """The block size that keeps the fewest threads busy with a row, and its tiles.

    Each size begins with the groups that would fit if the windows were evenly spread. Only the best
    is checked, and if it fails, it goes on with fewer.
    """
    total = len(starts) // _GROUP
    spread = max(abs(int(starts[-1]) - int(starts[0])), 1) / total
    rooms = {n: int(n * thread_pixels) - window for n in range(_THREADS, 0, -_WARP)}
    limits = {n: min(int(room / spread) + 1, most_groups) for n, room in rooms.items() if room >= 0}
    while limits:
        threads = min(limits, key=lambda n: ceil_div(total, limits[n]) * (n + _WARP // 4))
        groups = _even_groups(total, limits[threads])
        firsts = np.arange(0, len(starts), groups * _GROUP)
        origins = np.minimum.reduceat(starts, firsts)
        reach = int((np.maximum.reduceat(starts, firsts) - origins).max())
        if reach <= rooms[threads]:
            return _Tiles(threads, groups, origins)
        limits[threads] = min(groups * rooms[threads] // reach + 1, groups - 1)
        if not limits[threads]:
            del limits[threads]
    return None


def _even_groups(total: int, limit: int) -> int:
    """Those in each of the fewest tiles. Eight make whole sectors, and four a whole warp."""
    least = ceil_div(total, ceil_div(total, limit))
    rounded = (ceil_div(least, multiple) * multiple for multiple in (8, 4, 1))
    return next(groups for groups in rounded if groups <= limit)
