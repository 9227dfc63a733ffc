"""Where the tiles lie, and the order in which they are visited."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.shapes import Region, Shape
from cuops.core.windows import Edge, inputs_at

_MOST_NAMED = 8  # tiles in a message


@dataclass(frozen=True, eq=False)
class Grid:
    """Tiles that cover an array, numbered in row-major order.

    A **layer** is the tiles that share a start along the first of `axes`. Every tile reaches into
    the array, and holds the whole of its other axes.
    """

    axes: Shape  # ascending
    sizes: Shape
    patch: Shape
    starts: tuple[NDArray[np.int64], ...]  # ascending, and negative in the padding
    #: The length of a first axis that tiles lack, and `axes` do not count. Each item is tiled.
    items: int | None = None

    @property
    def counts(self) -> Shape:
        return tuple(map(len, self.starts))

    @functools.cached_property
    def per_layer(self) -> int:
        return math.prod(self.counts[1:])

    def __len__(self) -> int:
        return math.prod(self.counts) * (1 if self.items is None else self.items)

    def batches(self, batch: int) -> "Batches":
        return Batches(len(self), batch)

    def locate(self, number: int) -> tuple[int, Shape]:
        """A tile's item, and its index along each axis."""
        index = []
        for starts in reversed(self.starts):
            number, rest = divmod(number, len(starts))
            index.append(rest)
        return number, tuple(index[::-1])

    def origin(self, number: int) -> Shape:
        index = self.locate(number)[1]
        return tuple([int(starts[i]) for starts, i in zip(self.starts, index, strict=True)])

    def inside(self, number: int) -> tuple[Region, Region]:
        """The part of a tile that is not padding: where it is in the array, and in the tile."""
        there, here = [], []
        for start, patch, size in zip(self.origin(number), self.patch, self.sizes, strict=True):
            low, high = max(start, 0), min(start + patch, size)
            there.append(slice(low, high))
            here.append(slice(low - start, high - start))
        return tuple(there), tuple(here)

    def reach(self, axis: int, first: int, last: int, edge: Edge) -> slice:
        """What the tiles from `first` to `last` read along the spatial axis number `axis`."""
        size, starts = self.sizes[axis], self.starts[axis]
        low, high = int(starts[first]), int(starts[last]) + self.patch[axis]
        if edge == "constant" or (low >= 0 and high <= size):
            return slice(max(low, 0), min(high, size))
        shown = inputs_at(np.arange(low, high), size, edge)
        return slice(int(shown.min()), int(shown.max()) + 1)

    def touching(self, axis: int, part: slice) -> slice:
        """The tiles along the spatial axis number `axis` that reach into a part of it."""
        ends = np.searchsorted(self.starts[axis], [part.start - self.patch[axis] + 1, part.stop])
        return slice(*ends.tolist())

    def within(self, box: Region) -> Self:
        """The tiles that reach into a box, as if it were the whole array."""
        starts = [self.starts[a][self.touching(a, part)] - part.start for a, part in enumerate(box)]
        sizes = tuple([part.stop - part.start for part in box])
        return replace(self, sizes=sizes, starts=tuple(starts))

    def describe(self, numbers: range) -> str:
        """Some tiles, for an error message."""
        places = [str(self.origin(number)) for number in numbers[:_MOST_NAMED]]
        if self.items is not None:
            places = [
                f"{p} of image {self.locate(n)[0]}" for p, n in zip(places, numbers, strict=False)
            ]
        more = f" and {len(numbers) - _MOST_NAMED} more" if len(numbers) > _MOST_NAMED else ""
        tiles = "tile that starts" if len(numbers) == 1 else "tiles that start"
        return f"the {tiles} at {', '.join(places)}{more}"


@dataclass(frozen=True)
class Batches:
    """The numbers of the tiles in each batch. It holds no list, and a progress bar can size it."""

    tiles: int
    batch: int

    def __len__(self) -> int:
        return len(range(0, self.tiles, self.batch))

    def __iter__(self) -> Iterator[range]:
        for first in range(0, self.tiles, self.batch):
            yield range(first, min(first + self.batch, self.tiles))


def along(axes: Sequence[int], parts: Sequence[slice]) -> Region:
    """The index that takes `parts` along `axes`, and the whole of the axes before and between."""
    given = dict(zip(axes, parts, strict=True))
    return tuple([given.get(axis, slice(None)) for axis in range(max(axes) + 1)])
