"""Tile sizes and shared memory for ragged.cu, worked out once for each class of shrink factors."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.backends.cuda import sources
from cuops.backends.cuda.kernels import SHARED_BYTES, WIDEST_ACCESS
from cuops.plans.base import Shape, ceil_div
from cuops.plans.gather import LONGEST_FLOAT32_SUM

FILE = "ragged.cu"

#: The largest shrink in each class. A last class, without tiles, takes the rest.
SHRINKS = 2 ** (np.arange(-4, 49) / 4)

#: Largest first. Wide tiles keep a warp's lanes busy, and high ones share the columns' weights.
_TILES = (
    (32, 128),
    (32, 64),
    (32, 32),
    (16, 32),
    (16, 16),
    (8, 16),
    (8, 8),
    (8, 4),
    (4, 2),
    (1, 1),
)


class Reach(NamedTuple):
    """How far a filter reads on each side, in inputs: at a shrink s, ``fixed + radius * s``."""

    fixed: float
    radius: float


@functools.lru_cache(64)
def tilings(size: Shape, channels: int, reach: Reach) -> NDArray[Any]:
    """The `Tiling` of each class with rows first, and then of each with columns first."""
    none = np.zeros((), sources.struct_dtype(FILE, "Tiling"))
    table = []
    for columns_first in (False, True):
        for shrink in SHRINKS.tolist():
            tiling = _largest(size, channels, reach, shrink, columns_first)
            table.append(none if tiling is None else sources.record(FILE, "Tiling", **tiling))
        table.append(none)
    return np.array(table)


def _largest(
    size: Shape, channels: int, reach: Reach, shrink: float, columns_first: bool
) -> dict[str, int] | None:
    # One tap and one input to spare, for the rounding of positions.
    taps = int(2 * (reach.fixed + reach.radius * max(shrink, 1))) + 2
    if taps > LONGEST_FLOAT32_SUM:
        return None
    for most_rows, most_columns in _TILES:
        down, across = ceil_div(size[0], most_rows), ceil_div(size[1], most_columns)
        height, width = min(size[0], most_rows), ceil_div(size[1], across)
        rows, columns = (math.ceil((n - 1) * shrink) + taps + 1 for n in (height, width))
        if columns_first:
            weight_bytes, line_bytes = 16 * _quads(taps), 16 * _quads(columns) * channels
            middle_bytes = 4 * _quads(rows) * width * channels
        else:
            line = _rounded_up(columns * channels, sources.constant(FILE, "LANE_BYTES"))
            weight_bytes, line_bytes, middle_bytes = 4 * taps, 4 * line, 0
        parts = {  # each is where the part of that many bytes ends
            "row_weights": 8 * (height + width),
            "column_weights": height * weight_bytes,
            "lines": width * weight_bytes,
            "middle": sources.constant(FILE, "RAGGED_THREADS") // 32 * line_bytes,
            "shared_bytes": middle_bytes,
        }
        ends = itertools.accumulate(map(_rounded_up, parts.values()))
        offsets = dict(zip(parts, ends, strict=True))
        if offsets["shared_bytes"] <= SHARED_BYTES and down * across < 2**31:
            tiles = {"height": height, "width": width, "across": across, "count": down * across}
            return {**tiles, **offsets, "columns_first": columns_first, "line_bytes": line_bytes}
    return None


def _quads(inputs: int) -> int:
    """The most aligned groups of four that this many adjacent inputs touch."""
    return (inputs + 6) // 4


def _rounded_up(count: int, unit: int = WIDEST_ACCESS) -> int:
    return ceil_div(count, unit) * unit
