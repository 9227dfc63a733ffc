"""The plans of the three kernels: cut a batch of tiles, add one to the sums, and finish a slab.

Kernels see three spatial axes, of which the first may stand in for missing ones, between the
merged other axes: an array is ``[outer, z, y, x, inner]``, and a stack has one more axis in front.
Inputs have any strides, in the processor's byte order. A complex array comes as a real one.

The sums are a **ring**: row r along the first true spatial axis is held at ``r % depth``. The first
tile on an element sets its sum, so the ring is never cleared. On the host a ring as deep as the
result may be the result itself, whose rows are then finished in place.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cuops.core.plans import Plan
from cuops.core.windows import MOST_AXES, Edge, inputs_at
from cuops.tiling.grid import Grid
from cuops.tiling.weights import Blend, Line

#: No float holds these, so their ring has a second half along `outer`, of **anchors**: the first
#: term with a weight on each element, made even so that ties round as they should, and until then
#: 1. The sums are of differences.
ANCHORED = ("int64", "uint64")

_ZERO = np.zeros(1, np.int64)
_MISSING = Line(1, 1, _ZERO, _ZERO, np.ones((1, 1)))


@dataclass(frozen=True, eq=False)
class CutTiles(Plan):
    """``run(source, tiles, first, corner)`` fills packed tiles, from the number `first` on.

    `source` is a stack of the items, or of a box of them that starts at `corner`.
    """

    primitive: ClassVar[str] = "cut_tiles"

    sizes: tuple[int, ...]
    starts: tuple[NDArray[np.int64], ...]
    #: For each axis, the element that each position of padding shows, or -1 for the fill. Those
    #: before the axis come first, and there are ``-starts[0]`` of them.
    padding: tuple[NDArray[np.int64], ...]
    fill: bytes

    @classmethod
    def of(cls, grid: Grid, edge: Edge, fill: bytes) -> "CutTiles":
        padding = []
        for size, patch, starts in zip(grid.sizes, grid.patch, grid.starts, strict=True):
            ends = (starts[0], 0), (size, starts[-1] + patch)
            places = np.concatenate([np.arange(*end, dtype=np.int64) for end in ends])
            is_filled = edge == "constant"
            padding.append(np.full_like(places, -1) if is_filled else inputs_at(places, size, edge))
        missing = MOST_AXES - len(grid.axes)
        return cls(
            (1,) * missing + grid.sizes,
            (_ZERO,) * missing + grid.starts,
            (_ZERO,) * missing + tuple(padding),
            fill,
        )


@dataclass(frozen=True, eq=False)
class _Blending(Plan):
    blend: Blend

    @property
    def lead(self) -> int:
        """Which of the three axes the ring turns along."""
        return MOST_AXES - len(self.blend.lines)

    @property
    def lines(self) -> tuple[Line, ...]:
        return (_MISSING,) * self.lead + self.blend.lines


class AddTiles(_Blending):
    """``run(tiles, ring, first)`` adds weighted tiles in the order of their numbers.

    A weight of zero drops its term, even a NaN. The layouts are those of one tile and of the ring.
    """

    primitive: ClassVar[str] = "add_tiles"


class FinishTiles(_Blending):
    """``run(ring, slab, row)`` rounds the means into a slab that starts at `row`.

    The slab's last two axes are packed. The layouts are those of the ring and of the result.
    """

    primitive: ClassVar[str] = "finish_tiles"
