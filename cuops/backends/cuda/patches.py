"""Launch the kernels that extract patches."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.kernels import WIDEST_ACCESS, kernel, launch
from cuops.backends.cuda.padding import mode_number, padded_axis_record, padded_row_record
from cuops.backends.cuda.patch_words import SHORT_AXIS, in_words, span
from cuops.backends.cuda.rows import long_divisor
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import AXIS_LIMIT, ceil_div, packed_strides
from cuops.plans.elements import STORAGE
from cuops.plans.padding import Edge
from cuops.plans.patches import ExtractPatches
from cuops.plans.windows import Sweep, Window, sweep, whole_axis

_FILE = "patches.cu"
_NARROW_BYTES = 4  # up to here, working out each word's source costs more than moving it
_TILE_WORDS = (8192, 4096, 2048, 1024)  # the largest that fits is taken
_BOX_BYTES = 20 << 10  # leaves room for several blocks on a multiprocessor


class _Outside(NamedTuple):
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
        axes = [padded_axis_record(window.size, self.edge) for window in reversed(windows)]
        padding = {"axis": axes, "row": self.row, "mode": mode_number(self.edge)}
        return {"fill": {"bits": bits}, "padding": padding}


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    item = STORAGE[source.element].itemsize
    most = min(source.alignment, target.alignment) // item
    swept = sweep(source.shape, plan.axes, plan.windows)
    width, words = in_words(swept, most)
    word_bytes = width * item
    row = padded_row_record(swept, width, item, plan.pad_mode)
    outside = _Outside(plan.fill, plan.pad_mode, row)
    if word_bytes <= _NARROW_BYTES:
        for limit in _TILE_WORDS:
            tiling = _tiling(words, limit)
            if tiling and tiling.pays(word_bytes):
                return _by_tiles(tiling, word_bytes, outside)
    return _by_words(words, word_bytes, outside)


def _by_words(words: Sweep, word_bytes: int, outside: _Outside) -> Program:
    channels = Window(words.inner, words.inner, 1, 1, 0, 1)
    windows = [*words.windows, *[channels] * (words.inner > 1)]
    sizes = tuple(window.size for window in windows)
    patch_words = math.prod(window.taps for window in windows)
    count = words.outer * math.prod(window.grid for window in windows) * patch_words
    axes = [
        {
            **window._asdict(),
            "grid": long_divisor(window.grid),
            "taps": long_divisor(window.taps),
            "image_step": step,
        }
        for window, step in zip(windows, packed_strides(sizes), strict=True)
    ]
    shape = sources.record(
        _FILE,
        "WordShape",
        axis=axes[::-1],
        patch_words=long_divisor(patch_words),
        image_words=math.prod(sizes),
        words=count,
        axes=len(axes),
        **outside.fields(windows),
    )
    short = max(count, words.outer * math.prod(sizes), *map(span, windows)) < AXIS_LIMIT
    threads = sources.constant(_FILE, "PATCH_THREADS")
    blocks = ceil_div(count, threads * sources.constant(_FILE, "WORDS_PER_THREAD"))
    function = kernel(
        _FILE, "extract_words", word_bytes, "u32" if short else "u64", outside.repeats
    )
    return launch(function, (blocks,), (threads,), shape)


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


class _Tiling(NamedTuple):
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
        group = sources.constant(_FILE, "GROUP")
        groups = ceil_div(self.axes[-1].staged * self.inner, group)
        return (groups + (groups % 8 == 0)) * group

    @property
    def blocks(self) -> int:
        return math.prod(axis.tiles for axis in self.axes)

    def pays(self, word_bytes: int) -> bool:
        """Whether the box fits, and is not mostly gaps between the taps."""
        box = self.rows * self.pitch
        fits = self.rows <= sources.constant(_FILE, "TILE_ROWS") and box * word_bytes <= _BOX_BYTES
        return fits and box <= 2 * self.words and self.blocks < AXIS_LIMIT


def _tiling(words: Sweep, limit: int) -> _Tiling | None:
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
    return _Tiling(axes[::-1], words.inner)


def _by_tiles(tiling: _Tiling, word_bytes: int, outside: _Outside) -> Program:
    table = _table(tiling, word_bytes)
    cut = next((axis for axis in tiling.axes[::-1] if axis.tiles > 1), tiling.axes[0])
    shape = sources.record(
        _FILE,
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
        kernel(_FILE, "extract_tiles", word_bytes, outside.repeats),
        (tiling.blocks,),
        (sources.constant(_FILE, "PATCH_THREADS"),),
        driver.upload(table),
        shape,
        shared_bytes=tiling.rows * tiling.pitch * word_bytes,
    )


def _tile_axes(tiling: _Tiling) -> list[dict[str, int]]:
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
    columns["staged"] = tiling.pitch // sources.constant(_FILE, "GROUP")
    for name in ("size", "before", "tile_step"):
        columns[name] *= tiling.inner
    return records


def _table(tiling: _Tiling, word_bytes: int) -> NDArray[np.uint16]:
    """Where in the box each word of a tile lies, in a row for each misalignment of the tile."""
    staged = tuple(axis.staged for axis in tiling.axes[:-1])
    windows, taps = [], []
    for axis, pitch in zip(
        tiling.axes, (*packed_strides(staged, tiling.pitch), tiling.inner), strict=True
    ):
        windows.append(np.arange(axis.windows) * axis.window.stride // axis.step * pitch)
        taps.append(np.arange(axis.window.taps) * axis.window.dilation // axis.step * pitch)
    places = np.ravel(sum(np.ix_(*windows, *taps, np.arange(tiling.inner)))) * word_bytes
    group = sources.constant(_FILE, "GROUP")
    shifted = np.arange(group)[:, None] + np.arange(ceil_div(places.size, group) * group)
    return np.asarray(places.take(shifted, mode="clip"), np.uint16)
