"""Bytes under integer weights, columns first, on tensor cores, by cuda_src/resize_mma.cu."""

import functools
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Layout, Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.fused.bytes import byte_planes, fits_three_bytes, shrink_bytes
from cuops.kernels.cuda.fused.stages import Images, Rounding, Stage, follows_source
from cuops.kernels.cuda.launch import (
    SHARED_BYTES,
    WIDEST_ACCESS,
    Headroom,
    compute_capability,
    fills_device,
    holds_fours,
    kernel,
    launch,
)
from cuops.resample.primitives import Band

_FILE = "resize_mma.cu"
_OCTET, _LINES, _STEP_OCTETS, _SECTOR, _THREADS = (
    sources.constant(_FILE, name)
    for name in ("OCTET", "LINES", "STEP_OCTETS", "SECTOR", "MMA_THREADS")
)
_CHUNK_OCTETS = _LINES // _OCTET
_CELL_BYTES = 16
_FIRST_CAPABILITY = 80
_TILE_GROUPS = (32, 16, 12, 8, 4, 2, 1)  # multiples of 4 employ every warp, and fill sectors
_STRIP_CHUNKS = (16, 8, 4, 2)
_MOST_TAPS = 2**24  # in one axis's table, zeros included
_LONGEST = 2**30  # rows


class _Groups(NamedTuple):
    """The runs of 8 outputs along an axis."""

    windows: NDArray[np.int32]  # the first octet of inputs, and the one past the last; both ascend
    longest: int  # window
    stride: int  # the longest from one window to the next
    most_in_a_chunk: int  # of the windows' ends

    @property
    def steps(self) -> int:
        return ceil_div(self.longest, _STEP_OCTETS)

    @property
    def taps(self) -> int:
        """Those of one output, with the zeros that fill its steps."""
        return self.steps * _STEP_OCTETS * _OCTET


@per_axis
def _groups(band: Band) -> _Groups:
    low, high = band.windows(_OCTET)
    windows = np.empty((len(low), 2), np.int32)
    firsts, ends = windows.T
    firsts[::-1] = np.minimum.accumulate(low[::-1]) // _OCTET
    ends[:] = (np.maximum.accumulate(high) + (_OCTET - 1)) // _OCTET
    together = ends.searchsorted(ends + _CHUNK_OCTETS) - np.arange(len(ends))
    stride = (firsts[1:] - firsts[:-1]).max(initial=0)
    return _Groups(windows, int((ends - firsts).max()), int(stride), int(together.max()))


class _Tile(NamedTuple):
    groups: int
    runs: int
    staged_cells: int
    ring_pitch: int
    waiting_pitch: int
    shared_bytes: int


@follows_source
def multiply_bytes(images: Images) -> Program | None:
    if compute_capability() < _FIRST_CAPABILITY:
        return None
    program = _program(images)
    return program if program and passes_probe(driver.current_device()) else None


def _program(images: Images) -> Program | None:
    bands = images.columns, images.rows
    if images.channels > 4 or images.rows.input_size >= _LONGEST:
        return None
    columns, rows = axes = tuple(map(_groups, bands))
    if any(len(groups.windows) * _OCTET * groups.taps > _MOST_TAPS for groups in axes):
        return None
    ring_octets = rows.longest - 1 + _CHUNK_OCTETS
    pitch = images.target.pitch
    at_once = pitch % _SECTOR == 0 and holds_fours(images.stage.target, pitch)
    at_once &= not images.permutes_target
    waiting_rows = 0 if at_once else _OCTET * rows.most_in_a_chunk
    tile = _widest_tile(columns, images.channels, ring_octets, waiting_rows)
    if tile is None or not all(map(fits_three_bytes, bands)):
        return None
    tiles = ceil_div(len(columns.windows), tile.groups)
    strips, strip_groups = _strips(rows, images.batch * tiles)
    blocks = images.batch * tiles * strips
    if blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "MmaShape",
        **images.writing_fields(),
        tiles=tiles,
        strips=strips,
        tile_runs=tile.runs,
        ring_octets=ring_octets,
        height=images.rows.input_size,
        width=images.columns.input_size,
        column_groups=len(columns.windows),
        row_groups=len(rows.windows),
        tile_groups=tile.groups,
        strip_groups=strip_groups,
        column_steps=columns.steps,
        row_steps=rows.steps,
        staged_cells=tile.staged_cells,
        ring_cells=ring_octets * tile.ring_pitch,
        ring_pitch=tile.ring_pitch,
        aligned_source=images.source_alignment() >= _OCTET,
        waiting_pitch=0 if at_once else tile.waiting_pitch,
    )
    function = kernel(_FILE, "resize_mma", images.channels, *[1] * images.permutes_target)
    tables = columns.windows, _weights(images.columns), rows.windows, _weights(images.rows)
    return launch(function, (blocks,), (_THREADS,), *tables, shape, shared_bytes=tile.shared_bytes)


