"""Unpooling by indices that may point anywhere. It needs no tables, so it is its own plan."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from cuops.plans.base import Shape


@dataclass(frozen=True)
class Scatter:
    """Each value goes where its int64 index says, and the last in row-major order wins.

    The first `kept` axes pass through. The others form a plane, which becomes one of the shape
    `plane`, and in which the indices count row-major. An element that none names is zero.
    """

    primitive: ClassVar[str] = "scatter"

    kept: int
    plane: Shape
    element: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        return (((*shape[: self.kept], *self.plane), self.element),)

    def plan(self, shape: Shape, element: str) -> Self:
        return self

    def bad_index(self, index: int, flat_position: int, shape: Shape) -> IndexError:
        position = tuple(map(int, np.unravel_index(flat_position, shape)))
        return IndexError(
            f"indices must be at least 0 and under {math.prod(self.plane)}, to name an element "
            f"of an output of size {self.plane}, got {index} at position {position}"
        )
