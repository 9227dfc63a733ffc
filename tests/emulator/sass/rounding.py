"""Floating-point arithmetic with a single rounding, in any of the four directions."""

import math
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Reals: TypeAlias = Any  # an array of floats

NEAREST = "RN"
DIRECTIONS = "RN RZ RM RP"
_TINY = np.finfo(np.float32).tiny
_NAN = np.uint32(0x7FFFFFFF).view(np.float32)  # the only one that a GPU's float32 arithmetic makes
_SPLITTER = 2.0**27 + 1
_SAFE = 2.0**900  # between this and its reciprocal, the error of a product is a float64


def direction(modifiers: tuple[str, ...]) -> str:
    return next((m for m in modifiers if m in ("RZ", "RM", "RP")), NEAREST)


def flushed(x: Reals) -> Reals:
    """Replace float32 subnormals with zeros of their sign."""
    return x * (np.abs(x) >= _TINY)


def canonical(x: Reals) -> Reals:
    is_nan = x != x
    return np.where(is_nan, _NAN, x) if is_nan.any() else x


def narrowed(x: Reals, dtype: Any, toward: str = NEAREST) -> Reals:
    """Round values that are exact, or rounded to odd, to a narrower type."""
    near = x.astype(dtype)
    if toward == NEAREST:
        return near
    limit = {"RZ": 0, "RM": -np.inf, "RP": np.inf}[toward]
    is_past = np.abs(near) > np.abs(x) if toward == "RZ" else near > x if limit < 0 else near < x
    return np.where(is_past, np.nextafter(near, near.dtype.type(limit)), near)


def bfloat16_bits(x: Reals) -> NDArray[np.uint16]:
    """Round to the nearest bfloat16."""
    short = narrowed(x, np.float32, "RZ")
    odd = short.view(np.uint32) | (short != x)
    return np.asarray((odd + 0x7FFF + (odd >> 16 & 1)) >> 16, np.uint16)


def odd_sum(a: Reals, b: Reals, toward: str = NEAREST) -> Reals:
    """Add float64s, and make the last bit odd if any is lost: `narrowed` then rounds only once."""
    total, error = _two_sum(a, b)
    if toward == "RM":  # where terms that cancel make -0
        total = -(-a - b)
    is_inexact = np.abs(error) > 0
    is_too_large = is_inexact & (np.signbit(error) != np.signbit(total))
    return ((total.view(np.int64) - is_too_large) | is_inexact).view(np.float64)


def fma32(a: Reals, b: Reals, c: Reals, toward: str) -> Reals:
    product, addend = np.multiply(a, b, dtype=np.float64), c.astype(np.float64)
    if toward == NEAREST:
        # Rounding twice does harm only at a tie of the second rounding, or among subnormals.
        total = product + addend
        near = total.astype(np.float32)
        is_tie = total.view(np.uint64).astype(np.uint32) << 3 == 1 << 31
        doubtful = np.flatnonzero(is_tie | ((np.abs(near) <= _TINY) & (total != 0)))
        if doubtful.size:
            near[doubtful] = odd_sum(product[doubtful], addend[doubtful])
        return near
    return narrowed(odd_sum(product, addend, toward), np.float32, toward)


def fma64(a: Reals, b: Reals, c: Reals, toward: str, wanted: NDArray[np.bool_]) -> Reals:
    """Boldo and Melquiond's emulation where it holds, and fractions in the other `wanted` lanes."""
    product = a * b
    plain = -(-product - c) if toward == "RM" else product + c
    has_product = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    is_ordinary = has_product & np.isfinite(c)
    result = np.where(has_product & ~is_ordinary, c, plain)
    if toward == NEAREST:
        (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
        lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
        total, error = _two_sum(c, product)
        fused = total + odd_sum(error, lost)
        is_safe = is_ordinary & np.isfinite(fused) & (np.abs(product) > 1 / _SAFE)
        result = np.where(is_safe, fused, result)
        is_ordinary &= ~is_safe
    for lane in np.flatnonzero(is_ordinary & wanted):
        if exact := Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane]):
            result[lane] = _rounded(exact, toward)
    return result


def _rounded(exact: Fraction, toward: str) -> float:
    outward = math.inf if exact > 0 else -math.inf
    try:
        near = float(exact)
    except OverflowError:
        near = outward
    if toward == NEAREST:
        return near
    limit = {"RZ": -outward, "RM": -math.inf, "RP": math.inf}[toward]
    is_past = near > exact if limit < 0 else near < exact
    return math.nextafter(near, limit) if is_past else near


def _two_sum(a: Reals, b: Reals) -> tuple[Reals, Reals]:
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def _halves(x: Reals) -> tuple[Reals, Reals]:
    scaled = x * _SPLITTER
    high = scaled - (scaled - x)
    return high, x - high
