"""The dtypes, by name, and the conversions between them and the floats in which sums run.

A name stands in for a dtype because NumPy has no bfloat16.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from cuops.core.headroom import HOST_SCALE, largest_sum

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
REAL_PART = {"complex64": "float32", "complex128": "float64"}
DTYPE_NAMES = ("bool", *INTEGERS, *FLOATS, *REAL_PART)

#: What JAX gives in place of each 64-bit dtype, unless told otherwise.
NARROWED = {"int64": "int32", "uint64": "uint32", "float64": "float32", "complex128": "complex64"}

#: The NumPy dtype that holds the values of each inside a backend.
STORAGE: dict[str, np.dtype[Any]] = {
    dtype_name: np.dtype("uint16" if dtype_name == "bfloat16" else dtype_name)
    for dtype_name in DTYPE_NAMES
}

_WIDE = frozenset({"int32", "int64", "uint32", "uint64", "float64", "complex128"})


def sum_dtype(*dtype_names: str) -> str:
    """The real type in which sums run when they read or write these dtypes."""
    return "float32" if _WIDE.isdisjoint(dtype_names) else "float64"


_COMPLEX = {real: name for name, real in REAL_PART.items()}


def middle_dtype(source: str, target: str, least: str = "float32") -> str:
    """What holds sums between two steps, so that only the last one rounds."""
    sums = sum_dtype(source, target, least)
    return _COMPLEX[sums] if source in REAL_PART and target in REAL_PART else sums


HostArray: TypeAlias = np.ndarray[Any, Any]


def widen(x: HostArray, dtype_name: str, sums: str) -> HostArray:
    """`x` as a packed array of the dtype `sums`. It is `x` itself if nothing has to change."""
    if dtype_name == "bfloat16":
        x = np.left_shift(x, 16, dtype=np.uint32).view(np.float32)
    x = np.asarray(x, STORAGE[sums], order="C")
    return x if x.flags.aligned else x.copy()


def narrow(values: HostArray, out: HostArray, dtype_name: str, *, ties_away: bool = False) -> None:
    """Round float `values` into `out`, overwriting them. Integers saturate, and NaN gives 0."""
    if dtype_name in INTEGERS:
        _saturate(_nudged(values, dtype_name) if ties_away else np.rint(values, out=values), out)
    elif dtype_name == "bfloat16":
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


def _nudged(values: HostArray, dtype_name: str) -> HostArray:
    """Add a half away from zero, so that dropping the fraction rounds."""
    values += 0.5 if dtype_name.startswith("u") else np.copysign(0.5, values, dtype=values.dtype)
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


@np.errstate(all="ignore")
def held_as(number: Any, dtype_name: str) -> np.ndarray[Any, Any] | None:
    """`number` in that dtype, or None if that changes it by more than a float's rounding."""
    if dtype_name not in REAL_PART:
        if number.imag != 0:
            return None
        number = number.real
    try:
        if dtype_name in FLOATS or dtype_name in REAL_PART:
            wide = "complex128" if dtype_name in REAL_PART else "float64"
            exact, held = np.array([number], wide), np.empty(1, STORAGE[dtype_name])
            narrow(exact, held, dtype_name)
            return (
                held if np.isfinite(widen(held, dtype_name, wide)) == np.isfinite(exact) else None
            )
        held = np.array(int(number), dtype_name)
    except (OverflowError, ValueError):
        return None
    return held if held.item() == number else None
