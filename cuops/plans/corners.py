"""The plan of a bilinear resize of integers, whose rounding no two separate passes reproduce."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: How the corners a b (top) and c d (bottom) are blended, with the weights y0, y1 of the rows and
#: x0, x1 of the columns.
#:
#: These two take uint8 and float32 weights. Every operation rounds to float32, from left to right,
#: and the result is trunc(sum + 0.5):
#:   pixel_first     a*y0*x0 + c*y1*x0 + b*y0*x1 + d*y1*x1
#:   weights_first   a*(y0*x0) + b*(y0*x1) + c*(y1*x0) + d*(y1*x1)
#:
#: These three take 8- and 16-bit integers, and int32 weights that are not negative and add up to
#: 2**weight_bits (at most 2**16; 2**11 for 8-bit data). The sum is exact and is rounded once:
#:   exact_half_up   ties toward infinity
#:   exact_half_away ties away from zero
#:   wide_half_up    ties toward infinity, with weights of up to 2**16 for 8-bit data too
#:
#: This one takes uint8, and int32 weights that add up to 2**11, give or take 1. Each row drops low
#: bits twice, so that it never needs more than a product of 16-bit numbers:
#:   truncated_rows  (row(a, b, y0) + row(c, d, y1) + 2) >> 2,
#:                   where row(p, q, y) = (((p*x0 + q*x1) >> 4) * y) >> 16
Formula = Literal[
    "pixel_first",
    "weights_first",
    "exact_half_up",
    "exact_half_away",
    "wide_half_up",
    "truncated_rows",
]


class TapPairs(NamedTuple):
    """For each output along an axis, its two inputs and their weights. The two may be the same."""

    low: NDArray[np.int32]
    high: NDArray[np.int32]
    low_weight: NDArray[Any]
    high_weight: NDArray[Any]


@dataclass(frozen=True)
class Corners:
    """Blend four inputs into each output, along two ascending `axes`. The element stays."""

    primitive: ClassVar[str] = "blend_corners"

    axes: tuple[int, ...]
    rows: TapPairs
    columns: TapPairs
    formula: Formula
    weight_bits: int = 0
