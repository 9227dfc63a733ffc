"""The plans that resampling comes down to. Their `axes` ascend."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Shape
from cuops.plans.elements import sum_element
from cuops.plans.spans import Spans

#: Rounding errors pile up along a sum, and past this many taps float32's would show.
LONGEST_FLOAT32_SUM = 512


@dataclass(frozen=True)
class Gather:
    """Weighted sums along each of `axes`, rounded once into the target's element."""

    primitive: ClassVar[str] = "gather"

    axes: tuple[int, ...]
    spans: tuple[Spans, ...]

    def sums(self, source: str, target: str) -> str:
        """The element in which to add, between arrays of these two elements."""
        return sum_element(source, target) if all(map(_suits_float32, self.spans)) else "float64"


def _suits_float32(spans: Spans) -> bool:
    if spans.span_size > LONGEST_FLOAT32_SUM:
        return False
    sizes, limits = np.abs(spans.weights), np.finfo(np.float32)
    return bool(sizes.max() <= limits.max and sizes.min(initial=1, where=sizes > 0) >= limits.tiny)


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
