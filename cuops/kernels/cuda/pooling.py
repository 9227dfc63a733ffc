"""Max pooling, unpooling, its check, and their transposes."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, INTEGERS, REAL_PART, STORAGE
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.core.windows import Window, whole_axis
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import (
    C_TYPES,
    WIDEST_ACCESS,
    holds_packs,
    kernel,
    launch,
    multiprocessors,
)
from cuops.kernels.cuda.tiles import sliding_axis
from cuops.pooling.plan import (
    INFINITY_BITS,
    NumberedAxis,
    NumberedWindows,
    Picking,
    Pooling,
    Unpooling,
)

HEADER = "pool_windows.cuh"

_ROW_AXES = (1, 2, 4)  # the counts that are compiled
_PAIR_CHANNELS = (1, 3)  # those that no pack divides
_UNIT = NumberedAxis(whole_axis(1), 0, 0)


class Rows(NamedTuple):
    """An image as ``[outer, *rows, column, inner]``."""

    outer: NumberedAxis
    period: int  # of the outer axis's numbering
    rows: tuple[NumberedAxis, ...]
    column: NumberedAxis
    inner: NumberedAxis


class Split(NamedTuple):
    """The threads of one launch."""

    threads: int
    shape: Any  # the struct PoolShape, or StripShape

    @property
    def blocks(self) -> int:
        return ceil_div(self.threads, block_threads())


def block_threads() -> int:
    return sources.constant(HEADER, "POOL_THREADS")


def bits_type(dtype_name: str) -> str:
    return f"u{8 * STORAGE[dtype_name].itemsize}"


def _index_type(dtype_name: str) -> str:
    return bits_type(dtype_name) if dtype_name in INTEGERS else C_TYPES[dtype_name]


def largest_index(dtype_name: str) -> np.uint64:
    """The greatest value of an integer index. Floats need none."""
    return np.uint64(np.iinfo(dtype_name).max if dtype_name in INTEGERS else 0)


def part_types(dtype_name: str, *, sums: bool) -> tuple[str, int]:
    """The template arguments T and PARTS of a kernel that moves or adds `dtype_name`."""
    part = REAL_PART.get(dtype_name, dtype_name)
    return C_TYPES[part] if sums else bits_type(part), 1 if part == dtype_name else 2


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


def _merged(axes: tuple[NumberedAxis, ...]) -> NumberedAxis:
    """Adjacent axes that are not spatial, as one."""
    size = math.prod(axis.window.size for axis in axes)
    return NumberedAxis(whole_axis(size), axes[-1].step if axes else 0, 0)


def pack_length(rows: Rows, values: Layout, *others: Layout) -> int:
    """The most channels that one access of `values` can take."""
    most = WIDEST_ACCESS // STORAGE[values.dtype_name].itemsize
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
    return _split(rows, owned, ceil_div(row_packs, _thread_packs(length)), length)


def _thread_packs(length: int) -> int:
    elements = sources.constant(HEADER, "POOL_THREAD_ELEMENTS")
    return min(elements // length, sources.constant(HEADER, "POOL_MOST_PACKS"))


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


def _axis_record(
    axis: NumberedAxis, passes: bool, image_pitch: int, grid_pitch: int
) -> dict[str, Any]:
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


_STRIPS_FILE = "pool_strips.cuh"
_STRIP_ITEM_BYTES = 4  # wider elements are bound by memory in the general kernels
_STRIP_CHANNELS = 4  # the most in a pack: with more, a strip would be too short to share a row
_STRIP_ELEMENTS = 2**29  # a row of fewer indices has under 2**32 bytes


def in_strips(rows: Rows, values: Layout, index: Layout) -> bool:
    """Whether the kernels for 3x3 windows at stride 2 apply."""
    taps, stride = (sources.constant(_STRIPS_FILE, f"STRIP_{name}") for name in ("TAPS", "STRIDE"))
    windows = [axis.window for axis in (*rows.rows, rows.column)]
    elements = math.prod(max(w.size, w.grid) for w in windows) * rows.inner.window.size
    height, width = (max(ceil_div(w.size, stride), w.grid) for w in windows[-2:])
    cells = height * width * rows.inner.window.size
    return (
        [(w.taps, w.stride, w.dilation) for w in windows] == [(taps, stride, 1)] * 2
        and all(0 <= w.before < taps and w.grid for w in windows)
        and STORAGE[values.dtype_name].itemsize <= _STRIP_ITEM_BYTES
        and index.dtype_name in INTEGERS
        and elements < _STRIP_ELEMENTS
        and cells * rows.outer.window.size < AXIS_LIMIT  # there are no more threads
    )


def split_strips(rows: Rows, owned: str, *layouts: Layout) -> tuple[int, Split]:
    """The channels in a pack, and the threads.

    `owned` is "grid" for windows, "size" for cells of the image.
    """
    # Each pack is one access, of the indices too, so a warp's stores fill their sectors.
    length = min(_STRIP_CHANNELS, *(pack_length(rows, layout) for layout in layouts))
    row, column, inner = rows.rows[0], rows.column, rows.inner.window.size
    height, width = (
        w.grid if owned == "grid" else ceil_div(w.size, w.stride)
        for w in (row.window, column.window)
    )
    strips = ceil_div(height, _thread_packs(length))
    threads = rows.outer.window.size * strips * width * inner // length
    shape = sources.record(
        _STRIPS_FILE,
        "StripShape",
        row=_strip_axis(row),
        column=_strip_axis(column),
        pixel_packs=inner // length,
        columns=width,
        strips=strips,
        period=rows.period,
        outer_step=rows.outer.step,
        threads=threads,
        inner=inner,
        inner_step=rows.inner.step,
        image_pitch=column.window.size * inner,
        grid_pitch=column.window.grid * inner,
    )
    return length, Split(threads, shape)


def _strip_axis(axis: NumberedAxis) -> dict[str, int]:
    window = {name: getattr(axis.window, name) for name in ("size", "grid", "before")}
    return {**window, "step": axis.step, "tap_step": axis.tap_step}


_POOL_FILE = "pooling.cu"


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    rows = as_rows(plan)
    if in_strips(rows, values, indices):
        length, split = split_strips(rows, "grid", source, values, indices)
        name, variant = "max_pool_strips", [length]
    elif in_pairs(rows, source, values, indices):
        name, variant = "max_pool_pairs", [rows.inner.window.size, len(rows.rows)]
        split = split_pairs(rows, "grid")
    else:
        length = pack_length(rows, source, values, indices)
        name, variant = "max_pool", [length, len(rows.rows)]
        split = split_packs(rows, "grid", length)
    dtype_name = source.dtype_name
    types = bits_type(dtype_name), int(dtype_name in INFINITY_BITS), bits_type(indices.dtype_name)
    function = kernel(_POOL_FILE, name, *types, *variant)
    order = np.uint64(_order(dtype_name))
    return launch(function, (split.blocks,), (block_threads(),), split.shape, order)


def _order(dtype_name: str) -> int:
    """What the kernel needs to rank the dtype's bits."""
    if dtype_name in INFINITY_BITS:
        return INFINITY_BITS[dtype_name]
    if dtype_name == "bool":
        return sources.constant(_POOL_FILE, "BOOL_ORDER")
    return -int(np.iinfo(dtype_name).min) if dtype_name.startswith("int") else 0


