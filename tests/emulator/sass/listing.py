"""Reads the instructions in nvdisasm's listing."""

import re
from typing import NamedTuple

INSTRUCTION_BYTES = 16

_LINE = re.compile(
    r"^(?P<label>[.$\w]+):"
    r"|/\*[0-9a-f]{4,}\*/\s+(?:@(?P<guard>!?\w+)\s+)?(?P<name>[A-Z][\w.]*)(?P<operands>[^;]*);",
    re.MULTILINE,
)
_REMARK = re.compile(r"\(\*.*|\.reuse")
_TARGET = re.compile(r"`\((.*)\)")
_FLOAT = re.compile(r"[+-]?(\d+(\.\d+)?(e[+-]\d+)?|INF|[QS]NAN)")


class Instruction(NamedTuple):
    """`operands` has addresses in place of labels, and bits in place of floats."""

    guard: str | None
    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    text: str


def parse(listing: str, symbol: str, encoded: bytes) -> list[Instruction]:
    """Read one kernel's listing. `encoded` is the same code as it stands in the cubin."""
    lines: list[re.Match[str]] = []
    labels = {symbol: 0}
    for line in _LINE.finditer(listing):
        if line["label"]:
            labels[line["label"]] = len(lines) * INSTRUCTION_BYTES
        else:
            lines.append(line)
    starts = range(0, len(encoded), INSTRUCTION_BYTES)
    return [
        _instruction(line, labels, int.from_bytes(encoded[start + 4 : start + 8], "little"))
        for line, start in zip(lines, starts, strict=True)
    ]


def _instruction(line: re.Match[str], labels: dict[str, int], immediate: int) -> Instruction:
    opcode, *modifiers = line["name"].split(".")
    text = _TARGET.sub(lambda label: hex(labels[label[1]]), _REMARK.sub("", line["operands"]))
    operands = text.replace(",", " ").split()
    # The listing drops a NaN's payload. Two 16-bit floats become one word.
    if floats := [at for at, operand in enumerate(operands) if _FLOAT.fullmatch(operand)]:
        operands[floats[0] : floats[-1] + 1] = [hex(immediate)]
    whole = " ".join(_REMARK.sub("", line[0].removesuffix(";")).split())
    return Instruction(line["guard"], opcode, tuple(modifiers), tuple(operands), whole)
