"""Tiles, which keep temporaries small and give the threads their tasks, and the windows in them."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cuops.core.dtypes import HostArray
from cuops.core.host import for_each
from cuops.core.shapes import Shape, ceil_div, packed_strides, with_sizes
from cuops.core.windows import Window

#: About what the main temporaries of one tile take. Threads wait for the GIL in smaller ones.
TILE_BYTES = 3 << 20
#: NumPy is slow when its innermost loop is no longer than this, as over the channels of a pixel.
SHORT_LOOP = 4
#: The temporaries of one entry in a table of positions, or of reading one index.
INDEX_BYTES = 32

# glibc keeps up to twice the largest block that it has seen freed. With less, every tile would
# fault its pages in again, which costs more than the work on them.
np.empty(4 * TILE_BYTES, np.uint8)

#: A slice of each axis, with both bounds.
Tile = tuple[slice, ...]


def all_of(shape: Shape) -> Tile:
    return tuple(slice(0, size) for size in shape)


def shape_of(tile: Tile) -> Shape:
    return tuple(part.stop - part.start for part in tile)


def replaced(tile: Tile, parts: Mapping[int, slice]) -> Tile:
    return tuple(parts.get(axis, part) for axis, part in enumerate(tile))


def cut(region: Tile, extents: Shape) -> list[Tile]:
    """Tiles of the shape `extents`, or less at an end, in row-major order."""
    along_axes = [
        [slice(at, min(at + extent, part.stop)) for at in range(part.start, part.stop, extent)]
        for part, extent in zip(region, extents, strict=True)
    ]
    return list(itertools.product(*along_axes))


def tiles_of(region: Tile, element_bytes: int, least_bytes: int = 0) -> list[Tile]:
    """Runs of row-major elements, for work that holds `element_bytes` of temporaries for each."""
    shape, most = shape_of(region), max(TILE_BYTES, least_bytes) // max(element_bytes, 1)
    if math.prod(shape) <= most:
        return [] if 0 in shape else [region]
    counts = map(ceil_div, shape, [max(most // step, 1) for step in packed_strides(shape)])
    return cut(region, tuple(map(ceil_div, shape, counts)))


def table_bytes(lengths: Iterable[int]) -> int:
    """What an element's share of tables of these lengths may be. Short ones do not count."""
    return INDEX_BYTES if max(lengths) * INDEX_BYTES > TILE_BYTES else 0


def for_each_tile(work: Callable[[Tile], None], tiles: list[Tile], input_bytes: int) -> None:
    """In any order, on as many threads as the bound on memory allows."""
    for_each(work, tiles, input_bytes=input_bytes, thread_bytes=3 * TILE_BYTES)


def pass_order(growths: Mapping[int, float]) -> list[int]:
    """The axes in the order that keeps the array small, from the factor by which each grows.

    Passes along outer axes are the fastest, so those get the larger array in a close call.
    """
    inner_first = sorted(growths, reverse=True)
    return sorted(growths, key=lambda a: math.log(growths[a]) * (1 + inner_first.index(a)))


def starts_of(window: Window, windows: slice) -> HostArray:
    """The position of the first tap of each of `windows`."""
    return np.asarray(np.arange(windows.start, windows.stop) * window.stride - window.before)


def landing(start: int, step: int, count: int, low: int, high: int) -> range:
    """Those i under `count` for which ``low <= start + i * step < high``."""
    first = min(max(ceil_div(low - start, step), 0), count)
    return range(first, max(min(ceil_div(high - start, step), count), first))


def touching(window: Window, image: slice) -> range:
    """The windows that reach into a stretch of the image."""
    low = image.start - window.extent + 1
    return landing(-window.before, window.stride, window.grid, low, image.stop)


def patches_view(x: HostArray, windows: Mapping[int, Window]) -> HostArray:
    """The patches of `x`, whose windows must all lie inside it, along ascending axes."""
    cut = max(windows) + 1
    x = x[tuple(slice(-windows[a].before if a in windows else 0, None) for a in range(cut))]
    grid = with_sizes(x.shape, windows, [w.grid for w in windows.values()])
    steps = with_sizes(x.strides, windows, [w.stride * x.strides[a] for a, w in windows.items()])
    taps = [w.taps for w in windows.values()]
    tap_steps = [w.dilation * x.strides[axis] for axis, w in windows.items()]
    shape, strides = (*grid[:cut], *taps, *grid[cut:]), (*steps[:cut], *tap_steps, *steps[cut:])
    return as_strided(x, shape, strides)
