"""Max pooling, unpooling and their transposes, by simd_src/pool.cpp and unpool.cpp."""

import math
from typing import NamedTuple

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import INTEGERS, STORAGE, HostArray, sum_dtype
from cuops.core.shapes import Shape, ceil_div, packed_strides
from cuops.core.windows import Window, overlap, term_steps
from cuops.kernels.simd import launch
from cuops.kernels.simd.tiles import (
    Volume,
    item_fields,
    numbered_geometry,
    row_tiles,
    tile_shape,
    total_bytes,
)
from cuops.pooling.plan import NumberedWindows, Picking, Pooling, Unpooling

_TILE_BYTES = 32 << 10  # of the image, so that a copy of them stays in the nearest cache
_MOST_COPIED = launch.SCRATCH_BYTES // 2
_MOST_ROW = 8192  # windows times channels
_FEW_LANES, _MANY_TAPS = 4, 256  # NumPy's reductions beat vectors that are this empty


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program | None:
    numbered = numbered_geometry(plan)
    if numbered is None or source.dtype_name not in launch.DTYPES:
        return None
    geometry, numbering = numbered
    taps = math.prod([window.taps for window in geometry.windows])
    if math.prod(geometry.grid[2:]) < _FEW_LANES and taps > _MANY_TAPS:
        return None
    item = STORAGE[source.dtype_name].itemsize
    tile = _tile(geometry, item)
    if tile is None:
        return None
    fields = launch.job(
        *geometry.fields(),
        *geometry.grid,
        *tile,
        *numbering,
        launch.DTYPES[source.dtype_name],
        STORAGE[indices.dtype_name].itemsize,
        _copied(geometry, tile) * item,
    )
    return launch.program("max_pool", fields, total_bytes(source, values, indices))


def _tile(geometry: Volume, item: int) -> list[int] | None:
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


