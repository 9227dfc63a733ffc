"""Extract patches by tiles, each of which stages its box of the image in shared memory."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.patches.padding import Outside
from cuops.backends.cuda.patches.words import SHORT_AXIS, span
from cuops.backends.protocol import Program
from cuops.plans.base import AXIS_LIMIT, ceil_div, packed_strides
from cuops.plans.windows import Sweep, Window, whole_axis

_FILE = "patch_tiles.cu"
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
    columns["staged"] = tiling.pitch // sources.constant(_FILE, "GROUP")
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
    group = sources.constant(_FILE, "GROUP")
    shifted = np.arange(group)[:, None] + np.arange(ceil_div(places.size, group) * group)
    return np.asarray(places.take(shifted, mode="clip"), np.uint16)
