"""What each instruction does, by family. Importing a family adds it to the table."""

from tests.emulator.sass.opcodes import (
    bits,
    conversions,
    floats,
    halves,
    integers,
    transfers,
    warps,
)
from tests.emulator.sass.opcodes.table import find
from tests.emulator.sass.opcodes.warps import BARRIER_RESULT

__all__ = [
    "BARRIER_RESULT",
    "bits",
    "conversions",
    "find",
    "floats",
    "halves",
    "integers",
    "transfers",
    "warps",
]
