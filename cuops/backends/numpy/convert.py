"""Between stored elements and the float type in which sums run."""

from collections.abc import Callable

import numpy as np

from cuops.backends.host import HostArray
from cuops.plans.elements import INTEGERS, STORAGE
from cuops.plans.headroom import HOST_SCALE, largest_sum


def widen(x: HostArray, element: str, sums: str) -> HostArray:
    """`x` as a packed array of the element `sums`. It is `x` itself if nothing has to change."""
    if element == "bfloat16":
        x = np.left_shift(x, 16, dtype=np.uint32).view(np.float32)
    x = np.asarray(x, STORAGE[sums], order="C")
    return x if x.flags.aligned else x.copy()


def narrow(values: HostArray, out: HostArray, element: str, *, ties_away: bool = False) -> None:
    """Round float `values` into `out`, overwriting them. Integers saturate, and NaN gives 0."""
    if element in INTEGERS:
        _saturate(_nudged(values, element) if ties_away else np.rint(values, out=values), out)
    elif element == "bfloat16":
        np.copyto(out, _bfloat16_bits(values), casting="unsafe")
    else:
        np.copyto(out, values, casting="same_kind")


def mend_overflows(
    sums: HostArray, result: str, slack: float, add_scaled: Callable[[float], HostArray]
) -> None:
    """Replace only the `sums` that are out of range, so that no other depends on its tile."""
    largest = largest_sum(result)
    if -largest <= sums.min() and sums.max() <= largest:
        return
    again, bound = add_scaled(HOST_SCALE), largest * HOST_SCALE
    np.copyto(again, again.clip(-bound, bound), where=np.abs(again) <= bound * (1 + slack))
    np.divide(again, HOST_SCALE, out=sums, where=~((np.abs(sums) <= largest) | np.isnan(again)))


def _nudged(values: HostArray, element: str) -> HostArray:
    """Add a half away from zero, so that dropping the fraction rounds."""
    values += 0.5 if element.startswith("u") else np.copysign(0.5, values, dtype=values.dtype)
    return values


def _saturate(values: HostArray, out: HostArray) -> None:
    """Store `values` without their fractions."""
    limits = np.iinfo(out.dtype)
    if out.itemsize > 2:  # the cast takes NaN to 0 for narrower types only
        values[np.isnan(values)] = 0
    if out.itemsize < 8:
        np.copyto(out, values.clip(limits.min, limits.max, out=values), casting="unsafe")
        return
    # No float64 equals the greatest 64-bit integer.
    too_large = values >= float(limits.max)
    np.copyto(out, np.maximum(values, limits.min, out=values), casting="unsafe")
    out[too_large] = limits.max


def _bfloat16_bits(values: HostArray) -> HostArray:
    bits = values.astype(np.float32, copy=False).view(np.uint32)
    rounded: HostArray = (bits + (0x7FFF + ((bits >> 16) & 1))) >> 16
    rounded[np.isnan(values)] = 0x7FC0
    return rounded
