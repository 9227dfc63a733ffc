"""Loads a kernel's code, constants and global variables from its ELF file, as the driver does."""

import re
import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tests.emulator import memory

RESERVED_SHARED_BYTES = 1024  # at the start of each block's shared memory
_WITHOUT_CONTENTS = 8  # SHT_NOBITS


class Image(NamedTuple):
    code: bytes
    banks: dict[int, bytes]  # of constants, by number
    variables: list[NDArray[np.uint8]]  # global memory, whose addresses are in a bank
    shared_bytes: int  # reserved and static


def load(elf: bytes, symbol: str) -> Image:
    sections = _sections(elf)
    own = {name.removesuffix(f".{symbol}"): contents for name, contents in sections}
    variables = {}
    for number, (name, contents) in enumerate(sections):
        if name.startswith(".nv.global"):
            variables[number] = memory.reserve(len(contents))
            variables[number][:] = np.frombuffer(contents, np.uint8)
    symbols = list(struct.iter_unpack("6xHQ8x", own[".symtab"]))
    banks = {}
    for name in filter(re.compile(r"\.nv\.constant\d").fullmatch, own):
        bank = bytearray(own[name])
        for offset, entry, addend in struct.iter_unpack("Q4xIq", own.get(f".rela{name}", b"")):
            section, start = symbols[entry]
            if section in variables:
                struct.pack_into("Q", bank, offset, variables[section].ctypes.data + start + addend)
        banks[int(name[-1])] = bytes(bank)
    shared_bytes = max(len(own.get(".nv.shared", b"")), RESERVED_SHARED_BYTES)
    return Image(own[".text"], banks, list(variables.values()), shared_bytes)


def _sections(elf: bytes) -> list[tuple[str, bytes]]:
    table, entry_bytes, count, names = struct.unpack_from("=40xQ10xHHH", elf)
    headers = [struct.unpack_from("II16xQQ", elf, table + i * entry_bytes) for i in range(count)]
    contents = [
        bytes(size) if kind == _WITHOUT_CONTENTS else elf[start : start + size]
        for _, kind, start, size in headers
    ]
    titles = [contents[names][header[0] :].partition(b"\0")[0].decode() for header in headers]
    return list(zip(titles, contents, strict=True))