def _copied(geometry: Volume, tile: list[int]) -> int:
    """The most elements that a tile's copy of the image holds, as it is or sorted into phases."""
    depth, height, width = (
        min((count - 1) * w.stride + w.extent, w.size)
        for count, w in zip(tile, geometry.windows, strict=False)
    )
    x = geometry.windows[2]
    taps_on, windows_back = term_steps(x)
    phases = min(x.taps, taps_on) * (tile[2] + (x.taps - 1) // taps_on * windows_back)
    return depth * height * max(width, phases) * tile[3]


_TILE_ELEMENTS = 1 << 13
_MOST_ELEMENTS = 1 << 17  # of a tile of sums
_MOST_LANES = 1 << 14  # windows times channels in a row; each takes up to 44 bytes of scratch
_ROW_LANES = 8192
_FEW_TAPS = 16
_MOST_UNITS = (8, 16, 64)  # along z, y and x


class _Locator(NamedTuple):
    """What `Locator` in the kernels reads."""

    geometry: Volume
    numbering: list[launch.Field]
    index_dtype_name: str

    def job(self, sizes: Shape, tile: list[int], row: int, *more: int) -> bytes:
        """For tiles of `sizes`, each of which meets at most `row` windows along x."""
        index = STORAGE[self.index_dtype_name]
        head = (*self.geometry.fields(), *sizes, *tile, *self.numbering)
        return launch.job(*head, index.itemsize, index.kind == "i", row, *more)


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program | None:
    locator = _locator(plan, index)
    if locator is None or (plan.sums and source.dtype_name not in launch.DTYPES):
        return None
    geometry = locator.geometry
    tile, row = _image_tile(geometry)
    if row * tile[3] > _MOST_LANES:
        return None
    if plan.sums:
        kernel = "unpool_sums"
        own = [launch.DTYPES[source.dtype_name], launch.DTYPES[sum_dtype(source.dtype_name)]]
    else:
        small = math.prod([window.taps for window in geometry.windows]) <= _FEW_TAPS
        kernel = "max_unpool"
        own = [*item_fields(source.dtype_name), small and not overlap(geometry.windows)]
    fields = locator.job(geometry.sizes, tile, row, *own)
    check = _check_job(plan, locator) if plan.check else b""
    work = total_bytes(source, index, target)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        if check and (rest := launch.launch("check_unpool", check, [indices], indices.nbytes)):
            position = indices.size - rest
            raise plan.bad_index(int(indices.flat[position]), position)
        launch.launch(kernel, fields, [indices, values, out], work)

    return Program(run, len(fields) + len(check))


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program | None:
    locator = _locator(plan, index)
    if locator is None or plan.sums or plan.last_only:
        return None
    geometry = locator.geometry
    per_window = math.prod([window.stride for window in geometry.windows])
    tile = row_tiles(
        geometry.grid, (1, 1, 1, 1), _ROW_LANES // per_window, _TILE_ELEMENTS // per_window
    )
    copied = tile[3]
    for count, window in zip(tile, geometry.windows, strict=False):
        copied *= min((count - 1) * window.stride + window.extent, window.size)
    if copied * STORAGE[source.dtype_name].itemsize > launch.SCRATCH_BYTES // 2:
        return None
    fields = locator.job(geometry.grid, tile, tile[2], *item_fields(source.dtype_name), copied)
    work = total_bytes(source, index, target)

    def run(image: HostArray, indices: HostArray, out: HostArray) -> None:
        launch.launch("pick", fields, [indices, image, out], work)

    return Program(run, len(fields))


def _check_job(plan: Unpooling, locator: _Locator) -> bytes:
    grid, spatial = locator.geometry.grid, [plan.axes[axis] for axis in plan.spatial]
    taps = tuple(axis.window.taps for axis in spatial)
    counts_taps = tuple(axis.tap_step for axis in spatial) == packed_strides(taps)
    tile = row_tiles(grid, (1, 1, 1, 1), _ROW_LANES, _TILE_ELEMENTS)
    return locator.job(grid, tile, tile[2], counts_taps * math.prod(taps))


def _locator(plan: NumberedWindows, index: Layout) -> _Locator | None:
    numbered = numbered_geometry(plan)
    if numbered is None or index.dtype_name not in INTEGERS or not _codes_ascend(plan):
        return None
    return _Locator(*numbered, index.dtype_name)


def _codes_ascend(plan: NumberedWindows) -> bool:
    """Whether the indices of a window's elements do so in row-major order."""
    span = 0
    for axis in reversed(plan.spatial):
        window, step, tap_step = plan.axes[axis]
        between = window.dilation * step + tap_step
        if window.taps > 1 and not span < between < 2**31 // window.taps:
            return False
        span += (min(window.taps, ceil_div(window.size, window.dilation)) - 1) * between
    return True


def _image_tile(geometry: Volume) -> tuple[list[int], int]:
    """The shape of a tile of the image, and the most windows along x that touch it."""
    units = list(map(_unit, geometry.windows, _MOST_UNITS))
    least = list(map(min, units, geometry.sizes))
    x = geometry.windows[2]

    def touching(width: int) -> int:
        return min(ceil_div(width + x.extent - 1, x.stride), x.grid)

    row = min(_MOST_ELEMENTS // (least[0] * least[1]), _ROW_LANES)
    # Channels are cut only where the least width has too many, or meets too many windows.
    most = min(row // least[2], _MOST_LANES // touching(least[2]))
    channels = tile_shape((geometry.channels,), (1,), most)[0]
    tile = row_tiles((*geometry.sizes[:3], channels), (*units, channels), row, _TILE_ELEMENTS)
    return tile, touching(tile[2])


def _unit(window: Window, most: int) -> int:
    """Whole strides, and so many that few windows touch two tiles."""
    shared = max(window.extent - window.stride, int(window.before % window.stride > 0))
    return min(max(8 * ceil_div(shared, window.stride), 1) * window.stride, most)
