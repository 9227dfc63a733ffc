"""Compile kernels on first use, shape their grids, and bind their launches into programs."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.core.headroom import largest_sum
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.driver import DeviceArray, Kernel

C_TYPES = {
    "bool": "Bool",
    "int8": "i8",
    "int16": "i16",
    "int32": "int",
    "int64": "i64",
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}

WIDEST_ACCESS = 16  # bytes
SHARED_BYTES = 48 << 10  # what every device gives a block without opting in


@functools.cache
def kernel(file: str, name: str, *template_arguments: str | int) -> Kernel:
    """One instantiation of a kernel in cuda_src. Spell a bool argument as 0 or 1."""
    if template_arguments:
        name += f"<{', '.join(map(str, template_arguments))}>"
    return driver.compile_kernel(sources.text(file), name)


def launch(
    function: Kernel,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    *constants: Any,
    shared_bytes: int = 0,
) -> Program:
    """A program of one launch, whose arguments are the program's arrays and then `constants`.

    Those that are NumPy arrays with an axis are tables, which go to the device in one upload.
    """
    on_host = [c for c in constants if _is_table(c)]
    tables = driver.Tables(on_host) if on_host else None
    uploaded = iter(tables.arrays if tables else ())
    arguments = tuple([next(uploaded) if _is_table(c) else c for c in constants])

    def run(*arrays: DeviceArray) -> None:
        if tables and tables.is_pending:
            tables.wait()
        function(grid, block, arrays + arguments, shared_mem=shared_bytes)

    return Program(run, tables.nbytes if tables else 0)


def _is_table(constant: Any) -> bool:
    return isinstance(constant, np.ndarray) and constant.ndim > 0


def access_bytes(*byte_counts: int) -> int:
    """The widest load or store that divides all of these alignments, pitches and lengths."""
    joined = WIDEST_ACCESS
    for count in byte_counts:
        joined |= count
    return joined & -joined


def holds_packs(layout: Layout, length: int) -> bool:
    """Whether the array's address suits `load_pack` of this many elements."""
    return layout.alignment >= min(length * STORAGE[layout.dtype_name].itemsize, WIDEST_ACCESS)


def holds_fours(layout: Layout, pitch: int) -> bool:
    """Whether runs of 4 elements, at multiples of `pitch` elements, are aligned words."""
    return pitch % 4 == 0 and holds_packs(layout, 4)


def multiprocessors() -> int:
    return int(driver.properties()["multiProcessorCount"])


compute_capability = driver.compute_capability


def fills_device(blocks: int) -> bool:
    """Whether a grid is large enough to hide memory's latency on every multiprocessor."""
    return blocks >= 4 * multiprocessors()


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


_FILE = "rows.cuh"
_MOST_LANES_ACROSS = 32  # a wider block would idle more threads at the end of a row
_OVERSHOOT = 1 << 13  # more than a block can reach past the last row or column


class RowLaunch(NamedTuple):
    grid: Shape
    block: Shape
    rows: dict[str, int]  # the struct Rows
    index_type: str  # the template argument Index


def row_launch(
    count: int, columns: int, *, pitch: int, window: int, alignment: int, source_columns: int
) -> RowLaunch:
    """Cover `count` rows with threads that own `window` columns. Every length is in elements."""
    threads = sources.constant(_FILE, "ROW_THREADS")
    windows = ceil_div(columns + window - math.gcd(window, pitch, alignment), window)
    period = window // math.gcd(window, pitch)  # rows this far apart are aligned alike
    height = max(threads // min(power_of_two(windows), _MOST_LANES_ACROSS), period)
    # A block that is as high as the array gives each thread one row, so any height is right.
    height = min(height, power_of_two(count))
    width = threads // height
    across = ceil_div(windows, width)
    down = ceil_div(count, height * sources.constant(_FILE, "ROWS_PER_THREAD"))
    return RowLaunch(
        (across * down,),
        (width, height),
        {"count": count, "columns": columns, "pitch": pitch, "blocks_across": across},
        "int" if max(count, columns, source_columns) + _OVERSHOOT < AXIS_LIMIT else "i64",
    )


_MOST_GAIN = 2.0**20  # room costs as much at the small end, where a GPU flushes float32 to zero


class Headroom(NamedTuple):
    """The struct of this name in convert.cuh. The default leaves sums as they are."""

    down: float = 1.0
    up: float = 1.0
    reach: float = 0.0

    @classmethod
    def of(cls, scale: float, slack: float, result: str) -> "Headroom":
        return cls(scale, 1 / scale, largest_sum(result) * scale * (1 + slack))


def scale_for(gain: float, slack: float) -> float:
    """The power of two that keeps in range a sum of up to `gain` times the largest float."""
    return 2.0 ** -math.frexp(min(max(gain, 1) * (1 + slack), _MOST_GAIN))[1]
