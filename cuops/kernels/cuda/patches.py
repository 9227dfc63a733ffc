"""Extract, fold and blend patches."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div, packed_strides
from cuops.core.windows import Edge, Sweep, Window, most_terms, sweep, term_steps, whole_axis
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.launch import (
    C_TYPES,
    WIDEST_ACCESS,
    Headroom,
    access_bytes,
    kernel,
    launch,
    power_of_two,
    scale_for,
)
from cuops.kernels.cuda.tiles import sliding_axis
from cuops.patches.grids import Starts
from cuops.patches.plan import ExtractPatches, FoldPatches, PatchAxis, axes_of
from cuops.patches.weights import FEW_CHANNELS, Weights, outer_product

#: Positions under this leave room for a tile's overhang in 32 bits.
SHORT_AXIS = 2**30


def span(window: Window) -> int:
    """A bound on every position, step and length along the axis, padding included."""
    return window.size + abs(window.before) + window.grid * window.stride + window.extent


def in_words(sweep: Sweep, most: int, *, whole_rows: bool = True) -> tuple[int, Sweep]:
    """The elements in a word, a power of two up to `most`, and the sweep counted in such words.

    Without `whole_rows`, the last word of an image's row may reach past its end.
    """
    *others, last = sweep.windows
    if last.dilation > 1 or span(last) * sweep.inner >= SHORT_AXIS:
        width = access_bytes(most, sweep.inner)
        return width, sweep._replace(inner=sweep.inner // width)
    # The taps of a patch row lie side by side with their channels, so a word may cross pixels.
    runs = {
        name: getattr(last, name) * sweep.inner for name in ("size", "taps", "stride", "before")
    }
    width = access_bytes(most, *(run for name, run in runs.items() if whole_rows or name != "size"))
    last = last._replace(**{name: ceil_div(run, width) for name, run in runs.items()})
    return width, Sweep(sweep.outer, (*others, last), 1)


_PADDING_FILE = "padding.cuh"
#: An axis or a pixel that is longer has no padding within it, so any length may stand for it.
_LONGEST = AXIS_LIMIT - 1


class Outside(NamedTuple):
    """What a tap outside the image reads."""

    fill: bytes
    edge: Edge
    row: dict[str, Any]  # the struct PaddedRow

    @property
    def repeats(self) -> int:
        return int(self.edge != "constant")

    def fields(self, windows: list[Window]) -> dict[str, Any]:
        """The fields that both kernels' shapes have for it."""
        bits = np.frombuffer(self.fill * (WIDEST_ACCESS // len(self.fill)), np.uint32)
        axes = [_padded_axis_record(window.size, self.edge) for window in reversed(windows)]
        padding = {"axis": axes, "row": self.row, "mode": _mode_number(self.edge)}
        return {"fill": {"bits": bits}, "padding": padding}


def _mode_number(edge: Edge) -> int:
    return 0 if edge == "constant" else sources.constant(_PADDING_FILE, f"PAD_{edge.upper()}")


def _padded_axis_record(size: int, edge: Edge) -> dict[str, int]:
    """The struct PaddedAxis."""
    size = min(size, _LONGEST)
    return {"lap": max(size - (edge == "reflect"), 1), "last": size - 1}


def padded_row_record(sweep: Sweep, width: int, item: int, edge: Edge) -> dict[str, Any]:
    """The struct PaddedRow, for words of `width` elements of `item` bytes."""
    unit, last = math.gcd(width, sweep.inner), sweep.windows[-1]
    return {
        "pixels": _padded_axis_record(last.size, edge),
        "pixel_units": min(sweep.inner // unit, _LONGEST),
        "before": last.before,
        "unit_bytes": unit * item,
    }


def weight_tables(weights: Weights, row_length: int, sums: str) -> list[NDArray[Any]]:
    """The kernel's `weights` and `row_weights`, for patch rows of `row_length` elements."""
    *rows, last = weights.arrays()
    tables = np.repeat(last, row_length // weights.shape[-1], -1), outer_product(rows)
    return [table.astype(sums).ravel() for table in tables]


def weight_axes(words: Sweep, separable: bool) -> list[PatchAxis]:
    """The axes with the steps of `weight_tables`, which patches and a pixel's words share."""
    *rows, column, channels = (axis._replace(grid_step=0) for axis in axes_of(words))
    unit = words.inner * (column.window.taps if separable else 1)
    rows = [axis._replace(tap_step=axis.tap_step // unit) for axis in rows]
    return [*rows, column._replace(tap_step=1), channels]


_TILES_FILE = "patch_tiles.cu"
_BOX_BYTES = 20 << 10  # leaves room for several blocks on a multiprocessor


class _TileAxis(NamedTuple):
    """How a tile covers one axis: so many `windows`, which read every `step`th position."""

    window: Window
    windows: int
    step: int

    @property
    def tiles(self) -> int:
        return ceil_div(self.window.grid, self.windows)

    @property
    def staged(self) -> int:
        return ((self.windows - 1) * self.window.stride + self.window.extent - 1) // self.step + 1


class Tiling(NamedTuple):
    axes: list[_TileAxis]  # the outer one first
    inner: int

    @property
    def words(self) -> int:
        return math.prod(axis.windows * axis.window.taps for axis in self.axes) * self.inner

    @property
    def rows(self) -> int:
        return math.prod(axis.staged for axis in self.axes[:-1])

    @property
    def pitch(self) -> int:
        """The words in a staged row: whole groups, and off the period of the banks."""
        group = sources.constant(_TILES_FILE, "GROUP")
        groups = ceil_div(self.axes[-1].staged * self.inner, group)
        return (groups + (groups % 8 == 0)) * group

    @property
    def blocks(self) -> int:
        return math.prod(axis.tiles for axis in self.axes)

    def pays(self, word_bytes: int) -> bool:
        """Whether the box fits, and is not mostly gaps between the taps."""
        box = self.rows * self.pitch
        fits = (
            self.rows <= sources.constant(_TILES_FILE, "TILE_ROWS")
            and box * word_bytes <= _BOX_BYTES
        )
        return fits and box <= 2 * self.words and self.blocks < AXIS_LIMIT


def tiling_of(words: Sweep, limit: int) -> Tiling | None:
    """Tiles of at most `limit` words, each a contiguous stretch of whole patches."""
    windows = [whole_axis(words.outer), *words.windows]
    room = limit // (math.prod(window.taps for window in windows) * words.inner)
    if not room or max(span(windows[-1]) * words.inner, *map(span, windows)) >= SHORT_AXIS:
        return None
    axes: list[_TileAxis] = []
    for window in reversed(windows):
        count = ceil_div(window.grid, ceil_div(window.grid, max(room, 1)))
        room //= window.grid
        # Rows in the gaps of a dilated window are left out; a row itself is staged whole.
        step = math.gcd(window.dilation, window.stride if count > 1 else 0) if axes else 1
        axes.append(_TileAxis(window, count, step))
    return Tiling(axes[::-1], words.inner)


def by_tiles(tiling: Tiling, word_bytes: int, outside: Outside) -> Program:
    table = _table(tiling, word_bytes)
    cut = next((axis for axis in tiling.axes[::-1] if axis.tiles > 1), tiling.axes[0])
    shape = sources.record(
        _TILES_FILE,
        "TileShape",
        axis=_tile_axes(tiling)[::-1],
        line_tiles=cut.tiles,
        line_words=tiling.words // cut.windows * cut.window.grid,
        axes=len(tiling.axes),
        rows=tiling.rows,
        tile_words=tiling.words,
        table_pitch=table.shape[1],
        **outside.fields([axis.window for axis in tiling.axes]),
    )
    return launch(
        kernel(_TILES_FILE, "extract_tiles", word_bytes, outside.repeats),
        (tiling.blocks,),
        (sources.constant(_TILES_FILE, "PATCH_THREADS"),),
        table,
        shape,
        shared_bytes=tiling.rows * tiling.pitch * word_bytes,
    )


def _tile_axes(tiling: Tiling) -> list[dict[str, int]]:
    steps = packed_strides(tuple(axis.window.size for axis in tiling.axes), tiling.inner)
    records = [
        {
            "tiles": axis.tiles,
            "staged": axis.staged,
            "size": axis.window.size,
            "before": axis.window.before,
            "tile_step": axis.windows * axis.window.stride,
            "staged_step": axis.step,
            "image_step": step,
        }
        for axis, step in zip(tiling.axes, steps, strict=True)
    ]
    columns = records[-1]
    columns["staged"] = tiling.pitch // sources.constant(_TILES_FILE, "GROUP")
    for name in ("size", "before", "tile_step"):
        columns[name] *= tiling.inner
    return records


def _table(tiling: Tiling, word_bytes: int) -> NDArray[np.uint16]:
    """Where in the box each word of a tile lies, in a row for each misalignment of the tile."""
    staged = tuple(axis.staged for axis in tiling.axes[:-1])
    windows, taps = [], []
    for axis, pitch in zip(
        tiling.axes, (*packed_strides(staged, tiling.pitch), tiling.inner), strict=True
    ):
        windows.append(np.arange(axis.windows) * axis.window.stride // axis.step * pitch)
        taps.append(np.arange(axis.window.taps) * axis.window.dilation // axis.step * pitch)
    places = np.ravel(sum(np.ix_(*windows, *taps, np.arange(tiling.inner)))) * word_bytes
    group = sources.constant(_TILES_FILE, "GROUP")
    shifted = np.arange(group)[:, None] + np.arange(ceil_div(places.size, group) * group)
    return np.asarray(places.take(shifted, mode="clip"), np.uint16)


_EXTRACT_FILE = "patches.cu"
_NARROW_BYTES = 4  # up to here, working out each word's source costs more than moving it
_TILE_WORDS = (8192, 4096, 2048, 1024)  # the largest that fits is taken


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    item = STORAGE[source.dtype_name].itemsize
    most = min(source.alignment, target.alignment) // item
    windows, places = zip(*map(_in_strides, plan.windows, plan.starts()), strict=True)
    swept = sweep(source.shape, plan.axes, windows)
    width, words = in_words(swept, most)
    word_bytes = width * item
    row = padded_row_record(swept, width, item, plan.pad_mode)
    outside = Outside(plan.fill, plan.pad_mode, row)
    if word_bytes <= _NARROW_BYTES and not plan.uneven:
        for limit in _TILE_WORDS:
            tiling = tiling_of(words, limit)
            if tiling and tiling.pays(word_bytes):
                return by_tiles(tiling, word_bytes, outside)
    tables = dict(zip(_in_sweep(source.shape, plan.axes), places, strict=True))
    uneven = {number: table for number, table in tables.items() if table is not None}
    return _by_words(words, uneven, word_bytes, outside, target.alignment)


def _in_strides(window: Window, starts: Starts) -> tuple[Window, Starts]:
    """Uneven starts as multiples of the longest stride that divides them, which words must too."""
    if starts is None:
        return window, None
    stride = int(np.gcd.reduce(starts))
    return window._replace(stride=stride), starts // stride


def _in_sweep(shape: Shape, axes: tuple[int, ...]) -> list[int]:
    """The number of each spatial axis among the windows of its sweep."""
    parted = [math.prod(shape[a + 1 : b]) != 1 for a, b in itertools.pairwise(axes)]
    return [number + sum(parted[:number]) for number in range(len(axes))]


def _joined(tables: Collection[NDArray[np.int64]]) -> tuple[NDArray[np.int32], list[int]]:
    """One table of all, and where each begins in it."""
    firsts = [0, *itertools.accumulate(map(len, tables))]
    return np.concatenate(list(tables), dtype=np.int32), firsts[:-1]


def _by_words(
    words: Sweep,
    uneven: dict[int, NDArray[np.int64]],
    word_bytes: int,
    outside: Outside,
    alignment: int,
) -> Program:
    """`uneven` has the places of some of the windows, by number. `alignment` is the target's."""
    family, tables, firsts = "extract", [], {}
    if uneven:
        places, begins = _joined(uneven.values())
        family, tables, firsts = "extract_uneven", [places], dict(zip(uneven, begins, strict=True))
    channels = Window(words.inner, words.inner, 1, 1, 0, 1)
    windows = [*words.windows, *[channels] * (words.inner > 1)]
    sizes = tuple(window.size for window in windows)
    patch_words = math.prod(window.taps for window in windows)
    count = words.outer * math.prod(window.grid for window in windows) * patch_words
    axes = [
        {**window._asdict(), "image_step": step, "table": firsts.get(number, -1)}
        for number, (window, step) in enumerate(zip(windows, packed_strides(sizes), strict=True))
    ]
    shape = sources.record(
        _EXTRACT_FILE,
        "WordShape",
        axis=axes[::-1],
        patch_words=patch_words,
        image_words=math.prod(sizes),
        words=count,
        axes=len(axes),
        **outside.fields(windows),
    )
    source_words, row = words.outer * math.prod(sizes), windows[-1]
    short = max(count, source_words, *map(span, windows)) < AXIS_LIMIT
    threads = sources.constant(_EXTRACT_FILE, "PATCH_THREADS")
    blocks = ceil_div(count, threads * sources.constant(_EXTRACT_FILE, "WORDS_PER_THREAD"))
    run_bytes = sources.constant(_EXTRACT_FILE, "RUN_BYTES")
    in_runs = row.dilation == 1 and access_bytes(row.taps * word_bytes, alignment) >= run_bytes
    if short and in_runs and word_bytes <= _NARROW_BYTES:
        function = kernel(_EXTRACT_FILE, f"{family}_runs", word_bytes, outside.repeats)
        blocks = ceil_div(blocks, run_bytes // word_bytes)
        return launch(function, (blocks,), (threads,), shape, np.uint32(source_words), *tables)
    function = kernel(
        _EXTRACT_FILE, f"{family}_words", word_bytes, "u32" if short else "u64", outside.repeats
    )
    return launch(function, (blocks,), (threads,), shape, *tables)


_FOLD_FILE = "fold_terms.cuh"
_SUM_BYTES = 32  # for each row that a thread holds in registers
_BLOCK_COLUMNS = 64  # a block is this wide, unless there are few columns or few rows


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    swept = sweep(target.shape, plan.axes, plan.windows)
    source_item, target_item = (
        STORAGE[source.dtype_name].itemsize,
        STORAGE[target.dtype_name].itemsize,
    )
    most, pitch = source.alignment // source_item, swept.windows[-1].size * swept.inner
    if plan.only_moves(source.dtype_name, target.dtype_name):
        width, words = in_words(swept, min(most, target.alignment // target_item))
        function = kernel("fold.cu", "place_patches", width * source_item)
        return _launch(function, words, pitch // width, plan.mean, Headroom())
    sums = plan.sums(source.dtype_name, target.dtype_name)
    types = C_TYPES[source.dtype_name], C_TYPES[target.dtype_name], C_TYPES[sums]
    most = min(most, WIDEST_ACCESS // target_item, _SUM_BYTES // STORAGE[sums].itemsize)
    width, words = in_words(swept, most, whole_rows=False)
    slack = plan.slack(sums)
    room = Headroom.of(scale_for(_gain(plan), slack), slack, target.dtype_name)
    if plan.uneven:
        return _fold_uneven(plan, target.shape, types, sums, room)
    if plan.weights is None:
        function = kernel("fold.cu", "fold_patches", *types, width)
        return _launch(function, words, pitch, plan.mean, room)
    if swept.inner > FEW_CHANNELS:  # a word stays within a pixel, and so has one weight
        width = access_bytes(most, swept.inner)
        words = swept._replace(inner=swept.inner // width)
    separable = plan.weights.separable
    function = kernel("blend.cu", "blend_patches", *types, width, int(separable))
    tables = weight_tables(plan.weights, words.windows[-1].taps * width, sums)
    program = _launch(
        function, words, pitch, plan.mean, room, tables, weight_axes(words, separable)
    )
    return Program(program.run, program.table_bytes + plan.weights.nbytes)


_UNEVEN_FILE = "fold_uneven.cu"


def _fold_uneven(
    plan: FoldPatches, image: Shape, types: tuple[str, ...], sums: str, room: Headroom
) -> Program:
    swept = sweep(image, plan.axes, plan.windows)
    images, *axes = axes_of(swept)
    numbers, absent = _in_sweep(image, plan.axes), PatchAxis(whole_axis(1), 0, 0, 0)
    pairs = [(absent, absent)] * (3 - len(numbers))
    pairs += [(axes[n], absent if n + 1 in numbers else axes[n + 1]) for n in numbers]
    tables = [
        np.arange(window.grid) * window.stride - window.before if table is None else table
        for window, table in zip(plan.windows, plan.starts(), strict=True)
    ]
    starts, firsts = _joined([np.zeros(1, np.int64)] * (3 - len(tables)) + tables)
    weights = plan.weights or Weights.of([np.ones(window.taps) for window in plan.windows])
    columns = swept.windows[-1].size * swept.inner
    rows = math.prod(image) // columns
    across = ceil_div(columns, sources.constant(_UNEVEN_FILE, "COLUMNS_PER_THREAD"))
    down = ceil_div(rows, sources.constant(_UNEVEN_FILE, "ROWS_PER_THREAD"))
    block = _block(across, down)
    column_blocks = ceil_div(across, block[0])
    shape = sources.record(
        _UNEVEN_FILE,
        "UnevenShape",
        **{
            name: _uneven_axis(*pair, first)
            for name, pair, first in zip("zyx", pairs, firsts, strict=True)
        },
        column_blocks=column_blocks,
        rows=rows,
        columns=columns,
        image_step=images.grid_step,
        separable=weights.separable,
        weighted=plan.weights is not None,
        mean=plan.mean,
        headroom=room._asdict(),
    )
    program = launch(
        kernel(_UNEVEN_FILE, "fold_uneven", *types),
        (column_blocks * ceil_div(down, block[1]),),
        block,
        starts,
        *weight_tables(weights, weights.shape[-1], sums),
        shape,
    )
    return Program(program.run, program.table_bytes + weights.nbytes)


def _uneven_axis(axis: PatchAxis, following: PatchAxis, table: int) -> dict[str, int]:
    """The struct UnevenAxis."""
    names = ("size", "dilation", "grid", "taps", "extent")
    return {
        **{name: getattr(axis.window, name) for name in names},
        "following": following.window.size,
        "grid_step": axis.grid_step,
        "tap_step": axis.tap_step,
        "following_step": following.grid_step,
        "table": table,
    }


def _gain(plan: FoldPatches) -> float:
    """How many times the largest term a partial sum can be."""
    if plan.weights is None:
        return plan.terms
    peak = math.prod([float(abs(factor).max()) for factor in plan.weights.arrays()])
    return 1 if plan.mean else plan.terms * peak


def _launch(
    function: driver.Kernel,
    words: Sweep,
    pitch: int,
    mean: bool,
    room: Headroom,
    tables: Sequence[driver.DeviceArray] = (),
    *table_axes: list[PatchAxis],
) -> Program:
    rows = words.outer * math.prod(window.size for window in words.windows[:-1])
    columns = words.windows[-1].size * words.inner
    per_thread = sources.constant(_FOLD_FILE, "ROWS_PER_THREAD")
    block = _block(columns, ceil_div(rows, per_thread))
    column_blocks = ceil_div(columns, block[0])
    common = {"column_blocks": column_blocks, "rows": rows, "columns": columns, "mean": mean}
    shapes = [
        sources.record(
            _FOLD_FILE,
            "FoldShape",
            **_axis_fields(axes),
            **common,
            pitch=pitch,
            headroom=room._asdict(),
        )
        for axes in (axes_of(words), *table_axes)
    ]
    grid = (column_blocks * ceil_div(rows, block[1] * per_thread),)
    return launch(function, grid, block, *tables, *shapes)


def _block(columns: int, row_groups: int) -> tuple[int, int]:
    """The block's width and height. It has a thread for each of its rows."""
    threads = sources.constant(_FOLD_FILE, "FOLD_THREADS")
    width = max(
        power_of_two(min(columns, _BLOCK_COLUMNS)),
        threads // power_of_two(row_groups),
        sources.constant(_FOLD_FILE, "ROWS_PER_THREAD"),
    )
    return width, threads // width


def _axis_fields(axes: list[PatchAxis]) -> dict[str, Any]:
    images, *row_axes, column_axis, channels = axes
    records, term_step = [], [_term_step(column_axis)]
    for axis in reversed(row_axes):
        if axis.window == whole_axis(axis.window.size):
            # It may be too long for the fields of a window, which are not read.
            unused = axis.window._replace(grid=0)
            records.append(_axis_record(axis._replace(window=unused), 0))
        else:
            records.append(_axis_record(axis, len(term_step)))
            term_step.append(_term_step(axis))
    return {
        "row_axis": records,
        "row_axes": len(records),
        "column_axis": _axis_record(column_axis, 0),
        "channels": channels.window.size,
        "channel_step": channels.grid_step,
        "image_step": images.grid_step,
        "term_step": term_step,
    }


def _term_step(axis: PatchAxis) -> int:
    taps_on, windows_back = term_steps(axis.window)
    step = taps_on * axis.tap_step - windows_back * axis.grid_step
    return step if most_terms(axis.window) > 1 else 0  # an unused one might not fit 64 bits


def _axis_record(axis: PatchAxis, loop: int) -> dict[str, Any]:
    return {
        "window": sliding_axis(axis.window),
        "size": axis.window.size,
        "grid_step": axis.grid_step,
        "tap_step": axis.tap_step,
        "loop": loop,
    }
