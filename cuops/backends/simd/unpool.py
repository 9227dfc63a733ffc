"""Max unpooling, its check, and its transpose, by simd_src/unpool.cpp."""

import math
from typing import NamedTuple

from cuops.backends.host import HostArray
from cuops.backends.protocol import Layout, Program
from cuops.backends.simd import launch
from cuops.backends.simd.sliding import (
    Geometry,
    item_fields,
    numbered_geometry,
    row_tiles,
    tile_shape,
    total_bytes,
)
from cuops.plans.base import Shape, ceil_div, packed_strides
from cuops.plans.elements import INTEGERS, STORAGE, sum_element
from cuops.plans.pooling import NumberedWindows, Picking, Unpooling
from cuops.plans.windows import Window, overlap

_TILE_ELEMENTS = 1 << 13
_MOST_ELEMENTS = 1 << 17  # of a tile of sums
_MOST_LANES = 1 << 14  # windows times channels in a row; each takes up to 44 bytes of scratch
_ROW_LANES = 8192
_FEW_TAPS = 16
_MOST_UNITS = (8, 16, 64)  # along z, y and x


class _Locator(NamedTuple):
    """What `Locator` in the kernels reads."""

    geometry: Geometry
    numbering: list[launch.Field]
    index_element: str

    def job(self, sizes: Shape, tile: list[int], row: int, *more: int) -> bytes:
        """For tiles of `sizes`, each of which meets at most `row` windows along x."""
        index = STORAGE[self.index_element]
        head = (*self.geometry.fields(), *sizes, *tile, *self.numbering)
        return launch.job(*head, index.itemsize, index.kind == "i", row, *more)


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program | None:
    locator = _locator(plan, index)
    if locator is None or (plan.sums and source.element not in launch.DTYPES):
        return None
    geometry = locator.geometry
    tile, row = _image_tile(geometry)
    if row * tile[3] > _MOST_LANES:
        return None
    if plan.sums:
        kernel = "unpool_sums"
        own = [launch.DTYPES[source.element], launch.DTYPES[sum_element(source.element)]]
    else:
        small = math.prod([window.taps for window in geometry.windows]) <= _FEW_TAPS
        kernel = "max_unpool"
        own = [*item_fields(source.element), small and not overlap(geometry.windows)]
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
    if copied * STORAGE[source.element].itemsize > launch.SCRATCH_BYTES // 2:
        return None
    fields = locator.job(geometry.grid, tile, tile[2], *item_fields(source.element), copied)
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
    if numbered is None or index.element not in INTEGERS or not _codes_ascend(plan):
        return None
    return _Locator(*numbered, index.element)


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


def _image_tile(geometry: Geometry) -> tuple[list[int], int]:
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
