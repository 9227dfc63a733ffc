"""The plans that are more than a weighted sum: votes, extremes, and means of what is valid.

Along each axis an output has the inputs whose weight in its span is not zero. Its **taps** are all
their combinations, and a tap's weight is the product of its weights along the axes. Nothing that is
not a valid tap ever reaches a result, not even a NaN. Every element is valid or not by itself,
whatever the other channels of its pixel are.

A program takes ``(x, out)``, or under `Validity.masked` ``(x, mask, out, out_mask)``, and its
kernel gets the layouts of the same arrays. No dtype is complex. A bool is true for any byte but 0.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import HostArray
from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.resample.primitives import Gather
from cuops.resample.spans import Spans

#: A label with this share of the heaviest one's weight is tied with it. The rest is far more than
#: the rounding of float64 sums, so an exact tie is one in any order, with fused products or not.
TIED = 1 - 2.0**-36


class Validity(NamedTuple):
    """Which inputs have a value, and what stands in an output that has none.

    Each array has one element, of a dtype from `STORAGE`.
    """

    #: In the source's dtype. An input is invalid if it equals this as a number, so 0.0 takes -0.0
    #: too, or if both are NaN.
    nodata: HostArray | None
    #: There is a second input and a second output, bools of the first ones' shapes. An input is
    #: invalid where its mask is true. The output's mask is true exactly where it is invalid.
    masked: bool
    #: An output is valid if the weights of its valid taps add up to more than this. It lies a
    #: little off the caller's number, so that rounding decides nothing at an exact half. If it is
    #: 0, no weight is negative, and an output is valid if any tap is.
    threshold: float
    #: In the target's dtype: what an invalid output holds.
    blank: HostArray
    #: In the target's dtype, and only for means. A valid one that would be stored as a number equal
    #: to `blank` becomes the first of these if it was below `blank` before rounding, and else the
    #: second. None if `nodata` is None or NaN.
    beside: tuple[HostArray, HostArray] | None


@dataclass(frozen=True)
class Vote(Plan):
    """Each valid tap gives its weight to its label, and the heaviest label wins. The dtype stays.

    No weight is negative, and every output has a tap. Products and sums are in float64, in any
    order, and so is the valid weight. The labels whose sums are at least `TIED` times the greatest
    are tied. If the input that `nearest` names is valid and its label is tied, that label wins,
    and otherwise the lowest tied one.

    Among floats, -0.0 and 0.0 are one label, and all NaNs are one label, above infinity. The output
    has the bits of the first valid tap with the winning label, in row-major order.
    """

    primitive: ClassVar[str] = "vote"

    axes: tuple[int, ...]  # ascending
    spans: tuple[Spans, ...]
    #: Along each axis, one of each output's inputs. None if the lowest tied label always wins.
    nearest: tuple[NDArray[np.int32], ...] | None
    validity: Validity | None = None


@dataclass(frozen=True)
class Extreme(Plan):
    """The greatest valid tap, or else the least, with all its bits. The dtype stays.

    No weight is negative, and every output has a tap. -0.0 is less than 0.0. If a valid tap is NaN,
    the output is such a tap, any one of them. The valid weight is a float32 or float64 sum, in any
    order, and a float64 one if a span is longer than `LONGEST_FLOAT32_SUM`.
    """

    primitive: ClassVar[str] = "extreme"

    axes: tuple[int, ...]  # ascending
    spans: tuple[Spans, ...]
    greatest: bool
    validity: Validity | None = None


class Alpha(NamedTuple):
    """The last axis, which is not spatial, holds one or more colours c and then their alpha a.

    With R the plan's gather, the result's alpha is R(a). Its colours are R(c a) / R(a) where
    R(a) > 0, and else 0. c a is 0 where a is, whatever c holds. The quotient is clamped to
    ``[-limit, limit]``, which keeps a NaN, and all is rounded once.

    `in_bytes` gives Pillow's steps instead, from uint8 to uint8. The gather then has integer
    weights and stored passes, with ties away from zero, and all its steps give bytes:

        p = (c * a + 127) // 255                 or c, unless it `multiplies`
        P, A = R(p), R(a)
        colour = min(255 * P // A, 255)          or P, where A is 0 or unless it `divides`
    """

    in_bytes: bool = False
    limit: float = np.inf
    #: One is false only `in_bytes`, before or after the several steps of a `reducing_gap`.
    multiplies: bool = True
    divides: bool = True


@dataclass(frozen=True)
class WeightedMean(Plan):
    """R(x v) / R(v), where R is `gather`, and v is either validity or alpha.

    Under `validity`, v is 1 for a valid input and 0 for another, where x v is 0 too. An output is
    valid if R(v) is above the threshold. Products, both sums and the quotient are in the float
    ``gather.sums(source, target)``, in any order of passes and taps. An R(v) that lies within that
    sum's bound of rounding from 1 may count as exactly 1. R(x v) has the headroom of a gather, and
    if it is finite the quotient stops at that float's largest. The quotient is rounded once, as a
    gather's sum is, and then moved `Validity.beside` no-data.

    The gather has our own `Arithmetic`, except under `Alpha.in_bytes`.
    """

    primitive: ClassVar[str] = "weighted_mean"

    gather: Gather
    validity: Validity | None = None
    alpha: Alpha | None = None  # exactly one of the two is given

    @property
    def axes(self) -> tuple[int, ...]:
        return self.gather.axes

    @property
    def spans(self) -> tuple[Spans, ...]:
        return self.gather.spans

    def batched(self, leading: Shape) -> Plan:
        gather = self.gather.batched(leading)
        assert isinstance(gather, Gather)
        return replace(self, gather=gather)


@dataclass(frozen=True)
class BlockMean(Plan):
    """The mean of the valid inputs from ``o * factor`` up to ``(o + 1) * factor`` along each axis.

    The target's shape says how many blocks there are. Inputs past the last are not read, and the
    last may be cut short by the source's end. A block has under 2**31 inputs, and is invalid if it
    has no valid one.

    From integers or bool to integers, the sum is exact, which takes up to 95 bits. Its quotient by
    the count is rounded to nearest, ties to even, and saturates.

    Otherwise each input becomes a float64, or 0.0 if it is invalid. Those are added along the first
    of `axes`, these sums along the second, and so on. Each sum starts at 0.0 and takes its terms in
    ascending order. The total is divided by the count in float64, and stored as a gather's float64
    sum is. If the source is float64 and the total is not finite, it is added again from the inputs
    times `HOST_SCALE`, and the quotient is divided by that.

    Either result is then moved `Validity.beside` no-data.
    """

    primitive: ClassVar[str] = "block_mean"

    axes: tuple[int, ...]  # ascending
    factors: tuple[int, ...]  # none is above its axis's length, and 1 occurs only alone
    validity: Validity | None = None

    @property
    def is_real(self) -> bool:
        return True


#: The plans that have `axes` and `spans`, as a gather does.
OverSpans = Vote | Extreme | WeightedMean
