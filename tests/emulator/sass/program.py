"""A kernel's machine code, ready to launch."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.emulator import arguments, nvrtc
from tests.emulator.device import KernelError, Launch
from tests.emulator.sass import cubin, listing, spaces
from tests.emulator.sass.counts import WARP
from tests.emulator.sass.scheduler import Scheduler
from tests.emulator.sass.threads import BANK_BYTES, Memories, Threads

ARCHITECTURE = 90
_LANES = 1 << 14  # at a time: more would leave the processor's cache
_STACK_POINTER, _PARAMETERS = 0x28, 0x210  # their offsets in bank 0


@functools.cache
def load(code: str, name: str, options: tuple[str, ...]) -> "Program":
    return Program(nvrtc.compile_kernel(code, name, ARCHITECTURE, options))


class Program:
    """One kernel. It is disassembled when a block of it first runs."""

    def __init__(self, compiled: nvrtc.CompiledKernel) -> None:
        self.compiled = compiled
        self._image = cubin.load(compiled.cubin.read_bytes(), compiled.symbol)
        self._stack_bytes = compiled.stack_bytes + -compiled.stack_bytes % spaces.WIDEST_ACCESS

    @functools.cached_property
    def instructions(self) -> list[listing.Instruction]:
        return listing.parse(self.compiled.listing(), self.compiled.symbol, self._image.code)

    def run(self, launch: Launch, args: Sequence[Any], order: str, blocks: Any) -> None:
        """Run the blocks with the given linear numbers, or all for None, whatever the `order`."""
        banks = {**self._image.banks, 0: self._parameter_bank(launch, args)}
        constant = {n: np.frombuffer(b.ljust(BANK_BYTES, b"\0"), "u1") for n, b in banks.items()}
        device = spaces.Global(self._image.variables)
        blocks = np.arange(math.prod(launch.grid)) if blocks is None else blocks
        step = _LANES // _padded_block(launch)
        for start in range(0, len(blocks), step):
            self._run_together(launch, blocks[start : start + step], constant, device)
        launch.counts.blocks += len(blocks)

    def _parameter_bank(self, launch: Launch, args: Sequence[Any]) -> bytes:
        values, parameters = list(map(arguments.as_bytes, args)), self.compiled.parameters
        given, wanted = list(map(len, values)), [parameter.size for parameter in parameters]
        if given != wanted:
            raise KernelError(f"{launch.name} takes arguments of {wanted} bytes, got {given}")
        bank = bytearray(BANK_BYTES)
        struct.pack_into("6I", bank, 0, *launch.block, *launch.grid)
        struct.pack_into("2I", bank, _STACK_POINTER, self._stack_bytes, launch.shared_bytes)
        for (offset, size), value in zip(parameters, values, strict=True):
            struct.pack_into(f"{size}s", bank, _PARAMETERS + offset, value)
        return bytes(bank)

    def _run_together(
        self, launch: Launch, blocks: NDArray[np.int64], constant: Any, device: spaces.Global
    ) -> None:
        block = _padded_block(launch)
        lanes, shared_end = len(blocks) * block, self._image.shared_bytes + launch.shared_bytes
        shared = spaces.Private("shared", cubin.RESERVED_SHARED_BYTES, shared_end, lanes, block)
        local = spaces.Private("local", 0, self._stack_bytes, lanes, 1)
        thread = np.arange(lanes) % block
        special = _special_registers(launch, blocks.repeat(block), thread)
        threads = Threads(special, Memories(constant, device, shared, local), launch.counts)
        scheduler = Scheduler(self.instructions, threads, thread < math.prod(launch.block), block)
        try:
            with np.errstate(all="ignore"):
                scheduler.run()
        except spaces.Fault as fault:
            place = f"block {blocks[fault.lane // block]} thread {fault.lane % block}"
            text = self.instructions[scheduler.at].text
            raise KernelError(f"{launch.name} at {text}: {fault} [{place}]") from None
        except NotImplementedError as gap:
            text = self.instructions[scheduler.at].text
            raise NotImplementedError(
                f"{launch.name} at {text}: the interpreter lacks {gap}"
            ) from None


def _padded_block(launch: Launch) -> int:
    """The threads of a block, with the idle ones that fill its last warp."""
    return -(-math.prod(launch.block) // WARP) * WARP


def _special_registers(launch: Launch, block: Any, thread: Any) -> dict[str, NDArray[Any]]:
    lane = thread % WARP
    below = (1 << lane) - 1
    registers = {
        "SR_LANEID": lane,
        "SR_EQMASK": below + 1,
        "SR_LTMASK": below,
        "SR_LEMASK": 2 * below + 1,
        "SR_GEMASK": ~below,
        "SR_GTMASK": ~(2 * below + 1),
        "SR_CgaCtaId": np.zeros_like(lane),  # a block's place in its cluster
        "SR_SWINHI": np.full_like(lane, spaces.SHARED_WINDOW),
    }
    for name, number, sizes in (("TID", thread, launch.block), ("CTAID", block, launch.grid)):
        for axis, size in zip("XYZ", sizes, strict=True):
            number, registers[f"SR_{name}.{axis}"] = np.divmod(number, size)
    return registers
