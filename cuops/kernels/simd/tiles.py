"""The geometry and the tiles of the window kernels. simd_src/sliding.h is the other side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Layout
from cuops.core.dtypes import REAL_PART, STORAGE
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div
from cuops.core.windows import Window, term_steps, whole_axis
from cuops.kernels.simd.launch import Field
from cuops.pooling.plan import NumberedWindows

MOST_TAPS = 4096  # in a row of a window, and rows of them, which the pooling kernels list


class Volume(NamedTuple):
    """An image seen as ``[images, z, y, x, channels]``."""

    first_axis: int
    spatial_axes: int
    images: int
    channels: int
    windows: tuple[Window, ...]  # three, of which those in front may pass an axis of 1 through

    @property
    def sizes(self) -> Shape:
        return (*[window.size for window in self.windows], self.channels)

    @property
    def grid(self) -> Shape:
        return (*[window.grid for window in self.windows], self.channels)

    def fields(self) -> list[int]:
        return [*self[:4], *[n for window in self.windows for n in (*window, *term_steps(window))]]


def geometry_of(shape: Shape, axes: tuple[int, ...], windows: Sequence[Window]) -> Volume | None:
    """From the shape of an image or a grid. None if it is empty, or other axes part `axes`."""
    first, count = axes[0], len(axes)
    if count > 3 or axes[-1] - first >= count or 0 in shape:
        return None
    for w in windows:
        reach = w.grid * w.stride + w.taps * w.dilation + abs(w.before)
        if not w.size or not w.grid or reach >= AXIS_LIMIT:
            return None
    images, channels = math.prod(shape[:first]), math.prod(shape[first + count :])
    return Volume(first, count, images, channels, (*[whole_axis(1)] * (3 - count), *windows))


def numbered_geometry(plan: NumberedWindows) -> tuple[Volume, list[Field]] | None:
    """The geometry and the fields of `Numbering`. None if a code within an image needs 32 bits."""
    spatial = [plan.axes[axis] for axis in plan.spatial]
    shape = tuple(axis.window.size for axis in plan.axes)
    geometry = geometry_of(shape, plan.spatial, [axis.window for axis in spatial])
    if geometry is None:
        return None
    z, y, x = geometry.windows
    codes = sum(a.window.size * a.step + a.window.taps * a.tap_step for a in spatial)
    if max(codes, math.prod(geometry.sizes)) >= AXIS_LIMIT // 2:
        return None
    if max(z.taps * y.taps, x.taps) > MOST_TAPS:
        return None
    absent = [0] * (3 - len(spatial))
    channel_step = plan.axes[-1].step if geometry.channels > 1 else 0
    outer = [(a.window.size, a.step) for a in plan.axes[: geometry.first_axis][::-1]]
    return geometry, [
        *absent,
        *[axis.step for axis in spatial],
        channel_step,
        *absent,
        *[axis.tap_step for axis in spatial],
        np.array(outer if any(step for _, step in outer) else [], np.int64),
    ]


def tile_shape(sizes: Shape, units: Sequence[int], elements: int) -> list[int]:
    """Multiples of `units` that hold about `elements`, with the last axes whole if they can be."""
    shape = list(map(min, sizes, units))
    for axis in reversed(range(len(sizes))):
        size, unit = sizes[axis], shape[axis]
        most = max(elements // math.prod(shape), 1) * unit
        even = ceil_div(size, ceil_div(size, most))
        shape[axis] = min(ceil_div(even, unit) * unit, size)
    return shape


def row_tiles(sizes: Shape, units: Sequence[int], row: int, elements: int) -> list[int]:
    """A tile of about `elements` whose rows are whole if they hold at most `row`.

    The tiles of a row differ in their borders, and each new shape costs the kernels a table.
    """
    last = tile_shape(sizes[2:], units[2:], row)
    return tile_shape(sizes[:2], units[:2], elements // math.prod(last)) + last


def item_fields(dtype_name: str) -> tuple[int, int]:
    """The fields of `Item` in simd_src/strided.h."""
    return STORAGE[dtype_name].itemsize, STORAGE[REAL_PART.get(dtype_name, dtype_name)].itemsize


def total_bytes(*layouts: Layout) -> int:
    return sum(math.prod(x.shape) * STORAGE[x.dtype_name].itemsize for x in layouts)
