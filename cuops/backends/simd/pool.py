"""Max pooling, by simd_src/pool.cpp."""

import math

from cuops.backends.protocol import Layout, Program
from cuops.backends.simd import launch
from cuops.backends.simd.sliding import Geometry, numbered_geometry, row_tiles, total_bytes
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.pooling import Pooling
from cuops.plans.windows import term_steps

_TILE_BYTES = 32 << 10  # of the image, so that a copy of them stays in the nearest cache
_MOST_COPIED = launch.SCRATCH_BYTES // 2
_MOST_ROW = 8192  # windows times channels
_FEW_LANES, _MANY_TAPS = 4, 256  # NumPy's reductions beat vectors that are this empty


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program | None:
    numbered = numbered_geometry(plan)
    if numbered is None or source.element not in launch.DTYPES:
        return None
    geometry, numbering = numbered
    taps = math.prod([window.taps for window in geometry.windows])
    if math.prod(geometry.grid[2:]) < _FEW_LANES and taps > _MANY_TAPS:
        return None
    item = STORAGE[source.element].itemsize
    tile = _tile(geometry, item)
    if tile is None:
        return None
    fields = launch.job(
        *geometry.fields(),
        *geometry.grid,
        *tile,
        *numbering,
        launch.DTYPES[source.element],
        STORAGE[indices.element].itemsize,
        _copied(geometry, tile) * item,
    )
    return launch.program("max_pool", fields, total_bytes(source, values, indices))


def _tile(geometry: Geometry, item: int) -> list[int] | None:
    """The shape of a tile of windows, or None if even one window is too large to copy."""
    z, y, x = geometry.windows
    windows = _TILE_BYTES // (item * z.stride * y.stride * x.stride)

    # Tiles read again the rows that they share, so each is at least twice as high as those.
    least = [max(2 * ceil_div(w.extent - w.stride, w.stride), 1) for w in (z, y)]
    tile = row_tiles(geometry.grid, (*least, 1, 1), _MOST_ROW, windows)
    for axis in range(4):
        while tile[axis] > 1 and _copied(geometry, tile) * item > _MOST_COPIED:
            tile[axis] = ceil_div(tile[axis], 2)
    return tile if _copied(geometry, tile) * item <= _MOST_COPIED else None


def _copied(geometry: Geometry, tile: list[int]) -> int:
    """The most elements that a tile's copy of the image holds, as it is or sorted into phases."""
    depth, height, width = (
        min((count - 1) * w.stride + w.extent, w.size)
        for count, w in zip(tile, geometry.windows, strict=False)
    )
    x = geometry.windows[2]
    taps_on, windows_back = term_steps(x)
    phases = min(x.taps, taps_on) * (tile[2] + (x.taps - 1) // taps_on * windows_back)
    return depth * height * max(width, phases) * tile[3]
