"""What a kernel's disassembly says of its main loop."""

import re
from typing import NamedTuple

_INSTRUCTION = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?\w+\s+)?([A-Z][\w.]*)([^;]*);")
_BITS = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16}


class Stretch(NamedTuple):
    opcodes: list[str]

    def widest(self, *kinds: str) -> int:
        """The most bytes that one of these loads or stores moves, or 0 if there is none."""
        parts = (opcode.split(".") for opcode in self.opcodes)
        return max(
            (
                max((_BITS[p] for p in rest if p in _BITS), default=4)
                for kind, *rest in parts
                if kind in kinds
            ),
            default=0,
        )

    @property
    def divides(self) -> bool:
        """A division by a run-time number starts from a reciprocal, inline or in a subroutine."""
        return any(opcode.startswith(("MUFU.RCP", "CALL")) for opcode in self.opcodes)


def read(listing: str, *, plans_first: bool = False) -> tuple[Stretch, list[Stretch]]:
    """The whole kernel, and those of its innermost loops that load data.

    A kernel that `plans_first` computes weights up to its first barrier, and reads no pixel there.
    """
    opcodes: list[str] = []
    labels, loops = {}, []
    for line in listing.splitlines():
        if label := re.match(r"(\.L_x_\d+):", line):
            labels[label[1]] = len(opcodes)
        elif found := _INSTRUCTION.search(line):
            opcodes.append(found[1])
            target = re.search(r"\.L_x_\d+", found[2])
            if found[1].startswith("BRA") and target and target[0] in labels:
                loops.append((labels[target[0]], len(opcodes)))
    if plans_first:
        barrier = next(at for at, opcode in enumerate(opcodes) if opcode.startswith("BAR"))
        loops = [loop for loop in loops if loop[0] > barrier]
    loading = [loop for loop in loops if Stretch(opcodes[slice(*loop)]).widest("LDG", "LDS")]
    innermost = [
        Stretch(opcodes[start:end])
        for start, end in loading
        if not any(start <= s and e <= end and (s, e) != (start, end) for s, e in loading)
    ]
    return Stretch([opcode for opcode in opcodes if opcode != "NOP"]), innermost
