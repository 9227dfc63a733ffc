"""Integer arithmetic. An opcode with a U in front works on a warp's uniform registers."""

import functools
from collections.abc import Sequence

import numpy as np

from tests.emulator.sass.opcodes.table import (
    COMPARISONS,
    INTEGERS,
    Modifiers,
    Operands,
    chosen,
    compared,
    opcode,
    put_outcome,
)
from tests.emulator.sass.threads import ALL_BITS, Array, Threads, is_immediate, is_predicate

_PACKED = {"U32": np.uint32, "S16x2": np.int16, "U16x2": np.uint16}
_EXTREMES = "U32 S16x2 U16x2 RELU"


def _split_predicates(operands: Operands) -> tuple[Operands, Operands]:
    """Return the predicates that follow the destination, and the other operands."""
    count = next(at for at, operand in enumerate(operands) if not is_predicate(operand))
    return operands[:count], operands[count:]


def _is_negated(operand: str) -> bool:
    return operand[0] == "-" and not is_immediate(operand)


def _term(t: Threads, operand: str) -> Array:
    """An addend in 64 bits. To negate is to complement and add 1, so that -0 carries."""
    if _is_negated(operand):
        return (1 << 32) - t.word(operand[1:]).astype(np.int64)
    return t.word(operand).astype(np.int64)


@opcode("IADD3 UIADD3", "X")
def add_three(t: Threads, modifiers: Modifiers, d: str, *operands: str) -> None:
    carries, (a, b, c, *carried) = _split_predicates(operands)
    read = functools.partial(_term, t) if carries else t.word
    total = read(a) + read(b)
    if not c.endswith("RZ") or c[0] in "-~":
        total += read(c)
    for predicate in carried:
        total += t.flag(predicate)
    t.put(d, total)
    for i, carry in enumerate(carries, 1):
        t.put_flag(carry, total >= i << 32)


@opcode("VIADD", "16x2")
def add(t: Threads, modifiers: Modifiers, d: str, a: str, b: str) -> None:
    dtype = np.uint16 if modifiers else np.uint32
    t.put(d, (t.word(a).view(dtype) + t.word(b).view(dtype)).view(np.uint32))


@opcode("IMAD UIMAD", "U32 X WIDE HI MOV IADD SHL")
def multiply_add(t: Threads, modifiers: Modifiers, d: str, *operands: str) -> None:
    carries, (a, b, c, *carried) = _split_predicates(operands)
    if "WIDE" in modifiers or "HI" in modifiers:
        _multiply_add_wide(t, modifiers, d, carries, a, b, c, carried)
    elif carries:
        raise NotImplementedError("a carry out of a low product")
    else:
        total = t.word(c) if a == "RZ" else t.word(a) * t.word(b) + t.word(c)
        t.put(d, total + t.flag(*carried) if carried else total)


def _multiply_add_wide(
    t: Threads,
    modifiers: Modifiers,
    d: str,
    carries: Operands,
    a: str,
    b: str,
    c: str,
    carried: Operands,
) -> None:
    factors = (t.integer(x, "U32" not in modifiers) for x in (a, b))
    product = np.multiply(*factors, dtype=np.int64).view(np.uint64)
    addend = ~t.pair(c[1:]) if _is_negated(c) or c[0] == "~" else t.pair(c)
    total = partial = product + addend
    if carried or _is_negated(c):
        total = partial + t.flag(*carried or ["PT"])
    if "WIDE" in modifiers:
        t.put_words(d, total)
    else:
        t.put(d, total >> 32)
    for carry in carries:
        t.put_flag(carry, (partial < product) | (total < partial))


