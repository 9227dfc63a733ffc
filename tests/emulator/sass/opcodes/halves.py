"""Arithmetic on pairs of float16 or bfloat16, done in float64 and rounded once."""

import numpy as np

from tests.emulator.sass import rounding
from tests.emulator.sass.opcodes.floats import extreme_of, put_single, saturated
from tests.emulator.sass.opcodes.table import COMPARISONS, Modifiers, combined, compared, opcode
from tests.emulator.sass.threads import Array, Flags, Threads, is_immediate

_BFLOAT16 = "BF16_V2"
_ARITHMETIC = f"{_BFLOAT16} MMA SAT RELU"
_PICKS = {"": [0, 1], "H0_H0": [0, 0], "H1_H1": [1, 1]}
_NAN = 0x7FFF


def from_bits(bits: Array, is_bfloat16: bool) -> Array:
    """Return 16-bit floats as float32."""
    if is_bfloat16:
        return (bits.astype(np.uint32) << 16).view(np.float32)
    return bits.view(np.float16).astype(np.float32)


def to_bits(x: Array, is_bfloat16: bool, toward: str = rounding.NEAREST) -> Array:
    if not is_bfloat16:
        bits = rounding.narrowed(x, np.float16, toward).view(np.uint16)
    elif toward == rounding.NEAREST:
        bits = rounding.bfloat16_bits(x)
    else:
        raise NotImplementedError("directed rounding to bfloat16")
    return np.where(x != x, _NAN, bits)


def _pairs(t: Threads, modifiers: Modifiers, operand: str) -> Array:
    """Read an operand such as -|R0|.H0_H0, as a row of two for each thread."""
    name, _, pick = operand.replace("|", "").removeprefix("-").partition(".")
    if pick not in _PICKS:
        raise NotImplementedError(f"the operand {operand}")
    bits = t.word(name).view(np.uint16).reshape(-1, 2).take(_PICKS[pick], axis=1)
    x = from_bits(bits, _BFLOAT16 in modifiers).astype(np.float64)
    x = np.abs(x) if "|" in operand else x
    return -x if operand[0] == "-" else x


def _put_pairs(t: Threads, modifiers: Modifiers, d: str, x: Array) -> None:
    if "SAT" in modifiers:
        x = saturated(x)
    if "RELU" in modifiers:
        x = np.where(x <= 0, 0, x)
    t.put_words(d, to_bits(x, _BFLOAT16 in modifiers))


@opcode("HADD2", f"{_ARITHMETIC} F32")
def add(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    if "F32" not in modifiers:
        _put_pairs(
            t, modifiers, d, rounding.odd_sum(_pairs(t, modifiers, a), _pairs(t, modifiers, b))
        )
    elif a == "-RZ" and b[0] in "RU":  # a conversion
        put_single(t, modifiers, d, from_bits(t.part(b, np.uint16), _BFLOAT16 in modifiers))
    else:
        total = _pairs(t, modifiers, a) + _pairs(t, modifiers, b)
        put_single(t, modifiers, d, total[:, 0].astype(np.float32))


@opcode("HMUL2", _ARITHMETIC)
def multiply(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    _put_pairs(t, modifiers, d, _pairs(t, modifiers, a) * _pairs(t, modifiers, b))


@opcode("HFMA2", _ARITHMETIC)
def multiply_add(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str) -> None:
    if (modifiers, a, b) == (("MMA",), "-RZ", "RZ") and is_immediate(c):  # a move on an idle pipe
        t.put(d, t.word(c))
    else:
        x, y, z = (_pairs(t, modifiers, operand) for operand in (a, b, c))
        _put_pairs(t, modifiers, d, rounding.odd_sum(x * y, z))


@opcode("HMNMX2", f"{_BFLOAT16} NAN")
def extreme(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, wants_least: str) -> None:
    x, y = _pairs(t, modifiers, a), _pairs(t, modifiers, b)
    _put_pairs(t, modifiers, d, extreme_of(modifiers, x, y, t.flag(wants_least)[:, None]))


def _outcomes(t: Threads, modifiers: Modifiers, a: str, b: str, other: str) -> list[Flags]:
    both = compared(modifiers, _pairs(t, modifiers, a), _pairs(t, modifiers, b))
    return [combined(t, modifiers, half.copy(), other) for half in both.T]


@opcode("HSET2", f"{COMPARISONS} {_BFLOAT16} BF")
def compare_to_register(
    t: Threads, modifiers: Modifiers, d: str, a: str, b: str, other: str
) -> None:
    outcomes = np.stack(_outcomes(t, modifiers, a, b, other), axis=1)
    if "BF" in modifiers:
        _put_pairs(t, modifiers, d, outcomes.astype(np.float64))
    else:
        t.put_words(d, -outcomes.astype(np.int16))


@opcode("HSETP2", f"{COMPARISONS} {_BFLOAT16}")
def compare(t: Threads, modifiers: Modifiers, p: str, q: str, a: str, b: str, other: str) -> None:
    low, high = _outcomes(t, modifiers, a, b, other)
    t.put_flag(p, low)
    t.put_flag(q, high)
