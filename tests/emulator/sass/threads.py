"""The state of some blocks. Each register is an array, with one lane for each thread.

An operand is named by its text in the listing. No array is ever changed in place, so registers
may share one.
"""

import functools
import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tests.emulator.sass.counts import WARP, Counts
from tests.emulator.sass.spaces import Space

Array: TypeAlias = Any  # of the type that an instruction's modifiers choose
Words = NDArray[np.uint32]
Flags = NDArray[np.bool_]

ALL_BITS = 0xFFFFFFFF
BANK_BYTES = 1 << 16
_DISCARDED = {"RZ", "URZ", "PT", "UPT"}
_REGISTER = re.compile(r"(U?R)(\d+)")


@dataclass
class Memories:
    constant: dict[int, NDArray[np.uint8]]  # by bank, each of BANK_BYTES
    device: Space
    shared: Space
    local: Space


class Threads:
    """`on` marks the threads that execute the current instruction."""

    def __init__(self, special: dict[str, Array], memories: Memories, counts: Counts):
        self.memories, self.counts = memories, counts
        self._words: dict[str, Words] = {name: x.astype(np.uint32) for name, x in special.items()}
        self.lane = self._words["SR_LANEID"]
        self.size = len(self.lane)
        self._words |= dict.fromkeys(("RZ", "URZ", "SRZ"), np.zeros(self.size, np.uint32))
        self._unwritten = np.full(self.size, ALL_BITS, np.uint32)
        self._true, self._false = np.ones(self.size, bool), np.zeros(self.size, bool)
        self._flags = {"PT": self._true, "UPT": self._true, "!PT": self._false, "!UPT": self._false}
        self.on = self._true
        self.is_everyone_on = True  # of those that have not exited

    def word(self, operand: str) -> Words:
        """Read an integer: a register, its negation or complement, an immediate or a constant."""
        if (found := self._words.get(operand)) is not None:
            return found
        if is_immediate(operand):
            self._words[operand] = np.full(self.size, int(operand, 16) & ALL_BITS, np.uint32)
            return self._words[operand]
        if operand[0] == "-":
            return -self.word(operand[1:])
        if operand[0] == "~":
            return ~self.word(operand[1:])
        if operand[0] == "c":
            return np.asarray(self.constant(operand, np.uint32))
        if _REGISTER.fullmatch(operand):
            return self._unwritten
        raise NotImplementedError(f"the operand {operand}")

    def integer(self, operand: str, is_signed: bool) -> Array:
        return self.word(operand).view(np.int32) if is_signed else self.word(operand)

    def words(self, first: str, count: int) -> Words:
        """Read consecutive registers, as a row for each thread."""
        return joined(*[self.word(following(first, i)) for i in range(count)])

    def pair(self, operand: str) -> Array:
        if is_immediate(operand):
            return self.word(operand).view(np.int32).astype(np.uint64)
        if operand[0] == "c":
            return self.constant(operand, np.uint64)
        return self.words(operand, 2).view(np.uint64).ravel()

    def real(self, operand: str, dtype: type = np.float32) -> Array:
        """Read a float32 or a float64, whose immediate is its high word."""
        if operand[0] == "-":
            return -self.real(operand[1:], dtype)
        if operand[0] == "|":
            return np.abs(self.real(operand[1:-1], dtype))
        if dtype is np.float32:
            return self.word(operand).view(dtype)
        return (self.pair(operand) << 32 if is_immediate(operand) else self.pair(operand)).view(
            dtype
        )

    def part(self, operand: str, dtype: Any) -> Array:
        """Read the byte or half that a suffix such as .B2 or .H1 picks, or else the lowest."""
        name, _, suffix = operand.partition(".")
        shift = {"B": 8, "H": 16}[suffix[0]] * int(suffix[1]) if suffix else 0
        return (self.word(name) >> shift).astype(dtype)

    def flag(self, operand: str) -> Flags:
        if (found := self._flags.get(operand)) is not None:
            return found
        if operand[0] == "!":
            return ~self.flag(operand[1:])
        if operand.endswith(".SIGN"):
            return self.word(operand.removesuffix(".SIGN")).view(np.int32) < 0
        if is_predicate(operand):
            return self._false
        raise NotImplementedError(f"the predicate {operand}")

    def constant(self, operand: str, dtype: Any) -> Array:
        """Read c[bank][offset]. The compiler loads ahead of its checks, so no offset is a fault."""
        bank = self.memories.constant[int(operand[2 : operand.index("]")], 16)].view(dtype)
        registers, offset = _terms(operand)
        if not registers:
            return np.full(self.size, bank[offset // bank.itemsize])
        return bank[self.short_address(operand) % BANK_BYTES // bank.itemsize]

    def short_address(self, operand: str) -> NDArray[np.int64]:
        """Evaluate an address in constant, shared or local memory."""
        registers, offset = _terms(operand)
        total = self.word(hex(offset))
        for name, suffix in registers:
            total = total + (self.word(name) * int(suffix[1:]) if suffix else self.word(name))
        return total.astype(np.int64)

    def long_address(self, operand: str) -> Array:
        registers, offset = _terms(operand)
        total: Array = offset
        for name, suffix in registers:
            total = total + (self.word(name) if suffix == "U32" else self.pair(name).view(np.int64))
        return total

    def put(self, register: str, values: Array) -> None:
        """Write the bits of 4-byte values, or the low word of any other integers."""
        if register not in _DISCARDED:
            words = values.view(np.uint32) if values.itemsize == 4 else values.astype(np.uint32)
            self._write(self._words, register, words, self._unwritten)

    def put_words(self, first: str, rows: Array) -> None:
        """Write a row, or an 8-byte value, of each thread to consecutive registers."""
        for i, column in enumerate(rows.view(np.uint32).reshape(self.size, -1).T):
            self.put(following(first, i), np.ascontiguousarray(column))

    def put_flag(self, predicate: str, values: Flags) -> None:
        if predicate not in _DISCARDED:
            self._write(self._flags, predicate, values, self._false)

    def _write(self, file: dict[str, Any], name: str, values: Any, unwritten: Any) -> None:
        if not self.is_everyone_on:
            # A uniform register belongs to the whole warp.
            on = (ballots(self.on) != 0).repeat(WARP) if name[0] == "U" else self.on
            values = np.where(on, values, file.get(name, unwritten))
        file[name] = values


def is_immediate(operand: str) -> bool:
    return operand.startswith(("0x", "-0x"))


def is_predicate(operand: str) -> bool:
    return operand.startswith(("P", "UP", "!"))


def joined(*columns: Words) -> Words:
    rows = np.empty((len(columns[0]), len(columns)), np.uint32)
    for i, column in enumerate(columns):
        rows[:, i] = column
    return rows


def ballots(flags: Flags) -> Words:
    """Return a word for each warp, with a bit for each of its threads."""
    return np.packbits(flags, bitorder="little").view(np.uint32)


@functools.cache
def following(register: str, distance: int) -> str:
    found = _REGISTER.fullmatch(register)
    if not found and distance and not register.endswith("RZ"):
        raise NotImplementedError(f"the wide operand {register}")
    return f"{found[1]}{int(found[2]) + distance}" if found else register


@functools.cache
def _terms(address: str) -> tuple[list[tuple[str, str]], int]:
    """Split the last brackets into registers, each with its suffix, and an offset."""
    terms = address[address.rindex("[") + 1 : -1].split("+")
    registers = [term.partition(".")[::2] for term in terms if not is_immediate(term)]
    return registers, sum(int(term, 16) for term in terms if is_immediate(term))
