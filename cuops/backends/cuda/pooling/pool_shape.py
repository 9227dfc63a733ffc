"""How the pooling and unpooling kernels see a plan, and how their threads share it out."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from cuops.backends.cuda import sources
from cuops.backends.cuda.covers import sliding_axis
from cuops.backends.cuda.kernels import C_TYPES, WIDEST_ACCESS, holds_packs
from cuops.backends.protocol import Layout
from cuops.plans.base import ceil_div
from cuops.plans.elements import INTEGERS, REAL_PART, STORAGE
from cuops.plans.pooling import Axis, NumberedWindows
from cuops.plans.windows import Window, whole_axis

HEADER = "pool_windows.cuh"

_ROW_AXES = (1, 2, 4)  # the counts that are compiled
_PAIR_CHANNELS = (1, 3)  # those that no pack divides
_UNIT = Axis(whole_axis(1), 0, 0)


class Rows(NamedTuple):
    """An image as ``[outer, *rows, column, inner]``."""

    outer: Axis
    period: int  # of the outer axis's numbering
    rows: tuple[Axis, ...]
    column: Axis
    inner: Axis


class Split(NamedTuple):
    """The threads of one launch."""

    threads: int
    shape: Any  # the PoolShape struct

    @property
    def blocks(self) -> int:
        return ceil_div(self.threads, block_threads())


def block_threads() -> int:
    return sources.constant(HEADER, "POOL_THREADS")


def bits_type(element: str) -> str:
    return f"u{8 * STORAGE[element].itemsize}"


def index_type(element: str) -> str:
    return bits_type(element) if element in INTEGERS else C_TYPES[element]


def largest_index(element: str) -> np.uint64:
    """The greatest value of an integer index. Floats need none."""
    return np.uint64(np.iinfo(element).max if element in INTEGERS else 0)


def part_types(element: str, *, sums: bool) -> tuple[str, int]:
    """The template arguments T and PARTS of a kernel that moves or adds `element`."""
    part = REAL_PART.get(element, element)
    return C_TYPES[part] if sums else bits_type(part), 1 if part == element else 2


def as_rows(plan: NumberedWindows) -> Rows:
    axes, spatial = plan.axes, plan.spatial
    rows = []
    for axis, following in itertools.pairwise(spatial):
        between = _merged(axes[axis + 1 : following])
        rows += [axes[axis]] + [between] * (between.window.size != 1)
    count = next(count for count in _ROW_AXES if count >= len(rows))
    outer = axes[: spatial[0]]
    return Rows(
        _merged(outer),
        math.prod(axis.window.size for axis in outer if axis.step),
        (*[_UNIT] * (count - len(rows)), *rows),
        axes[spatial[-1]],
        _merged(axes[spatial[-1] + 1 :]),
    )


def _merged(axes: tuple[Axis, ...]) -> Axis:
    """Adjacent axes that are not spatial, as one."""
    size = math.prod(axis.window.size for axis in axes)
    return Axis(whole_axis(size), axes[-1].step if axes else 0, 0)


def pack_length(rows: Rows, values: Layout, *others: Layout) -> int:
    """The most channels that one access of `values` can take."""
    most = WIDEST_ACCESS // STORAGE[values.element].itemsize
    length = math.gcd(
        rows.inner.window.size, most, sources.constant(HEADER, "POOL_THREAD_ELEMENTS")
    )
    while not all(holds_packs(layout, length) for layout in (values, *others)):
        length //= 2
    return length


def in_pairs(rows: Rows, image: Layout, *pooled: Layout) -> bool:
    """Whether the kernels for pairs of pixels apply."""
    pairs, column = sources.constant(HEADER, "POOL_PAIRS"), rows.column.window
    return (
        rows.inner.window.size in _PAIR_CHANNELS
        and column == Window(2 * column.grid, 2, 2, 1, 0, column.grid)
        and column.grid % pairs == 0
        and holds_packs(image, 2 * pairs)
        and all(holds_packs(layout, pairs) for layout in pooled)
    )


def tiles_image(rows: Rows) -> bool:
    """Whether each element lies in exactly one window, and each window inside the image."""
    windows = (axis.window for axis in (*rows.rows, rows.column))
    return all(w == Window(w.taps * w.grid, w.taps, w.taps, 1, 0, w.grid) for w in windows)


def split_packs(rows: Rows, owned: str, length: int) -> Split:
    """Share out packs of `length` channels. `owned` is "grid" for windows, "size" for the image."""
    row_packs = getattr(rows.column.window, owned) * rows.inner.window.size // length
    elements = sources.constant(HEADER, "POOL_THREAD_ELEMENTS")
    packs = min(elements // length, sources.constant(HEADER, "POOL_MOST_PACKS"))
    return _split(rows, owned, ceil_div(row_packs, packs), length)


def split_pairs(rows: Rows, owned: str) -> Split:
    return _split(rows, owned, rows.column.window.grid // sources.constant(HEADER, "POOL_PAIRS"), 1)


def _split(rows: Rows, owned: str, lanes: int, length: int) -> Split:
    inner = image_pitch = grid_pitch = rows.inner.window.size
    fields: list[dict[str, Any]] = []
    for number, axis in reversed(list(enumerate((*rows.rows, rows.column)))):
        passes = 0 < number < len(rows.rows) and axis.window == whole_axis(axis.window.size)
        fields.insert(0, _axis_record(axis, passes, image_pitch, grid_pitch))
        image_pitch *= axis.window.size
        grid_pitch *= axis.window.grid
    lengths = [getattr(axis.window, owned) for axis in rows.rows]
    threads = rows.outer.window.size * math.prod(lengths) * lanes
    shape = sources.record(
        HEADER,
        "PoolShape",
        rows=fields[:-1],
        column=fields[-1],
        owned=lengths,
        lanes=lanes,
        pixel_packs=inner // length,
        period=rows.period,
        threads=threads,
        row_packs=getattr(rows.column.window, owned) * inner // length,
        image_pitch=image_pitch,
        grid_pitch=grid_pitch,
        outer_step=rows.outer.step,
        inner_step=rows.inner.step,
    )
    return Split(threads, shape)


def _axis_record(axis: Axis, passes: bool, image_pitch: int, grid_pitch: int) -> dict[str, Any]:
    window = whole_axis(1) if passes else axis.window
    code_step = axis.window.dilation * axis.step + axis.tap_step
    return {
        "window": sliding_axis(window),
        # It is out of a divisor's range only where no window has a second tap inside the image.
        "code_step": code_step if 0 < code_step < 2**63 else 1,
        "image_pitch": image_pitch,
        "grid_pitch": grid_pitch,
        "step": axis.step,
        "tap_step": axis.tap_step,
        "size": window.size,
        "passes": passes,
    }
