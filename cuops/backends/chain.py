"""Programs that run one after another."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuops.backends.protocol import Buffer, Layout, Program
from cuops.plans.base import Shape
from cuops.plans.elements import STORAGE


def temporary_layout(shape: Shape, element: str) -> Layout:
    """The layout of an array fresh from a backend's `empty`."""
    return Layout(shape, element, 16)


def in_turn(
    empty: Callable[[Shape, np.dtype[Any]], Buffer],
    programs: Sequence[Program],
    middles: Sequence[Layout],
) -> Program:
    """Each program feeds the next, through temporaries with the layouts `middles`."""
    if not middles:
        return programs[0]

    def run(x: Buffer, out: Buffer) -> None:
        # A GPU's memory pool is ordered by stream, so a middle may be dropped while it is read.
        for program, layout in zip(programs, middles, strict=False):
            middle = empty(layout.shape, STORAGE[layout.element])
            program.run(x, middle)
            x = middle
        programs[-1].run(x, out)

    return Program(run, sum(program.table_bytes for program in programs))


def together(programs: Sequence[Program]) -> Program:
    """One after another, on the same two arrays."""

    def run(x: Buffer, out: Buffer) -> None:
        for program in programs:
            program.run(x, out)

    return Program(run, sum(program.table_bytes for program in programs))
