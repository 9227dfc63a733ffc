"""What a launch executed, and how well its accesses suit the hardware."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tests.emulator.sass.listing import Instruction

WARP = 32
SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4
_IDLE = -1


@dataclass
class Traffic:
    """The loads or the stores of global memory. Each request of a warp counts by itself."""

    requests: int = 0
    sectors: int = 0
    bytes: int = 0  # an address that several threads of a request name counts once
    widest: int = 0  # the most bytes that a thread moved at once

    @property
    def sector_use(self) -> float | None:
        return self.bytes / (SECTOR_BYTES * self.sectors) if self.sectors else None

    def add(self, addresses: NDArray[np.int64], on: NDArray[np.bool_], width: int) -> None:
        rows = np.sort(np.where(on, addresses, _IDLE).reshape(-1, WARP))
        self.requests += int(np.count_nonzero(rows[:, -1] != _IDLE))
        self.sectors += int(np.count_nonzero(_firsts(rows // SECTOR_BYTES)))
        self.bytes += int(np.count_nonzero(_firsts(rows))) * width
        self.widest = max(self.widest, width)


@dataclass
class Passes:
    """The passes through shared memory's banks, and the fewest that accesses so wide can take."""

    taken: int = 0
    least: int = 0

    @property
    def conflicts(self) -> float | None:
        return self.taken / self.least if self.least else None

    def add(self, addresses: NDArray[np.int64], on: NDArray[np.bool_], width: int) -> None:
        """A pass serves 128 bytes, to twice the threads if neighbours share their wide words."""
        unit = max(width, BANK_BYTES)
        banks = BANKS * BANK_BYTES // unit
        words = np.where(on, addresses // unit, _IDLE)
        is_paired = unit > BANK_BYTES and np.array_equal(words[::2], words[1::2])
        rows = np.sort(words.reshape(-1, 2 * banks if is_paired else banks))
        slots = np.arange(0, len(rows) * banks, banks)[:, None] + (rows & (banks - 1))
        demand = np.bincount(slots[_firsts(rows)], minlength=len(rows) * banks)
        self.taken += int(demand.reshape(-1, banks).max(axis=1).sum())
        self.least += int(np.count_nonzero(rows[:, -1] != _IDLE))


@dataclass
class Counts:
    """Totals over the blocks that ran. An instruction counts once for each warp that issues it."""

    blocks: int = 0
    issued: Counter[Instruction] = field(default_factory=Counter)
    loads: Traffic = field(default_factory=Traffic)
    stores: Traffic = field(default_factory=Traffic)
    shared: Passes = field(default_factory=Passes)

    def opcodes(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for instruction, count in self.issued.items():
            totals[instruction.opcode] += count
        return totals


def _firsts(rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the first of each value in sorted rows, except the idle threads, which lead."""
    flat = rows.ravel()
    firsts = np.empty(rows.shape, bool)
    np.not_equal(flat[1:], flat[:-1], out=firsts.ravel()[1:])
    firsts[:, 0] = rows[:, 0] != _IDLE
    return firsts
