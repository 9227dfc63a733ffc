"""Moves, logic, shifts and permutations of bytes."""

import functools

import numpy as np

from tests.emulator.sass.opcodes.table import Modifiers, opcode
from tests.emulator.sass.threads import (
    ALL_BITS,
    Array,
    Threads,
    is_immediate,
    is_predicate,
    joined,
)

_PREDICATES = 7
_BYTES = "B0 B1 B2 B3"


@opcode("NOP YIELD ENDCOLLECTIVE")
def nothing(t: Threads, modifiers: Modifiers) -> None:
    pass


@opcode("MOV UMOV S2R S2UR")
def move(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    t.put(d, t.word(a))


@opcode("CS2R", "32")
def move_special_pair(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    t.put_words(d, t.words(a, 1 if modifiers else 2))


@opcode("SEL USEL")
def select(t: Threads, modifiers: Modifiers, d: str, a: str, b: str, p: str) -> None:
    t.put(d, np.where(t.flag(p), t.word(a), t.word(b)))


@functools.cache
def _products(table: int) -> list[list[int]]:
    """Write a truth table of three inputs as an exclusive or of products of them."""
    return [
        [i for i in range(3) if term >> (2 - i) & 1]
        for term in range(8)
        if sum(table >> row & 1 for row in range(8) if row & term == row) % 2
    ]


def _looked_up(table: str, inputs: list[Array]) -> Array:
    terms = [
        functools.reduce(np.bitwise_and, [inputs[i] for i in product] or [inputs[0] | ~inputs[0]])
        for product in _products(int(table, 16))
    ]
    return functools.reduce(np.bitwise_xor, terms or [np.zeros_like(inputs[0])])


@opcode("LOP3 ULOP3", "LUT")
def logic(t: Threads, modifiers: Modifiers, *operands: str) -> None:
    p, d, a, b, c, table, other = operands if is_predicate(operands[0]) else ("PT", *operands)
    result = _looked_up(table, [t.word(a), t.word(b), t.word(c)])
    t.put(d, result)
    if p != "PT":
        t.put_flag(p, (result != 0) | t.flag(other))


@opcode("PLOP3 UPLOP3", "LUT")
def predicate_logic(
    t: Threads,
    modifiers: Modifiers,
    p: str,
    q: str,
    a: str,
    b: str,
    c: str,
    table: str,
    second_table: str,
) -> None:
    inputs = [t.flag(a), t.flag(b), t.flag(c)]
    t.put_flag(p, _looked_up(table, inputs))
    t.put_flag(q, _looked_up(second_table, inputs))


@opcode("P2R", _BYTES)
def predicates_to_register(
    t: Threads, modifiers: Modifiers, d: str, _: str, a: str, mask: str
) -> None:
    shift = 8 * int(modifiers[0][1]) if modifiers else 0
    packed = sum(t.flag(f"P{i}").astype(np.uint32) << i for i in range(_PREDICATES))
    t.put(d, t.word(a) & ~(t.word(mask) << shift) | (packed & t.word(mask)) << shift)


@opcode("R2P")
def register_to_predicates(
    t: Threads, modifiers: Modifiers, _: str, a: str, mask: str = "0xff"
) -> None:
    packed = t.part(a, np.uint8)
    for i in range(_PREDICATES):
        if int(mask, 16) >> i & 1:
            t.put_flag(f"P{i}", packed >> i & 1 != 0)


@opcode("SHF USHF", "L R W HI U32 S32 U64 S64")
def funnel_shift(t: Threads, modifiers: Modifiers, d: str, low: str, count: str, high: str) -> None:
    """Shift `high:low`, and keep one word. The count wraps under W, and otherwise stops."""
    limit = 64 if "U64" in modifiers or "S64" in modifiers else 32
    is_signed, keeps_high = "S32" in modifiers or "S64" in modifiers, "HI" in modifiers
    by = t.word(count) & (limit - 1) if "W" in modifiers else np.minimum(t.word(count), limit)
    if "L" in modifiers and not keeps_high:
        t.put(d, t.word(low) << by)
    elif "R" in modifiers and keeps_high:
        t.put(d, t.integer(high, is_signed) >> (by.view(np.int32) if is_signed else by))
    else:
        both = joined(t.word(low), t.word(high)).view(np.int64 if is_signed else np.uint64).ravel()
        t.put(d, both << by >> 32 if keeps_high else both >> by)


@opcode("PRMT UPRMT")
def permute(t: Threads, modifiers: Modifiers, d: str, a: str, selector: str, b: str) -> None:
    """Each nibble picks a byte of `b:a`, or with its top bit set, that byte's sign."""
    pool = joined(t.word(a), t.word(b)).view(np.uint8)
    is_fixed = is_immediate(selector)
    rows, picks = (
        (slice(None), int(selector, 16)) if is_fixed else (np.arange(t.size), t.word(selector))
    )
    result = np.empty((t.size, 4), np.uint8)
    for i in range(4):
        byte, wants_sign = pool[rows, picks >> 4 * i & 7], picks >> 4 * i & 8
        result[:, i] = (
            np.where(wants_sign, (byte >> 7) * 255, byte) if not is_fixed or wants_sign else byte
        )
    t.put(d, result.view(np.uint32).ravel())


@opcode("SGXT USGXT", "U32")
def extend(t: Threads, modifiers: Modifiers, d: str, a: str, width: str) -> None:
    spare = 32 - np.minimum(t.word(width), 32)
    raised = t.word(a) << spare
    t.put(d, raised >> spare if modifiers else raised.view(np.int32) >> spare.view(np.int32))


@opcode("BMSK UBMSK")
def bit_mask(t: Threads, modifiers: Modifiers, d: str, start: str, width: str) -> None:
    t.put(d, ~(np.uint32(ALL_BITS) << t.word(width)) << t.word(start))


@opcode("POPC UPOPC")
def count_ones(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    t.put(d, np.bitwise_count(t.word(a)))


@opcode("BREV UBREV")
def reverse(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    bits = np.unpackbits(t.word(a).byteswap().view(np.uint8))
    t.put(d, np.packbits(bits, bitorder="little").view(np.uint32))


@opcode("FLO UFLO", "U32 SH")
def find_leading_one(t: Threads, modifiers: Modifiers, d: str, a: str) -> None:
    x = t.integer(a, "U32" not in modifiers)
    place = np.frexp(np.where(x < 0, ~x, x))[1] - 1
    t.put(d, np.where(place < 0, place, 31 - place) if "SH" in modifiers else place)
