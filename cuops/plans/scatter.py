"""Unpooling by indices that may point anywhere. It needs no tables, so it is its own plan."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from cuops.plans.base import Shape


@dataclass(frozen=True)
class _Planes:
    kept: int
    plane: Shape

    def batched(self, leading: Shape) -> Self:
        """The same for each item of more axes in front, which no index counts."""
        return replace(self, kept=self.kept + len(leading))


@dataclass(frozen=True)
class Unscatter(_Planes):
    """The transpose of `Scatter`: an index that won takes the element it names, the others zero."""

    primitive: ClassVar[str] = "unscatter"


@dataclass(frozen=True)
class Scatter(_Planes):
    """Each value goes where its integer index says, and the last in row-major order wins.

    The first `kept` axes pass through. The others form a plane, which becomes one of the shape
    `plane`, and in which the indices count row-major. An element that none names is zero.
    """

    primitive: ClassVar[str] = "scatter"

    element: str
    check: bool = True  # False drops a value whose index is out of range, and never waits

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        return (((*shape[: self.kept], *self.plane), self.element),)

    def plan(self, shape: Shape, element: str) -> Self:
        return self

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Self | Unscatter:
        return Unscatter(self.kept, self.plane) if transposed else replace(self, check=False)

    def bad_index(self, index: int, flat_position: int, shape: Shape) -> IndexError:
        position = tuple(map(int, np.unravel_index(flat_position, shape)))
        return IndexError(
            f"indices must be at least 0 and under {math.prod(self.plane)}, to name an element "
            f"of an output of size {self.plane}, got {index} at position {position}"
        )