@per_axis
def _weights(band: Band) -> NDArray[np.uint64]:
    """``[group, step, byte of the weight, output, octet]``."""
    groups = _groups(band)
    count = len(groups.windows)
    origins = (groups.windows[:, 0] * _OCTET).repeat(_OCTET)[: band.output_size]
    planes = byte_planes(band, band.starts - origins, count * _OCTET, groups.taps)
    steps = planes.view(f"V{_STEP_OCTETS * _OCTET}").reshape(3, count, _OCTET, groups.steps)
    return steps.transpose(1, 3, 0, 2).copy().view(np.uint64)


def _widest_tile(
    columns: _Groups, channels: int, ring_octets: int, waiting_rows: int
) -> _Tile | None:
    pairs = _LINES // 2
    for most in _TILE_GROUPS:
        groups = min(most, len(columns.windows))
        octets = (groups - 1) * columns.stride + columns.steps * _STEP_OCTETS
        runs = ceil_div(groups * _OCTET * channels, _LINES)
        # One more cell in each pitch keeps the banks distinct.
        ring_pitch, waiting_cells = runs * pairs + 1, runs * _LINES // _CELL_BYTES + 1
        staged_cells = max(octets * (channels * pairs + 1), waiting_rows * waiting_cells)
        shared_bytes = _CELL_BYTES * (staged_cells + ring_octets * ring_pitch)
        if shared_bytes <= SHARED_BYTES:
            return _Tile(groups, runs, staged_cells, ring_pitch, 4 * waiting_cells, shared_bytes)
    return None


def _strips(rows: _Groups, blocks_per_strip: int) -> tuple[int, int]:
    """Their number and groups. Long ones reread the fewest rows, and short ones fill the device."""
    count, octets = len(rows.windows), int(rows.windows[-1, 1] - rows.windows[0, 0])
    for chunks in _STRIP_CHUNKS:
        strips = min(ceil_div(octets, chunks * _CHUNK_OCTETS), count)
        if fills_device(blocks_per_strip * strips):
            break
    groups = ceil_div(count, strips)
    return ceil_div(count, groups), groups


@functools.cache
def passes_probe(device: int) -> bool:
    """Whether this kernel and that of `shrink_bytes` give the same bytes on `device`, the current.

    Only an emulator has confirmed where a tensor core expects its operands.
    """
    random = np.random.default_rng(0)
    images = _probe_images(random)
    programs = _program(images), shrink_bytes(images)  # under capture, this raises before a copy
    source = driver.upload(random.integers(256, size=images.stage.source.shape, dtype=np.uint8))
    results = []
    for program in programs:
        assert program is not None
        target = driver.upload(np.zeros(images.stage.target.shape, np.uint8))
        program.run(source, target)
        results.append(driver.download(target))
    if not (agree := np.array_equal(results[0], results[1])):
        warnings.warn(
            f"the tensor cores of device {device} gave wrong bytes in a test, so cuops resizes "
            "without them; please report this, with the output of `python -m cuops`",
            RuntimeWarning,
            stacklevel=1,
        )
    return agree


def _probe_images(random: np.random.Generator) -> Images:
    """An odd size, several steps, and weights of both signs that reach both ends of a byte."""

    def band(inputs: int, outputs: int) -> Band:
        weights = random.integers(-700_000, 900_000, (outputs, 24), np.int32)
        return Band(np.linspace(0, inputs - 24, outputs).astype(np.int32), weights, inputs)

    source, target = (Layout(shape, "uint8", WIDEST_ACCESS) for shape in ((61, 75, 3), (15, 20, 3)))
    bands = {axis: band(source.shape[axis], target.shape[axis]) for axis in (0, 1)}
    images = Images.of(Stage(bands, source, target, Rounding(22, 22, 1, 1, Headroom()), False))
    assert images is not None
    return images
