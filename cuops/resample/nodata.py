"""The arguments `nodata` and `min_valid`, and masked arrays, down to a plan's `Validity`."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from cuops.core import backends
from cuops.core.arguments import real, scalar
from cuops.core.arrays import Array, as_array, dtype_name_of, type_name
from cuops.core.dispatch import allocate, checked_out, fill
from cuops.core.dtypes import FLOATS, REAL_PART, STORAGE, HostArray, held_as, widen
from cuops.core.request import Request
from cuops.resample.reductions import Validity

#: Negative weights can cancel the valid ones, and the quotient then has any size. Above this valid
#: weight, a filter overshoots by at most twice as much as it can with every tap valid.
_LEAST_WITH_LOBES = 0.5
_MARGIN = 2.0**-15  # more than the rounding of a valid weight in float32


class Missing(NamedTuple):
    """How a call marks the inputs that have no value."""

    nodata: int | float | str | None  # NaN is "nan", which equals itself
    masked: bool
    min_valid: float

    @property
    def argument(self) -> str:
        return "a masked x" if self.nodata is None else "nodata"

    def validity(self, dtype_name: str, result: str) -> Validity:
        threshold = min(self.min_valid * (1 + _MARGIN), 1 - _MARGIN)
        if self.nodata is None:
            return Validity(None, self.masked, threshold, np.zeros(1, STORAGE[result]), None)
        number = math.nan if isinstance(self.nodata, str) else self.nodata
        nodata, blank = _held(number, dtype_name, "x's"), _held(number, result, "the result's")
        beside = None if math.isnan(number) or result == "bool" else _neighbours(blank, result)
        return Validity(nodata, self.masked, threshold, blank, beside)


def checked_missing(
    nodata: Any, masked: bool, min_valid: Any, dtype_name: str, result: str, *, lobes: bool = False
) -> Missing | None:
    """`lobes` says that the filter has negative weights."""
    if nodata is None and not masked:
        if min_valid is not None:
            raise ValueError(f"min_valid needs nodata or a masked array, got {min_valid!r} alone")
        return None
    least = _LEAST_WITH_LOBES if lobes else 0.0
    share = least if min_valid is None else real("min_valid", min_valid)
    if not 0 <= share <= 1:
        raise ValueError(f"min_valid must lie from 0 to 1, got {min_valid!r}")
    if share < least:
        raise ValueError(
            f"min_valid must be at least {least} for a filter with negative weights, which would "
            f"otherwise give values far outside the data, got {min_valid!r}; to fill more of the "
            "gaps, pass method='linear' or method='area'"
        )
    missing = Missing(None if nodata is None else _number(nodata), masked, share)
    if dtype_name in REAL_PART or result in REAL_PART:
        raise TypeError(f"{missing.argument} needs real numbers, got {dtype_name} to {result}")
    missing.validity(dtype_name, result)
    return missing


def _number(nodata: Any) -> int | float | str:
    number = scalar("nodata", nodata)
    if not isinstance(number, numbers.Real):
        raise TypeError(f"nodata must be one real number or NaN, got {nodata!r}")
    if isinstance(number, numbers.Integral):
        return int(number)
    return "nan" if math.isnan(number) else float(number)


def _held(number: float, dtype_name: str, whose: str) -> HostArray:
    """A float dtype takes its nearest value, as it did when the raster was written."""
    held = held_as(number, dtype_name)
    if held is None or (number and not widen(held, dtype_name, "float64").any()):
        raise ValueError(f"nodata must be a value of {whose} dtype, {dtype_name}, got {number!r}")
    return held.reshape(1)


def _neighbours(value: HostArray, dtype_name: str) -> tuple[HostArray, HostArray]:
    """The next finite values below and above. At an end of the range, both are the inner one."""
    if dtype_name in FLOATS:
        bits, sign = int(value.view(f"u{value.itemsize}")[0]), 1 << 8 * value.itemsize - 1
        place = sign - bits if bits & sign else bits  # among the floats in order, from zero
        steps = [sign - at if at < 0 else at for at in (place - 1, place + 1)]
        both = np.array(steps, f"u{value.itemsize}").view(value.dtype)
        with np.errstate(invalid="ignore"):
            both = both[np.isfinite(widen(both, dtype_name, "float64"))]
    else:
        limits, place = np.iinfo(value.dtype), int(value[0])
        steps = [at for at in (place - 1, place + 1) if limits.min <= at <= limits.max]
        both = np.array(steps, value.dtype)
    return both[:1], both[-1:]


def is_masked(x: object) -> bool:
    return type(x) is not np.ndarray and isinstance(x, np.ma.MaskedArray)


def values_of(x: Any) -> Array:
    """`as_array`, or the data of a masked array."""
    return np.asarray(x.data) if is_masked(x) else as_array("x", x)


def run_masked(request: Request, given: Any, out: Any) -> Array:
    """`run` on the masked array `given`, whose mask is the second input and the second result."""
    x, dtype_name = values_of(given), dtype_name_of("x", given)
    (shape, result), _ = request.results(x.shape)
    if out is None:
        values = allocate(backends.HOST, shape, result)
    elif is_masked(out):
        values = checked_out(values_of(out), [x], shape, result)
    else:
        raise TypeError(f"out must be a masked array, as x is, got {type_name(out)}")
    inputs, mask = [x, np.broadcast_to(np.ma.getmask(given), x.shape)], np.empty(shape, bool)
    names = [dtype_name, "bool", result, "bool"]
    fill(request, inputs, [values, mask], names, backends.forced_name())
    if out is not None:
        out.mask = mask
        return out
    # NumPy's default for bytes is one that they cannot hold, and bfloat16's is no number.
    kept = given.fill_value
    fits = isinstance(kept, np.number | np.bool_) and held_as(kept.item(), result) is not None
    return np.ma.MaskedArray(values, mask, fill_value=kept if fits else None)
