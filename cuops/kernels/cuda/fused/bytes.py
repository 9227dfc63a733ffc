"""Bytes under integer weights, columns first, by cuda_src/resize_bytes.cu."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import QUAD, Images, Windows, follows_source, quads_from
from cuops.kernels.cuda.launch import (
    SHARED_BYTES,
    fills_device,
    holds_fours,
    kernel,
    launch,
    power_of_two,
)
from cuops.kernels.cuda.views import axis_runs
from cuops.resample.primitives import Band

_FILE = "resize_bytes.cu"
_WARP, _THREADS, _CHUNK_ROWS = (
    sources.constant(_FILE, name) for name in ("WARP", "BYTES_THREADS", "CHUNK_ROWS")
)
_SECTOR_BYTES = 32
_TILE_PIXELS = (4, 8, 16, 24, 32, 40, 48, 56, 64, 96, 128, 160, 192, 256)
_STRIP_CHUNKS = (16, 8, 4, 2)
_ROOMY_SHARED_BYTES = 32 << 10  # leaves room for several blocks on a multiprocessor
_WEIGHT_LIMIT = 2**23  # three bytes, with a sign
_BYTE_SHIFTS = np.array([0, 8, 16], np.int32)[:, None, None]
_LONGEST = 2**25  # rows, or bytes in one: offsets within a chunk fit 32 bits


class _BytesTile(NamedTuple):
    pixels: int
    staged_pitch: int
    ring_pitch: int
    shared_bytes: int
    work: int  # about the instructions that a warp spends on one chunk of every tile


@follows_source
def shrink_bytes(images: Images) -> Program | None:
    longest = max(images.source.pitch, images.rows.input_size, images.rows.output_size)
    if images.channels > 4 or longest >= _LONGEST:
        return None
    rows, columns = _byte_windows(images.rows, 1), _byte_windows(images.columns, 4)
    if rows is None or columns is None:
        return None
    ring_quads = power_of_two(rows.quads - 1 + _CHUNK_ROWS // QUAD)
    tile = _best_tile(columns, images.channels, ring_quads)
    across = ceil_div(images.columns.output_size, tile.pixels)
    strip_rows = _strip_rows(rows, images.batch * across)
    strips = ceil_div(images.rows.output_size, strip_rows)
    blocks = images.batch * across * strips
    if tile.shared_bytes > SHARED_BYTES or blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "BytesShape",
        **images.writing_fields(),
        source_bytes=sum(axis.reach for axis in axis_runs(images.stage.source)) + 1,
        tiles=across,
        strips=strips,
        tile_words=tile.pixels * images.channels // 4,
        height=images.rows.input_size,
        tile_pixels=tile.pixels,
        strip_rows=strip_rows,
        column_quads=columns.quads,
        row_quads=rows.quads,
        staged_pitch=tile.staged_pitch,
        ring_pitch=tile.ring_pitch,
        ring_mask=ring_quads - 1,
        aligned_target=holds_fours(images.stage.target, images.target.pitch),
    )
    function = kernel(_FILE, "resize_bytes", images.channels, *[1] * images.permutes_target)
    tables = (*columns, *rows)
    return launch(function, (blocks,), (_THREADS,), *tables, shape, shared_bytes=tile.shared_bytes)


@per_axis
def _byte_windows(band: Band, multiple: int) -> Windows | None:
    """For a `multiple` of outputs. None if a weight or a window is too large for the kernel.

    Starts count quads and ascend. Weights are ``[output, quad, byte of the weight]`` words.
    """
    starts = np.minimum.accumulate(band.starts[::-1])[::-1] // QUAD * QUAD
    quads = quads_from(band, starts)
    if not fits_three_bytes(band) or 16 * quads > SHARED_BYTES:
        return None
    outputs = ceil_div(band.output_size, multiple) * multiple
    planes = byte_planes(band, band.starts - starts, outputs, QUAD * quads).view(np.uint32)
    weights = np.zeros((outputs, quads, 4), np.uint32)
    for byte, plane in enumerate(planes):
        weights[:, :, byte] = plane
    return Windows((starts // QUAD).take(np.arange(outputs), mode="clip"), weights)


@per_axis
def fits_three_bytes(band: Band) -> bool:
    return bool(np.abs(band.weights).max() < _WEIGHT_LIMIT)


def byte_planes(band: Band, offsets: NDArray[Any], outputs: int, taps: int) -> NDArray[np.uint8]:
    """``[byte of the weight, output, tap]``, with each span at its offset, among zeros."""
    planes = np.zeros((3, outputs, taps), np.uint8)
    # A span is one item here, and may begin at any byte, so NumPy moves it whole.
    span = np.dtype(f"V{band.taps}")
    places = np.ndarray(planes.size - band.taps + 1, span, planes.data, strides=(1,))
    firsts = np.arange(0, planes.size, taps).reshape(3, outputs)[:, : band.output_size] + offsets
    places[firsts] = (band.weights >> _BYTE_SHIFTS).astype(np.uint8, order="C").view(span)[..., 0]
    return planes


@per_axis
def _best_tile(columns: Windows, channels: int, ring_quads: int) -> _BytesTile:
    """Of the roomy tiles, the least work among those that store whole sectors, if any does."""
    tiles = [_bytes_tile(_TILE_PIXELS[0], columns, channels, ring_quads)]
    for pixels in _TILE_PIXELS[1:]:
        tile = _bytes_tile(pixels, columns, channels, ring_quads)
        if tile.shared_bytes > _ROOMY_SHARED_BYTES:
            break
        tiles.append(tile)
    width = len(columns.starts)
    whole = [t for t in tiles if t.pixels == width or t.pixels * channels % _SECTOR_BYTES == 0]
    return min(whole or tiles, key=lambda tile: tile.work)


def _bytes_tile(pixels: int, columns: Windows, channels: int, ring_quads: int) -> _BytesTile:
    starts = columns.starts
    pixels = min(pixels, len(starts))
    firsts, lasts = starts[::pixels], starts[pixels - 1 :: pixels]
    reach = (lasts - firsts[: len(lasts)]).max(initial=starts[-1] - firsts[-1])
    quads = int(reach) + columns.quads
    staged_pitch, ring_pitch = quads | 1, pixels * channels | 4
    words = _CHUNK_ROWS * staged_pitch * channels + ring_quads * ring_pitch
    staging = 24 * ceil_div(quads, _WARP)
    filtering = (4 * columns.quads + 8) * ceil_div(pixels * _WARP, _THREADS)
    work = len(firsts) * ((staging + filtering) * channels + 100)
    return _BytesTile(pixels, staged_pitch, ring_pitch, 4 * words, work)


def _strip_rows(rows: Windows, blocks_per_strip: int) -> int:
    """Long strips reread the fewest rows, and short ones fill the device."""
    outputs, quads = len(rows.starts), int(rows.starts[-1] - rows.starts[0]) + 1
    for chunks in _STRIP_CHUNKS:
        # Fill whole chunks, but reread at most half as many rows again.
        advance = max(chunks * _CHUNK_ROWS // 4 - rows.quads, 2 * rows.quads)
        strip_rows = min(max(advance * outputs // quads, 1), outputs)
        if fills_device(blocks_per_strip * ceil_div(outputs, strip_rows)):
            break
    return strip_rows
