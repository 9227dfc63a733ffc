"""Loads, stores and atomic operations."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tests.emulator.sass import rounding
from tests.emulator.sass.counts import WARP, Traffic
from tests.emulator.sass.opcodes.table import INTEGERS, Modifiers, chosen, opcode
from tests.emulator.sass.spaces import SHARED_WINDOW, Indices, Space
from tests.emulator.sass.threads import ALL_BITS, Array, Flags, Threads

Part = tuple[Space, Indices, Flags]  # of an access: every thread's address, and who takes part
Locate = Callable[[Threads, str], list[Part]]

_TYPES = {name: INTEGERS[name] for name in ("U8", "S8", "U16", "S16")}
_TYPES |= {"32": np.dtype("u4"), "64": np.dtype("u8"), "128": np.dtype("V16")}
_SIZES = " ".join(_TYPES)
#: Hints to the caches, and orderings that hold anyway, since every access takes effect at once.
_HINTS = "E CONSTANT STRONG SM GPU SYS EF EL LU NA BYPASS LTC64B LTC128B LTC256B"
_UPDATES = {
    "ADD": np.add,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "EXCH": lambda old, new: new,
    "CAS": lambda old, expected, new: new if old == expected else old,
}
_UPDATED = {"S32": "i4", "64": "u8", "S64": "i8", "F32": "f4", "F64": "f8"}
_ATOMICS = f"{' '.join([*_UPDATES, *_UPDATED])} {_HINTS} FTZ RN"


def _in_global(t: Threads, operand: str) -> list[Part]:
    return [(t.memories.device, t.long_address(operand), t.on)]


def _in_shared(t: Threads, operand: str) -> list[Part]:
    return [(t.memories.shared, t.short_address(operand), t.on)]


def _in_local(t: Threads, operand: str) -> list[Part]:
    return [(t.memories.local, t.short_address(operand), t.on)]


def _in_either(t: Threads, operand: str) -> list[Part]:
    addresses = t.long_address(operand)
    is_shared = addresses >> 32 == SHARED_WINDOW
    parts = [
        (t.memories.device, addresses, t.on & ~is_shared),
        (t.memories.shared, addresses & ALL_BITS, t.on & is_shared),
    ]
    return [part for part in parts if part[2].any()]


def _accesses(
    t: Threads, parts: list[Part], width: int, traffic: Traffic
) -> Iterator[tuple[Space, Indices, Indices]]:
    """Count each part of an access, and yield its space, addresses and lanes."""
    for space, addresses, on in parts:
        if space is not t.memories.local:
            (t.counts.shared if space is t.memories.shared else traffic).add(addresses, on, width)
        lanes = np.flatnonzero(on)
        yield space, addresses if len(lanes) == t.size else addresses[lanes], lanes


def _read(t: Threads, parts: list[Part], dtype: Any) -> Array:
    values = np.zeros(t.size, dtype)
    for space, addresses, lanes in _accesses(t, parts, dtype.itemsize, t.counts.loads):
        found = space.read(addresses, lanes, dtype)
        if len(lanes) == t.size:
            return found
        values[lanes] = found
    return values


def _write(t: Threads, parts: list[Part], values: Array) -> None:
    for space, addresses, lanes in _accesses(t, parts, values.itemsize, t.counts.stores):
        space.write(addresses, lanes, values[lanes])


def _put(t: Threads, d: str, values: Array) -> None:
    (t.put_words if values.itemsize > 4 else t.put)(d, values)


def _registers(t: Threads, operand: str, dtype: Any) -> Array:
    if dtype.itemsize < 4:
        return t.word(operand).astype(dtype)
    return t.words(operand, dtype.itemsize // 4).view(dtype).ravel()


def _type(modifiers: Modifiers) -> Any:
    return chosen(modifiers, _TYPES, _TYPES["32"])


def load(locate: Locate, t: Threads, modifiers: Modifiers, d: str, address: str) -> None:
    _put(t, d, _read(t, locate(t, address), _type(modifiers)))


def store(locate: Locate, t: Threads, modifiers: Modifiers, address: str, a: str) -> None:
    _write(t, locate(t, address), _registers(t, a, _type(modifiers)))


def update(locate: Locate, t: Threads, modifiers: Modifiers, *operands: str) -> None:
    """An atomic operation, by one thread after another. Most return the old value."""
    at = next(at for at, operand in enumerate(operands) if "[" in operand)
    dtype, change = np.dtype(chosen(modifiers, _UPDATED, "u4")), chosen(modifiers, _UPDATES)
    flush = rounding.flushed if "FTZ" in modifiers else lambda x: x
    sources = [flush(_registers(t, operand, dtype)) for operand in operands[at + 1 :]]
    old, parts = np.zeros(t.size, dtype), locate(t, operands[at])
    for space, addresses, lanes in _accesses(t, parts, dtype.itemsize, t.counts.stores):
        places = space.places(addresses, lanes, dtype.itemsize, "update")
        for place, lane in zip(places.tolist(), lanes.tolist(), strict=True):
            old[lane] = space.cells(dtype)[place]
            space.cells(dtype)[place] = flush(change(flush(old[lane]), *(x[lane] for x in sources)))
    if at:
        _put(t, operands[at - 1], old)


for _letter, _locate in {"G": _in_global, "S": _in_shared, "L": _in_local, "": _in_either}.items():
    opcode(f"LD{_letter}", f"{_SIZES} {_HINTS}")(functools.partial(load, _locate))
    opcode(f"ST{_letter}", f"{_SIZES} {_HINTS}")(functools.partial(store, _locate))
    opcode(f"ATOM{_letter} RED{_letter}", _ATOMICS)(functools.partial(update, _locate))


@opcode("LDC ULDC", "U8 S8 U16 S16 64")
def load_constant(t: Threads, modifiers: Modifiers, d: str, address: str) -> None:
    _put(t, d, t.constant(address, _type(modifiers)))


@opcode("LDGSTS", f"{_SIZES} {_HINTS}")
def copy_to_shared(
    t: Threads, modifiers: Modifiers, target: str, source: str, is_read: str = "PT"
) -> None:
    """The copy is done at once, so a missing wait goes unseen."""
    parts = [(t.memories.device, t.long_address(source), t.on & t.flag(is_read))]
    values = _read(t, [part for part in parts if part[2].any()], _type(modifiers))
    _write(t, _in_shared(t, target), values)


@opcode("LDGDEPBAR DEPBAR MEMBAR ERRBAR CGAERRBAR CCTL", "LE SC ALL CTA GPU SYS IVALL")
def wait_for_memory(t: Threads, modifiers: Modifiers, *operands: str) -> None:
    pass


@opcode("LDSM", "16 M88 MT88 2 4")
def load_matrices(t: Threads, modifiers: Modifiers, d: str, address: str) -> None:
    """Eight threads name the rows of each 8 x 8 matrix, and every thread gets two elements."""
    count = chosen(modifiers, {"2": 2, "4": 4}, 1)
    parts = [(t.memories.shared, t.short_address(address), t.on & (t.lane < 8 * count))]
    matrices = _read(t, parts, _TYPES["128"]).view(np.uint16).reshape(-1, 4, 8, 8)[:, :count]
    if "MT88" in modifiers:
        matrices = matrices.swapaxes(2, 3)
    t.put_words(d, matrices.reshape(-1, count, WARP, 2).swapaxes(1, 2).copy())
