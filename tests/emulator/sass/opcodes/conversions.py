"""Conversions between types."""

from typing import Any

import numpy as np

from tests.emulator.sass import rounding
from tests.emulator.sass.opcodes import halves
from tests.emulator.sass.opcodes.floats import put_single, single
from tests.emulator.sass.opcodes.table import INTEGERS, Modifiers, chosen, opcode
from tests.emulator.sass.rounding import DIRECTIONS, direction
from tests.emulator.sass.threads import Array, Threads

_FLOATS = {name: name for name in ("F16", "BF16", "F32", "F64")}
_WHOLE = {"TRUNC": np.trunc, "FLOOR": np.floor, "CEIL": np.ceil}
_ANY_FLOAT, _ANY_INTEGER, _ANY_WHOLE = " ".join(_FLOATS), " ".join(INTEGERS), " ".join(_WHOLE)


def _read_float(t: Threads, modifiers: Modifiers, name: str, operand: str) -> Array:
    if name == "F64":
        return t.real(operand, np.float64)
    if name == "F32":
        return single(t, modifiers, operand)
    x = halves.from_bits(t.part(operand.replace("|", "").lstrip("-"), np.uint16), name == "BF16")
    x = np.abs(x) if "|" in operand else x
    return -x if operand[0] == "-" else x


def _put_float(t: Threads, modifiers: Modifiers, name: str, d: str, x: Array) -> None:
    toward = direction(modifiers)
    if name == "F64":
        t.put_words(d, rounding.narrowed(x, np.float64, toward))
    elif name == "F32":
        narrow = rounding.narrowed(x, np.float32, toward)
        t.put(d, rounding.flushed(narrow) if "FTZ" in modifiers else narrow)
    else:
        t.put(d, halves.to_bits(x, name == "BF16", toward))


def _whole(modifiers: Modifiers, x: Array, dtype: Any) -> Array:
    """Round and saturate. NaN becomes 0 under NTZ, and otherwise only the top bit is set."""
    limits = np.iinfo(dtype)
    x = chosen(modifiers, _WHOLE, np.rint)(x).astype(np.float64)
    whole = np.maximum(x, limits.min).astype(dtype)
    whole[x >= float(limits.max)] = limits.max
    whole[x != x] = 0 if "NTZ" in modifiers else limits.min or limits.max // 2 + 1
    return whole


@opcode("F2F", f"{_ANY_FLOAT} {DIRECTIONS} FTZ")
def float_to_float(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    target, source = (modifier for modifier in modifiers if modifier in _FLOATS)
    _put_float(t, modifiers, target, d, _read_float(t, modifiers, source, a))


@opcode("FRND", f"F32 F64 {_ANY_WHOLE} FTZ")
def round_to_whole(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    name = chosen(modifiers, _FLOATS, "F32")
    whole = chosen(modifiers, _WHOLE, np.rint)(_read_float(t, modifiers, name, a))
    if name == "F64":
        t.put_words(d, whole)
    else:
        put_single(t, (), d, whole)


@opcode("F2I", f"{_ANY_FLOAT} {_ANY_INTEGER} {_ANY_WHOLE} FTZ NTZ")
def float_to_integer(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    x = _read_float(t, modifiers, chosen(modifiers, _FLOATS, "F32"), a)
    whole = _whole(modifiers, x, chosen(modifiers, INTEGERS, np.int32))
    (t.put_words if whole.itemsize == 8 else t.put)(d, whole)


@opcode("I2F I2FP", f"{_ANY_FLOAT} {_ANY_INTEGER} {DIRECTIONS}")
def integer_to_float(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    dtype = chosen(modifiers, INTEGERS, INTEGERS["S32"])
    if dtype.itemsize == 8:
        exact = t.pair(a).view(dtype).astype(np.longdouble)  # x86's has 64 significant bits
    else:
        exact = t.part(a, dtype).astype(np.float64)
    _put_float(t, modifiers, chosen(modifiers, _FLOATS, "F32"), d, exact)


@opcode("F2FP", "F16 BF16 F32 PACK_AB RZ")
def pack_floats(t: Threads, modifiers: Modifiers, d: str, high: str, low: str) -> None:
    both = np.stack([t.real(low), t.real(high)], axis=1)
    t.put_words(d, halves.to_bits(both, "BF16" in modifiers, direction(modifiers)))


def _put_packed(t: Threads, d: str, parts: list[Array], rest: str) -> None:
    """Shift two narrow integers into `rest` from below."""
    bits = 8 * parts[0].itemsize
    high, low = (x.view(f"u{x.itemsize}").astype(np.uint32) for x in parts)
    t.put(d, (t.word(rest) << bits | high) << bits | low)


@opcode("I2IP", "U8 S8 U16 S16 S32 SAT")
def pack_integers(
    t: Threads, modifiers: Modifiers, d: str, high: str, low: str, rest: str = "RZ"
) -> None:
    limits = np.iinfo(INTEGERS[modifiers[0]])
    parts = (
        t.integer(x, True).clip(limits.min, limits.max).astype(limits.dtype) for x in (high, low)
    )
    _put_packed(t, d, list(parts), rest)


@opcode("F2IP", "U8 S8 F32 NTZ TRUNC")
def pack_floats_as_integers(
    t: Threads, modifiers: Modifiers, d: str, high: str, low: str, rest: str
) -> None:
    parts = (_whole(modifiers, t.real(x), INTEGERS[modifiers[0]]) for x in (high, low))
    _put_packed(t, d, list(parts), rest)
