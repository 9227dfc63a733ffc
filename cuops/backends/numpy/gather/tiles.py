"""Cut a gather into tiles whose temporaries stay in the cache."""

import math

import numpy as np

from cuops.backends.numpy.gather.blocks import slack
from cuops.plans.bands import Band
from cuops.plans.base import Shape, ceil_div

TILE_BYTES = 5 << 19
RECORD_BYTES = 1 << 10  # about what the description of one tile takes

_MOST_REREADING = 1.5  # neighbouring tiles overlap by a span
_LEAST_RUN = 64  # channels that stay together, so that copies and products keep long rows
_WHOLE_BLOCKS = 4
_IN_PLACE_DISCOUNT = 2


def tile_extents(
    shape: Shape, bands: dict[int, Band], itemsize: int, *, converts: bool
) -> tuple[Shape, bool]:
    """A tile's length in outputs along each axis, and whether that made it small enough.

    `shape` is the input's, and `bands` is in the order of the passes. Outer axes are cut first.
    """
    inputs = list(shape)
    outputs = [bands[a].output_size if a in bands else size for a, size in enumerate(shape)]

    def largest_stage() -> int:
        stage = list(inputs)
        # Whole rows of sums are read where they lie, and take no room.
        cut = [axis for axis, size in enumerate(shape) if inputs[axis] < size]
        in_place = not converts and math.prod(inputs[: max(cut, default=0)]) == 1
        largest = math.prod(stage) // (_IN_PLACE_DISCOUNT if in_place else 1)
        for axis in bands:
            stage[axis] = outputs[axis]
            largest = max(largest, math.prod(stage))
        return largest * itemsize

    for axis, size in enumerate(shape):
        band = bands.get(axis)
        least = _LEAST_RUN if axis == len(shape) - 1 else 1
        while largest_stage() > TILE_BYTES and outputs[axis] > (1 if band else least):
            half = ceil_div(outputs[axis], 2)
            if band is None:
                inputs[axis] = outputs[axis] = half
                continue
            if half > _WHOLE_BLOCKS:
                half = ceil_div(half, _WHOLE_BLOCKS) * _WHOLE_BLOCKS
            low, high = band.windows(half)
            if (high - low).sum() > _MOST_REREADING * size:
                break
            inputs[axis], outputs[axis] = int((high - low).max()), half
    return tuple(outputs), largest_stage() <= 2 * TILE_BYTES


def pieces(size: int, band: Band | None, extent: int) -> list[tuple[slice, slice]]:
    """The inputs and the outputs of each tile along one axis of `size` inputs."""
    total = size if band is None else band.output_size
    outputs = [slice(first, min(first + extent, total)) for first in range(0, total, extent)]
    if band is None:
        return list(zip(outputs, outputs, strict=True))
    low, high = band.windows(extent)
    low, high = np.maximum(low - slack(band), 0), np.minimum(high + slack(band), size)
    return list(zip(map(slice, low.tolist(), high.tolist()), outputs, strict=True))
