"""The plans of resampling that only move values, and plans made of plans. `axes` ascend."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Plan, Shape


@dataclass(frozen=True)
class Take:
    """Along each of `axes`, output o copies input ``table[o]``; an entry of -1 gives zero."""

    primitive: ClassVar[str] = "take"

    axes: tuple[int, ...]
    tables: tuple[NDArray[np.int32], ...]

    def as_repeat(self, shape: Shape) -> "Repeat | None":
        """The same op on an input of `shape` without the tables, if they only repeat inputs."""
        factors = []
        for axis, table in zip(self.axes, self.tables, strict=True):
            size = shape[axis]
            if (
                not size
                or len(table) % size
                or (np.arange(size) != table.reshape(size, -1).T).any()
            ):
                return None
            factors.append(len(table) // size)
        return Repeat(self.axes, tuple(factors))


@dataclass(frozen=True)
class Repeat:
    """Along each of `axes`, output o copies input ``o // factor``."""

    primitive: ClassVar[str] = "repeat"

    axes: tuple[int, ...]
    factors: tuple[int, ...]


@dataclass(frozen=True)
class Chain:
    """`first` into a temporary of the element `middle`, then `second`.

    The temporary has the target's shape, or if `like_source` the source's, but for `sizes` along
    `axes`.
    """

    primitive: ClassVar[str] = "chain"

    first: Plan
    middle: str
    second: Plan
    axes: tuple[int, ...] = ()
    sizes: Shape = ()
    like_source: bool = False


@dataclass(frozen=True)
class Flattened:
    """`plan` on a source and a target in which the adjacent `axes` are merged into one."""

    primitive: ClassVar[str] = "flattened"

    plan: Plan
    axes: tuple[int, ...]


class Piece(NamedTuple):
    """`plan` from a slice of the source to a slice of the target, along one axis."""

    plan: Plan
    axis: int
    source: slice = slice(None)
    target: slice = slice(None)


@dataclass(frozen=True)
class Piecewise:
    """Each piece in turn, over what earlier ones wrote.

    Along the axis -1, a complex array counts as a real one with a last axis of two.
    """

    primitive: ClassVar[str] = "piecewise"

    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Deferred:
    """`count` pieces, each planned when its turn comes, so that their tables never add up."""

    primitive: ClassVar[str] = "deferred"

    count: int
    piece: Callable[[int], Piece]
    table_bytes: int  # a bound on those of all the pieces' programs
