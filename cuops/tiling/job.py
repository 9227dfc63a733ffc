"""A checked call, and the order of its batches."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from cuops.core.arrays import Array
from cuops.core.windows import Edge
from cuops.tiling.grid import Grid
from cuops.tiling.results import (
    Blending,
    Function,
    Prediction,
    note,
    prediction,
    scaled_grid,
)
from cuops.tiling.weights import TileWeights, blend_of


class Job(NamedTuple):
    """A checked call."""

    fn: Function
    grid: Grid
    edge: Edge
    fill: bytes
    weights: TileWeights
    batch: int
    finish: Function | None
    forced: str

    def predict(self, tiles: Array, numbers: range, first: Prediction | None) -> Prediction:
        rank = len(tiles.shape) - 1
        try:
            y = self.fn(tiles)
        except Exception as error:
            note(error, "fn", self.grid.describe(numbers))
            raise
        return prediction("fn", y, self.grid, numbers, rank, first)

    def blending(self, y: Prediction, numbers: range) -> Blending:
        grid = scaled_grid(self.grid, y.tile, numbers)
        blend = blend_of(grid, self.weights.resized(grid.patch), y.dtype_name)
        return Blending(grid, blend, y.tile, y.dtype_name, y.dtype_name, self.batch, self.forced)


def visited(
    grid: Grid, batch: int, progress: Callable[[Any], Iterable[Any]] | None
) -> Iterable[range]:
    """The numbers of the tiles in each batch, as `progress` lets them pass."""
    batches = grid.batches(batch)
    if progress is None:
        yield from batches
        return
    if (wrapped := progress(batches)) is None:
        raise TypeError("progress must return an iterable of the items that it wraps, got None")
    for numbers, passed in itertools.zip_longest(batches, wrapped):
        if not isinstance(passed, range) or passed != numbers:
            raise ValueError("progress must yield every item of the iterable that it wraps, once")
        yield numbers
