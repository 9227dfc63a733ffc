"""Arithmetic in float32 and float64."""

from collections.abc import Callable

import numpy as np

from tests.emulator.sass import rounding
from tests.emulator.sass.opcodes.table import (
    COMPARISONS,
    Modifiers,
    chosen,
    combined,
    compared,
    opcode,
    put_outcome,
)
from tests.emulator.sass.rounding import DIRECTIONS, NEAREST, direction
from tests.emulator.sass.threads import Array, Flags, Threads

_ARITHMETIC = f"{DIRECTIONS} FTZ SAT"
_SCALES = {"M2": 2, "M4": 4, "M8": 8, "D2": 1 / 2, "D4": 1 / 4, "D8": 1 / 8}
#: The hardware approximates these. Here they are rounded from float64.
_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "RCP": np.reciprocal,
    "RSQ": lambda x: 1 / np.sqrt(x),
    "SQRT": np.sqrt,
    "EX2": np.exp2,
    "LG2": np.log2,
    "SIN": lambda turns: np.sin(2 * np.pi * turns),
    "COS": lambda turns: np.cos(2 * np.pi * turns),
    "TANH": np.tanh,
}


def single(t: Threads, modifiers: Modifiers, operand: str) -> Array:
    x = t.real(operand)
    return rounding.flushed(x) if "FTZ" in modifiers else x


def put_single(t: Threads, modifiers: Modifiers, d: str, x: Array) -> None:
    if "SAT" in modifiers:
        x = saturated(x)
    t.put(d, rounding.canonical(rounding.flushed(x) if "FTZ" in modifiers else x))


def saturated(x: Array) -> Array:
    return np.where(x > 0, np.minimum(x, 1), 0)


def first_is_extreme(a: Array, b: Array, wants_least: Flags | bool) -> Array:
    """Where `a` is the minimum or the maximum. A number beats NaN, and -0 is less than 0."""
    is_less = (a < b) | ((a == b) & np.signbit(a))
    return ((is_less == wants_least) & (a == a)) | (b != b)


def extreme_of(modifiers: Modifiers, a: Array, b: Array, wants_least: Flags) -> Array:
    result = np.where(first_is_extreme(a, b, wants_least), a, b)
    return np.where((a != a) | (b != b), np.nan, result) if "NAN" in modifiers else result


@opcode("FADD", _ARITHMETIC)
def add(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    x, y, toward = single(t, modifiers, a), single(t, modifiers, b), direction(modifiers)
    put_single(t, modifiers, d, x + y if toward == NEAREST else rounding.fma32(x, 1, y, toward))


@opcode("FMUL", f"{_ARITHMETIC} {' '.join(_SCALES)}")
def multiply(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    exact = np.multiply(single(t, modifiers, a), single(t, modifiers, b), dtype=np.float64)
    exact *= chosen(modifiers, _SCALES, 1)
    put_single(t, modifiers, d, rounding.narrowed(exact, np.float32, direction(modifiers)))


@opcode("FFMA", _ARITHMETIC)
def multiply_add(t: Threads, modifiers: Modifiers, d: str, *operands: str) -> None:
    a, b, c = (single(t, modifiers, operand) for operand in operands)
    put_single(t, modifiers, d, rounding.fma32(a, b, c, direction(modifiers)))


@opcode("FMNMX", "FTZ NAN")
def extreme(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, wants_least: str) -> None:
    x, y = single(t, modifiers, a), single(t, modifiers, b)
    put_single(t, (), d, extreme_of(modifiers, x, y, t.flag(wants_least)))


@opcode("FSEL")
def select(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, p: str) -> None:
    t.put(d, np.where(t.flag(p), t.real(a), t.real(b)))


@opcode("FSETP", f"{COMPARISONS} FTZ")
def compare(t: Threads, modifiers: Modifiers, p: str, q: str, a: str, b: str, other: str) -> None:
    outcome = compared(modifiers, single(t, modifiers, a), single(t, modifiers, b))
    put_outcome(t, modifiers, p, q, outcome, other)


@opcode("FSET", f"{COMPARISONS} FTZ BF")
def compare_to_register(
    t: Threads, modifiers: Modifiers, d: str, a: str, b: str, other: str
) -> None:
    outcome = compared(modifiers, single(t, modifiers, a), single(t, modifiers, b))
    outcome = combined(t, modifiers, outcome, other)
    t.put(d, outcome.astype(np.float32) if "BF" in modifiers else -outcome.astype(np.int32))


@opcode("FCHK")
def check_division(t: Threads, modifiers: Modifiers, p: str, a: str, b: str) -> None:
    """Ask for the slow division where an exponent is near its limits. That one is always right."""
    above, below = ((t.real(x).view(np.int32) >> 23 & 255) - 127 for x in (a, b))
    is_easy = (above > -103) & (above < 128) & (np.abs(below) < 125) & (np.abs(above - below) < 125)
    t.put_flag(p, ~is_easy)


@opcode("MUFU", f"{' '.join(_FUNCTIONS)} RCP64H RSQ64H")
def special_function(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    (name,) = modifiers
    function = _FUNCTIONS[name.removesuffix("64H")]
    if name.endswith("64H"):  # from the high word of a float64 to that of the result
        x = (t.real(a).view(np.uint32).astype(np.uint64) << 32).view(np.float64)
        t.put(d, function(x * (np.abs(x) >= np.finfo(x.dtype).tiny)).view(np.uint64) >> 32)
    else:
        x = rounding.flushed(t.real(a)).astype(np.float64)
        put_single(t, ("FTZ",), d, function(x).astype(np.float32))


def _doubles(t: Threads, *operands: str) -> list[Array]:
    return [t.real(operand, np.float64) for operand in operands]


@opcode("DADD", DIRECTIONS)
def add_doubles(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    (x, y), toward = _doubles(t, a, b), direction(modifiers)
    t.put_words(
        d, x + y if toward == NEAREST else rounding.fma64(x, np.ones_like(x), y, toward, t.on)
    )


@opcode("DMUL", DIRECTIONS)
def multiply_doubles(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    (x, y), toward = _doubles(t, a, b), direction(modifiers)
    product = x * y
    if toward != NEAREST:
        product = rounding.fma64(x, y, np.copysign(0, product), toward, t.on)
    t.put_words(d, product)


@opcode("DFMA", DIRECTIONS)
def multiply_add_doubles(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str) -> None:
    x, y, z = _doubles(t, a, b, c)
    t.put_words(d, rounding.fma64(x, y, z, direction(modifiers), t.on))


@opcode("DSETP", f"{COMPARISONS} MIN MAX")
def compare_doubles(
    t: Threads, modifiers: Modifiers, p: str, q: str, a: str, b: str, other: str
) -> None:
    x, y = _doubles(t, a, b)
    if modifiers[0] in ("MIN", "MAX"):
        first = combined(t, modifiers, first_is_extreme(x, y, modifiers[0] == "MIN"), other)
        t.put_flag(q, combined(t, modifiers, (x != x) & (y != y), other))
        t.put_flag(p, first)
    else:
        put_outcome(t, modifiers, p, q, compared(modifiers, x, y), other)
