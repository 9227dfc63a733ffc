"""The table of opcodes, and the modifiers that several families share.

To add an opcode, write a function of the threads, the modifiers and each operand's text, and
decorate it. It must read all its operands before it writes, since a register may be both.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tests.emulator.sass.threads import Array, Flags, Threads

Modifiers = tuple[str, ...]
Operands = Sequence[str]
Execute = Callable[..., None]

INTEGERS = {f"{s}{8 * n}": np.dtype(f"{k}{n}") for s, k in ("Si", "Uu") for n in (1, 2, 4, 8)}
_LOGIC = {"AND": np.logical_and, "OR": np.logical_or, "XOR": np.logical_xor}
_ORDERED: dict[str, Callable[[Array, Array], Array]] = {
    "EQ": np.equal,
    "NE": lambda a, b: (a < b) | (a > b),
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "NUM": lambda a, b: (a == a) & (b == b),
}
#: Each comparison that NaN passes, and the one that it denies.
_UNORDERED = {
    **{"EQU": "NE", "NEU": "EQ", "LTU": "GE", "LEU": "GT", "GTU": "LE", "GEU": "LT"},
    "NAN": "NUM",
}
COMPARISONS = " ".join([*_ORDERED, *_UNORDERED, *_LOGIC])

_TABLE: dict[str, tuple[Execute, set[str]]] = {}


def opcode(names: str, modifiers: str = "") -> Callable[[Execute], Execute]:
    """Let a function execute these opcodes, with any of these modifiers and no other."""

    def add(execute: Execute) -> Execute:
        _TABLE.update(dict.fromkeys(names.split(), (execute, set(modifiers.split()))))
        return execute

    return add


@functools.cache
def find(name: str, modifiers: Modifiers) -> Execute | None:
    execute, known = _TABLE.get(name, (None, set()))
    return execute if known.issuperset(modifiers) else None


def chosen(modifiers: Modifiers, choices: dict[str, Any], default: Any = None) -> Any:
    """Return the choice that the first such modifier names."""
    for modifier in modifiers:
        if modifier in choices:
            return choices[modifier]
    return default


def compared(modifiers: Modifiers, a: Array, b: Array) -> Array:
    if denied := chosen(modifiers, _UNORDERED):
        return ~_ORDERED[denied](a, b)
    return chosen(modifiers, _ORDERED)(a, b)


def combined(t: Threads, modifiers: Modifiers, outcome: Flags, other: str) -> Array:
    if other in ("PT", "UPT") and "AND" in modifiers:
        return outcome
    return chosen(modifiers, _LOGIC)(outcome, t.flag(other))


def put_outcome(
    t: Threads, modifiers: Modifiers, p: str, q: str, outcome: Flags, other: str
) -> None:
    """Set `p` by a comparison's outcome, and `q` by its opposite."""
    first, second = (combined(t, modifiers, flags, other) for flags in (outcome, ~outcome))
    t.put_flag(p, first)
    t.put_flag(q, second)
