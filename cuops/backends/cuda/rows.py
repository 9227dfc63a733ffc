"""The launch of a kernel that is built on rows.cuh."""

import math
from typing import NamedTuple

from cuops.backends.cuda import sources
from cuops.backends.cuda.kernels import power_of_two
from cuops.plans.base import AXIS_LIMIT, Shape, ceil_div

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