@opcode("LEA ULEA", "HI X SX32")
def shift_add(t: Threads, modifiers: Modifiers, d: str, *operands: str) -> None:
    """Add `b` to a word of `high:a` shifted left. A sign on `a` applies to that word."""
    carries, (a, b, *rest) = _split_predicates(operands)
    carried = t.flag(rest.pop()) if "X" in modifiers else 0
    shift, low = int(rest.pop(), 16), t.word(a.lstrip("-~"))
    if "HI" in modifiers:
        is_extended = "SX32" in modifiers
        high = (
            (low.view(np.int32) >> 31).view(np.uint32)
            if is_extended
            else t.word(rest[0].lstrip("~"))
        )
        shifted = high << shift | low >> (32 - shift)
    else:
        shifted = low << shift
    if a[0] in "-~":
        shifted, carried = ~shifted, carried + (a[0] == "-")
    total = shifted + (_term(t, b) if carries else t.word(b)) + carried
    t.put(d, total)
    for carry in carries:
        t.put_flag(carry, total > ALL_BITS)


@opcode("IABS")
def absolute(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    t.put(d, np.abs(t.integer(a, True)))


@opcode("VABSDIFF", "U32")
def add_distance(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str) -> None:
    x, y = (t.integer(operand, not modifiers).astype(np.int64) for operand in (a, b))
    t.put(d, np.abs(x - y) + t.word(c))


@opcode("ISETP UISETP", f"{COMPARISONS} U32 EX")
def compare(
    t: Threads,
    modifiers: Modifiers,
    p: str,
    q: str,
    a: str,
    b: str,
    other: str,
    low_outcome: str = "PT",
) -> None:
    x, y = t.integer(a, "U32" not in modifiers), t.integer(b, "U32" not in modifiers)
    outcome = compared(modifiers, x, y)
    if "EX" in modifiers:  # the high words of 64-bit integers
        outcome = np.where(x == y, t.flag(low_outcome), outcome)
    put_outcome(t, modifiers, p, q, outcome, other)


def _put_extreme(
    t: Threads, modifiers: Modifiers, d: str, values: Sequence[Array], wants_least: str
) -> None:
    if wants_least not in ("PT", "!PT"):
        raise NotImplementedError("a choice of minimum or maximum at run time")
    extreme = functools.reduce(np.minimum if wants_least == "PT" else np.maximum, values)
    t.put(d, (np.maximum(extreme, 0) if "RELU" in modifiers else extreme).view(np.uint32))


def _packed(t: Threads, modifiers: Modifiers, operands: Operands) -> list[Array]:
    return [t.word(operand).view(chosen(modifiers, _PACKED, np.int32)) for operand in operands]


@opcode("VIMNMX VIMNMX3", _EXTREMES)
def extreme(t: Threads, modifiers: Modifiers, d: str, *operands: str) -> None:
    """The predicates, if any, say where the first operand won: in the low half, then the high."""
    predicates, (*sources, wants_least) = _split_predicates(operands)
    values = _packed(t, modifiers, sources)
    _put_extreme(t, modifiers, d, values, wants_least)
    for i, predicate in enumerate(predicates):
        wins = (np.less_equal if wants_least == "PT" else np.greater_equal)(*values)
        t.put_flag(predicate, wins.reshape(t.size, -1)[:, i].copy())


@opcode("VIADDMNMX", _EXTREMES)
def extreme_of_sum(
    t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str, wants_least: str
) -> None:
    x, y, z = _packed(t, modifiers, (a, b, c))
    _put_extreme(t, modifiers, d, (x + y, z), wants_least)


@opcode("IDP", "4A 2A LO HI U8 S8 U16 S16")
def dot_product(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, c: str) -> None:
    left, right = (
        t.word(operand).view(INTEGERS[name]).reshape(t.size, -1)
        for operand, name in zip((a, b), modifiers[-2:], strict=True)
    )
    if "2A" in modifiers:
        right = right[:, 2:] if "HI" in modifiers else right[:, :2]
    products = np.multiply(left, right, dtype=np.int32, order="C")
    t.put(d, functools.reduce(np.add, products.T, t.integer(c, True)))
