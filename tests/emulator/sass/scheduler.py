"""Decides which threads execute which instruction, and runs the instructions that branch or wait.

The threads at the lowest address go first, all together. So threads that part meet again as early
as they can, and one NumPy operation serves many warps.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tests.emulator.sass import opcodes
from tests.emulator.sass.counts import WARP
from tests.emulator.sass.listing import INSTRUCTION_BYTES, Instruction
from tests.emulator.sass.spaces import Fault
from tests.emulator.sass.threads import Flags, Threads, ballots

#: The modifiers of each opcode that has a method of its name below.
CONTROL = {
    "BAR": {"SYNC", "RED", "AND", "OR", "POPC", "DEFER_BLOCKING"},
    "BPT": {"TRAP"},
    "BRA": {"DIV", "U"},
    "BREAK": set(),
    "BRX": set(),
    "BSSY": set(),
    "BSYNC": set(),
    "CALL": {"REL", "NOINC"},
    "EXIT": set(),
    "RET": {"REL", "NODEC"},
    "WARPSYNC": {"ALL", "COLLECTIVE"},
}

_WARP_MASK = "mask"  # a register of our own, for the threads that each one waits for

Groups = dict[int, Flags]  # threads, by the number of an instruction


def is_known(instruction: Instruction) -> bool:
    if instruction.opcode in CONTROL:
        return CONTROL[instruction.opcode].issuperset(instruction.modifiers)
    return opcodes.find(instruction.opcode, instruction.modifiers) is not None


class Scheduler:
    """Runs `live` threads to their end. `at` is the number of the current instruction."""

    def __init__(self, code: Sequence[Instruction], threads: Threads, live: Flags, block: int):
        self._code, self._threads, self._live, self._block = code, threads, live, block
        self.at = 0
        self._ready: Groups = {0: live}
        self._at_join: Groups = {}
        self._at_warp_barrier: Groups = {}
        self._at_block_barrier: Groups = {}
        self._members: dict[str, np.ndarray] = {}  # of each BSSY, as ballots
        self._issued = [0] * len(code)

    def run(self) -> None:
        while self._live.any():
            if not self._ready:
                self._wake()
            self.at = min(self._ready)
            self._run_straight(self._ready.pop(self.at))
        self._threads.counts.issued.update(
            {self._code[at]: count for at, count in enumerate(self._issued) if count}
        )

    def _run_straight(self, active: Flags) -> None:
        """Run up to a branch, or to where other threads are ready."""
        threads, warps = self._threads, int(np.count_nonzero(ballots(active)))
        count, live = np.count_nonzero(active), np.count_nonzero(self._live)
        while self.at not in self._ready:
            guard, opcode, modifiers, operands, _ = instruction = self._code[self.at]
            self._issued[self.at] += warps
            threads.on = active & threads.flag(guard) if guard else active
            on_count = np.count_nonzero(threads.on) if guard else count
            threads.is_everyone_on = on_count == live
            if on_count and (execute := opcodes.find(opcode, modifiers)):
                execute(threads, modifiers, *operands)
            elif on_count:
                if not is_known(instruction):
                    raise NotImplementedError("the opcode, or one of its modifiers")
                left = getattr(self, f"_{opcode.lower()}")(threads.on, modifiers, *operands)
                if left is not None:
                    _add(self._ready, self.at + 1, active & ~left)
                    return
            self.at += 1
        _add(self._ready, self.at, active)

    # Each of these returns the threads that do not simply go on to the next instruction.

    def _bra(self, on: Flags, modifiers: tuple[str, ...], *operands: str) -> Flags:
        *conditions, target = operands
        if "DIV" in modifiers:  # its target only gathers the warp, and then does the same
            return self._warpsync(on, (), *conditions)
        for condition in conditions:
            on = on & self._threads.flag(condition)
        _add(self._ready, int(target, 16) // INSTRUCTION_BYTES, on)
        return on

    _call = _bra

    def _ret(self, on: Flags, _: tuple[str, ...], register: str, origin: str) -> Flags:
        return self._jump(on, self._threads.word(register) + int(origin, 16))

    def _brx(self, on: Flags, _: tuple[str, ...], register: str, offset: str) -> Flags:
        origin = (self.at + 1) * INSTRUCTION_BYTES + int(offset, 16)
        return self._jump(on, self._threads.integer(register, True) + origin)

    def _exit(self, on: Flags, _: tuple[str, ...], condition: str = "PT") -> Flags:
        on = on & self._threads.flag(condition)
        self._live = self._live & ~on
        return on

    def _bpt(self, on: Flags, *_: object) -> None:
        raise Fault("trap", int(on.argmax()))

    def _bssy(self, on: Flags, _: tuple[str, ...], barrier: str, _end: str) -> None:
        members = ballots(on)
        self._members[barrier] = np.where(members, members, self._members.get(barrier, 0))

    def _break(self, on: Flags, _: tuple[str, ...], *operands: str) -> None:
        condition, barrier = ("PT", *operands)[-2:]
        self._members[barrier] &= ~ballots(on & self._threads.flag(condition))

    def _bsync(self, on: Flags, *_: object) -> Flags:
        _add(self._at_join, self.at, on)
        self._release_join(self.at)
        return on

    def _warpsync(self, on: Flags, _: tuple[str, ...], mask: str = "-0x1", _end: str = "") -> Flags:
        self._threads.put(_WARP_MASK, self._threads.word(mask))
        _add(self._at_warp_barrier, self.at, on)
        self._release_warps()
        return on

    def _bar(self, on: Flags, modifiers: tuple[str, ...], *operands: str) -> Flags:
        if len(operands) != 1 + ("RED" in modifiers):
            raise NotImplementedError("a barrier for part of a block")
        _add(self._at_block_barrier, self.at, on)
        return on

    def _jump(self, on: Flags, addresses: np.ndarray) -> Flags:
        for address in np.unique(addresses[on]).tolist():
            _add(self._ready, address // INSTRUCTION_BYTES, on & (addresses == address))
        return on

    def _wake(self) -> None:
        """With no thread ready, those that were awaited may have exited or left their loops."""
        for at in list(self._at_join):
            self._release_join(at)
        if self._at_warp_barrier:
            self._release_warps()
        if not self._ready:
            self._release_blocks()
        if not self._ready:
            raise Fault(
                "threads wait for each other at different barriers", int(self._live.argmax())
            )

    def _release_join(self, at: int) -> None:
        members = self._members[self._code[at].operands[0]]
        missing = members & ballots(self._live & ~self._at_join[at])
        self._release(self._at_join, at, (missing == 0).repeat(WARP))

    def _release_warps(self) -> None:
        waiting = np.logical_or.reduce(list(self._at_warp_barrier.values()))
        absent = ballots(self._live & ~waiting).repeat(WARP)
        is_complete = self._threads.word(_WARP_MASK) & absent == 0
        for at in list(self._at_warp_barrier):
            self._release(self._at_warp_barrier, at, is_complete)

    def _release_blocks(self) -> None:
        for at, waiting in list(self._at_block_barrier.items()):
            is_complete = self._over_blocks(np.all, waiting | ~self._live)
            _, _, modifiers, operands, _ = self._code[at]
            if "RED" in modifiers:
                votes = self._threads.flag(operands[1])
                self._threads.on, self._threads.is_everyone_on = waiting, False
                if "AND" in modifiers:
                    result = self._over_blocks(np.all, votes | ~waiting)
                else:
                    result = self._over_blocks(np.count_nonzero, votes & waiting)
                self._threads.put(opcodes.BARRIER_RESULT, result)
            self._release(self._at_block_barrier, at, is_complete)

    def _over_blocks(self, reduce: Callable[..., np.ndarray], flags: Flags) -> np.ndarray:
        return reduce(flags.reshape(-1, self._block), axis=1).repeat(self._block)

    def _release(self, groups: Groups, at: int, may_go: Flags) -> None:
        waiting = groups.pop(at)
        _add(self._ready, at + 1, waiting & may_go)
        _add(groups, at, waiting & ~may_go)


def _add(groups: Groups, at: int, threads: Flags) -> None:
    if threads.any():
        groups[at] = groups[at] | threads if at in groups else threads
