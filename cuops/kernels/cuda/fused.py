"""Launch the kernels that resample two adjacent axes at once."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.launch import (
    C_TYPES,
    SHARED_BYTES,
    Headroom,
    fills_device,
    holds_fours,
    kernel,
    launch,
    power_of_two,
)
from cuops.resample.primitives import Band


class Rounding(NamedTuple):
    """The struct of this name in packs.cuh."""

    between_shift: int
    final_shift: int
    ties_away: int
    between_float: int
    headroom: Headroom

    def fields(self) -> dict[str, Any]:
        return {**self._asdict(), "headroom": self.headroom._asdict()}


class Stage(NamedTuple):
    bands: dict[int, Band]  # by axis
    source: Layout
    target: Layout
    rounding: Rounding
    ordered: bool  # as in `Arithmetic`

    @property
    def c_types(self) -> tuple[str, ...]:
        """Those of the source, the target and the sums."""
        sums = next(iter(self.bands.values())).weights.dtype.name
        return tuple(
            C_TYPES[name] for name in (self.source.dtype_name, self.target.dtype_name, sums)
        )


_LONGEST_ROW = 2**30  # leaves room for a tile's overhang in 32-bit offsets
_MOST_CHANNELS = 2**20


class Images(NamedTuple):
    batch: int
    rows: Band
    columns: Band
    channels: int
    stage: Stage

    @classmethod
    def of(cls, stage: Stage) -> "Images":
        (first, rows), (second, columns) = stage.bands.items()
        shape = stage.source.shape
        return cls(math.prod(shape[:first]), rows, columns, math.prod(shape[second + 1 :]), stage)

    @property
    def source_pitch(self) -> int:
        return self.columns.input_size * self.channels

    @property
    def target_pitch(self) -> int:
        return self.columns.output_size * self.channels

    @property
    def rows_fit_32_bits(self) -> bool:
        longest = max(self.source_pitch, self.target_pitch)
        return longest < _LONGEST_ROW and self.channels < _MOST_CHANNELS

    def shape_fields(self) -> dict[str, Any]:
        """What the structs of both fused kernels hold."""
        return {
            "source_image": self.rows.input_size * self.source_pitch,
            "target_image": self.rows.output_size * self.target_pitch,
            "target_height": self.rows.output_size,
            "target_width": self.columns.output_size,
            "channels": self.channels,
            "rounding": self.stage.rounding.fields(),
        }


QUAD = 4


class Windows(NamedTuple):
    starts: NDArray[np.int32]
    weights: NDArray[Any]  # the second axis counts quads

    @property
    def quads(self) -> int:
        return int(self.weights.shape[1])


def quads_from(band: Band, starts: NDArray[np.int32]) -> int:
    """How many quads hold every span, if the windows begin at `starts`."""
    return ceil_div(int((band.starts - starts).max()) + band.taps, QUAD)


def quad_windows(band: Band, starts: NDArray[np.int32], quads: int, multiple: int) -> Windows:
    """With ``[output, quad, tap]`` weights. Outputs of zero weight fill up to a `multiple`."""
    missing = -band.output_size % multiple
    weights = np.pad(band.blocks(1, starts, quads * QUAD)[:, 0], ((0, missing), (0, 0)))
    return Windows(np.pad(starts, (0, missing), mode="edge"), weights.reshape(-1, quads, QUAD))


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


_SHRINK_FILE = "resize_shrink.cu"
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


def _shrink_constant(name: str) -> int:
    return sources.constant(_SHRINK_FILE, name)


def shrink(images: Images) -> Program | None:
    channels = images.channels
    flat = channels <= 4
    slab = channels if flat else 8 if channels <= 8 else 16
    windows = _pixel_windows(images.columns, 4 // math.gcd(4, slab))
    tiles = _tiles(windows, images.columns.input_size, slab)
    rows = tiles and schedule(
        images.rows, _shrink_constant("BATCH_ROWS"), _shrink_constant("LOOKAHEAD")
    )
    if tiles is None or rows is None:
        return None
    slabs = ceil_div(channels, slab)
    blocks_per_strip = images.batch * len(tiles.origins) * slabs
    strips = _strips(rows, tiles.threads, blocks_per_strip)
    blocks = blocks_per_strip * len(strips.begins)
    if strips.shared_bytes > SHARED_BYTES or blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _SHRINK_FILE,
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
        _SHRINK_FILE, "resize_shrink", *images.stage.c_types, rows.slots, channels * flat, run
    )
    steps = (rows.steps, strips.begins.astype(np.int32), rows.batch_ends.astype(np.int32))
    tables = [driver.upload(table) for table in (*steps, tiles.origins, *windows)]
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
        _shrink_constant("WARP"),
        _shrink_constant("THREAD_BYTES") // windows.weights.itemsize,
    )
    options = [
        tiles
        for threads in range(_shrink_constant("SHRINK_THREADS"), 0, -warp)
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
    batch_rows = _shrink_constant("BATCH_ROWS")
    row_bytes = threads * _shrink_constant("THREAD_BYTES") + _shrink_constant("PADDING_BYTES")
    for batches in (8, 4, 2, 1):
        begins = rows.strips(batches * batch_rows, _shrink_constant("LOOKAHEAD"))
        ends = np.maximum.reduceat(rows.batch_ends, np.arange(0, len(rows.batch_ends), batches))
        shared_bytes = batch_rows * row_bytes + int((ends - begins).max()) * rows.steps[0].nbytes
        if shared_bytes <= SHARED_BYTES and fills_device(blocks_per_strip * len(begins)):
            break
    return _Strips(batches, begins, shared_bytes)


_ENLARGE_FILE = "resize_enlarge.cu"
_TILE_WIDTHS = (256, 128, 64, 32, 16)  # elements
_MOST_SHARED_BYTES = 32 << 10  # leaves room for several blocks on a multiprocessor
_MOST_COLUMN_TAPS = 256  # beyond these, one warp for each output does better
_MOST_ROW_TAPS = 32  # but for sums in double, which have no other kernel


def enlarge(images: Images) -> Program | None:
    rows, columns = images.rows, images.columns
    threads = sources.constant(_ENLARGE_FILE, "ENLARGE_THREADS")
    group_rows = sources.constant(_ENLARGE_FILE, "GROUP_ROWS")
    low, high = rows.windows(group_rows)
    row_taps = int((high - low).max())
    item = rows.weights.itemsize
    if columns.taps > _MOST_COLUMN_TAPS or (item == 4 and row_taps > _MOST_ROW_TAPS):
        return None
    group_starts = np.minimum(low, rows.input_size - row_taps)

    # The widest tile that leaves few lanes idle, and room for several windows of doubles.
    held = row_taps * item * (1 if item == 4 else 3)
    widths = [w for w in _TILE_WIDTHS if w * held <= _MOST_SHARED_BYTES] or _TILE_WIDTHS[-1:]
    width = min(widths, key=lambda w: ceil_div(images.target_pitch, w) * (w + 8))
    tiles, block = ceil_div(images.target_pitch, width), (width // 4, threads * 4 // width)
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
        _ENLARGE_FILE,
        "EnlargeShape",
        **images.shape_fields(),
        tiles=tiles,
        strips=len(firsts),
        source_pitch=images.source_pitch,
        target_pitch=images.target_pitch,
        tile_shift=width.bit_length() - 1,
        strip_groups=strip_groups,
        column_taps=columns.taps,
        row_taps=row_taps,
        aligned_target=holds_fours(images.stage.target, images.target_pitch),
    )
    function = kernel(_ENLARGE_FILE, "resize_enlarge", *images.stage.c_types)
    uploaded = [driver.upload(np.ascontiguousarray(table)) for table in tables]
    return launch(function, (blocks,), block, *uploaded, shape, shared_bytes=shared_bytes)


_BYTES_FILE = "resize_bytes.cu"
_TILE_PIXELS = (4, 8, 16, 24, 32, 40, 48, 56, 64, 96, 120, 160, 208, 256)
_STRIP_CHUNKS = (16, 8, 4, 2)
_ROOMY_SHARED_BYTES = 32 << 10  # leaves room for several blocks on a multiprocessor
_WEIGHT_LIMIT = 2**23  # three bytes, with a sign
_LONGEST = 2**25  # rows, or bytes in one: offsets within a chunk fit 32 bits


class _BytesTile(NamedTuple):
    pixels: int
    staged_pitch: int
    ring_pitch: int
    shared_bytes: int
    work: int  # about the instructions that a warp spends on one chunk of every tile


def _bytes_constant(name: str) -> int:
    return sources.constant(_BYTES_FILE, name)


def shrink_bytes(images: Images) -> Program | None:
    longest = max(images.source_pitch, images.rows.input_size, images.rows.output_size)
    if images.channels > 4 or longest >= _LONGEST:
        return None
    rows, columns = _byte_windows(images.rows, 1), _byte_windows(images.columns, 4)
    if rows is None or columns is None:
        return None
    ring_quads = power_of_two(rows.quads - 1 + _bytes_constant("CHUNK_ROWS") // QUAD)
    tiles = (_bytes_tile(pixels, columns, images.channels, ring_quads) for pixels in _TILE_PIXELS)
    tile = min(tiles, key=lambda tile: (max(tile.shared_bytes, _ROOMY_SHARED_BYTES), tile.work))
    across = ceil_div(images.columns.output_size, tile.pixels)
    strip_rows = _strip_rows(rows, images.batch * across)
    strips = ceil_div(images.rows.output_size, strip_rows)
    blocks = images.batch * across * strips
    if tile.shared_bytes > SHARED_BYTES or blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _BYTES_FILE,
        "BytesShape",
        **images.shape_fields(),
        source_bytes=images.batch * images.rows.input_size * images.source_pitch,
        tiles=across,
        strips=strips,
        tile_words=tile.pixels * images.channels // 4,
        height=images.rows.input_size,
        source_pitch=images.source_pitch,
        tile_pixels=tile.pixels,
        strip_rows=strip_rows,
        column_quads=columns.quads,
        row_quads=rows.quads,
        staged_pitch=tile.staged_pitch,
        ring_pitch=tile.ring_pitch,
        ring_mask=ring_quads - 1,
        aligned_target=holds_fours(images.stage.target, images.target_pitch),
    )
    function = kernel(_BYTES_FILE, "resize_bytes", images.channels)
    tables = [driver.upload(table) for table in (*columns, *rows)]
    block = (_bytes_constant("BYTES_THREADS"),)
    return launch(function, (blocks,), block, *tables, shape, shared_bytes=tile.shared_bytes)


def _byte_windows(band: Band, multiple: int) -> Windows | None:
    """For a `multiple` of outputs. None if a weight or a window is too large for the kernel.

    Starts count quads and ascend. Weights are ``[output, quad, byte of the weight, tap]``.
    """
    starts = np.minimum.accumulate(band.starts[::-1])[::-1] // QUAD * QUAD
    quads = quads_from(band, starts)
    if np.abs(band.weights).max() >= _WEIGHT_LIMIT or 16 * quads > SHARED_BYTES:
        return None
    starts, weights = quad_windows(band, starts, quads, multiple)
    split = weights.astype("<i4")[..., None].view(np.uint8).swapaxes(2, 3)
    return Windows(starts // QUAD, np.ascontiguousarray(split))


def _bytes_tile(pixels: int, columns: Windows, channels: int, ring_quads: int) -> _BytesTile:
    warp, starts = _bytes_constant("WARP"), columns.starts
    pixels = min(pixels, len(starts))
    firsts = np.arange(0, len(starts), pixels)
    quads = int((np.maximum.reduceat(starts, firsts) - starts[firsts]).max()) + columns.quads
    staged_pitch, ring_pitch = quads | 1, pixels * channels | 4
    words = _bytes_constant("CHUNK_ROWS") * staged_pitch * channels + ring_quads * ring_pitch
    staging = 24 * ceil_div(quads, warp)
    filtering = (4 * columns.quads + 8) * ceil_div(pixels * warp, _bytes_constant("BYTES_THREADS"))
    work = len(firsts) * ((staging + filtering) * channels + 100)
    return _BytesTile(pixels, staged_pitch, ring_pitch, 4 * words, work)


def _strip_rows(rows: Windows, blocks_per_strip: int) -> int:
    """Long strips reread the fewest rows, and short ones fill the device."""
    outputs, quads = len(rows.starts), int(rows.starts[-1] - rows.starts[0]) + 1
    for chunks in _STRIP_CHUNKS:
        # Fill whole chunks, but reread at most half as many rows again.
        advance = max(chunks * _bytes_constant("CHUNK_ROWS") // 4 - rows.quads, 2 * rows.quads)
        strip_rows = min(max(advance * outputs // quads, 1), outputs)
        if fills_device(blocks_per_strip * ceil_div(outputs, strip_rows)):
            break
    return strip_rows