_UNPOOL_FILE = "unpooling.cu"


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    rows = as_rows(plan)
    fill = _fill(rows, plan.sums, source, index, target)
    if not plan.check or 0 in index.shape:
        return fill
    check = index_check(plan, rows, index.dtype_name)

    def run(values: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        check(indices)
        fill.run(values, indices, out)

    return Program(run)


def _fill(rows: Rows, sums: bool, source: Layout, index: Layout, target: Layout) -> Program:
    part, parts = part_types(source.dtype_name, sums=sums)
    index_type = _index_type(index.dtype_name)
    length = pack_length(rows, source, index, target)
    moves_bits = not sums and parts == 1
    flags = []
    if in_strips(rows, source, index) and (moves_bits or source.dtype_name in FLOATS):
        length, split = split_strips(rows, "size", source, index, target)
        function = kernel(_UNPOOL_FILE, "max_unpool_strips", part, int(sums), index_type, length)
        paired = rows.inner.window.size == 1 and rows.column.window.size % 2 == 0
        flags = [np.int32(paired and holds_packs(target, 2))]
    elif moves_bits and in_pairs(rows, target, source, index):
        variant = part, index_type, rows.inner.window.size, len(rows.rows)
        function = kernel(_UNPOOL_FILE, "max_unpool_pairs", *variant)
        split = split_pairs(rows, "size")
    elif moves_bits and length > 1 and tiles_image(rows):
        variant = part, index_type, length, len(rows.rows)
        function = kernel(_UNPOOL_FILE, "max_unpool_tiles", *variant)
        split = split_packs(rows, "grid", length)
    else:
        types = part, parts, int(sums), index_type
        function = kernel(_UNPOOL_FILE, "max_unpool", *types, length, len(rows.rows))
        split = split_packs(rows, "size", length)
    block, largest = (block_threads(),), largest_index(index.dtype_name)
    return launch(function, (split.blocks,), block, split.shape, largest, *flags)


_CHECK_FILE = "unpooling.cu"
_BLOCKS_PER_MULTIPROCESSOR = 4  # enough to fill it, and the report stays some 64 KB
_NO_POSITION = 2**64 - 1


def index_check(plan: Unpooling, rows: Rows, dtype_name: str) -> Callable[[DeviceArray], None]:
    split = split_packs(rows, "grid", 1)
    threads = block_threads()
    blocks = min(split.blocks, _BLOCKS_PER_MULTIPROCESSOR * multiprocessors())
    warps = blocks * threads // sources.constant(_CHECK_FILE, "WARP")
    function = kernel(_CHECK_FILE, "find_bad_indices", bits_type(dtype_name), len(rows.rows))
    find = launch(function, (blocks,), (threads,), split.shape, largest_index(dtype_name))

    def check(indices: DeviceArray) -> None:
        report = empty((warps, 2), STORAGE["uint64"])
        find.run(indices, report)
        found = driver.download(report)
        position, bits = found[found[:, 0].argmin()]
        if position != _NO_POSITION:
            raise plan.bad_index(int(bits.astype(dtype_name)), int(position))

    return check


_PICK_FILE = "picking.cu"


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program:
    rows = as_rows(plan)
    parts = part_types(source.dtype_name, sums=plan.sums)
    index_type, axes = _index_type(index.dtype_name), len(rows.rows)
    if plan.last_only:
        length, function = 1, kernel(_PICK_FILE, "pick_last", *parts, index_type, axes)
    else:
        length = pack_length(rows, source, index, target)
        function = kernel(_PICK_FILE, "pick", *parts, int(plan.sums), index_type, length, axes)
    split = split_packs(rows, "grid", length)
    block, largest = (block_threads(),), largest_index(index.dtype_name)
    return launch(function, (split.blocks,), block, split.shape, largest)
