"""Cut a gather into tiles whose temporaries stay in the cache."""

import math
from typing import NamedTuple

import numpy as np

from cuops.backends.numpy.gather.blocks import slack
from cuops.backends.numpy.gather.passes import Elements
from cuops.plans.bands import Band
from cuops.plans.base import Shape, ceil_div
from cuops.plans.elements import STORAGE

#: Smaller tiles would suit the cache, but every NumPy call can cost a thread a wait for the GIL.
TILE_BYTES = 11 << 19
RECORD_BYTES = 1 << 10  # about what the description of one tile takes

_MIDDLE_BYTES = 2 << 20  # between two passes; the second reads more than this slowly
_MOST_REREADING = 1.5  # neighbouring tiles overlap by a span
_LEAST_RUN = 64  # channels that stay together, so that copies and products keep long rows
_WHOLE_BLOCKS = 4
_IN_PLACE_DISCOUNT = 3  # such a stage takes no room, but must leave tiles enough for the threads


class Tiling(NamedTuple):
    extents: Shape  # a tile's length in outputs along each axis
    held_bytes: int  # of temporaries
    strided_bytes: int  # the same, if the input cannot be read where it lies

    @property
    def fits(self) -> bool:
        return self.held_bytes <= 2 * TILE_BYTES


def tiling(shape: Shape, bands: dict[int, Band], elements: Elements) -> Tiling:
    """For an input of `shape`, and `bands` in the order of the passes. Cuts outer axes first."""
    inputs = list(shape)
    outputs = [bands[a].output_size if a in bands else size for a, size in enumerate(shape)]
    whole = tuple(outputs)

    def stage_bytes() -> list[int]:
        stage, itemsize = list(inputs), STORAGE[elements.sums].itemsize
        sizes = [math.prod(stage) * itemsize]
        for axis in bands:
            stage[axis] = outputs[axis]
            sizes.append(math.prod(stage) * itemsize)
        return sizes

    def held_bytes(*, packed: bool = True) -> int:
        sizes = stage_bytes()
        if packed and elements.source == elements.sums and _is_one_run(inputs, shape):
            sizes[0] //= _IN_PLACE_DISCOUNT
        if elements.target == elements.sums and _is_one_run(outputs, whole):
            sizes[-1] //= _IN_PLACE_DISCOUNT
        return sum(sorted(sizes)[-2:])

    def is_large() -> bool:
        return held_bytes() > TILE_BYTES or max(stage_bytes()[1:-1], default=0) > _MIDDLE_BYTES

    for axis, size in enumerate(shape):
        band = bands.get(axis)
        least = _LEAST_RUN if axis == len(shape) - 1 else 1
        while is_large() and outputs[axis] > (1 if band else least):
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
    return Tiling(tuple(outputs), held_bytes(), held_bytes(packed=False))


def _is_one_run(extents: list[int], shape: Shape) -> bool:
    cut = [axis for axis, size in enumerate(shape) if extents[axis] < size]
    return math.prod(extents[: max(cut, default=0)]) == 1


def pieces(size: int, band: Band | None, extent: int) -> list[tuple[slice, slice]]:
    """The inputs and the outputs of each tile along one axis of `size` inputs."""
    total = size if band is None else band.output_size
    outputs = [slice(first, min(first + extent, total)) for first in range(0, total, extent)]
    if band is None:
        return list(zip(outputs, outputs, strict=True))
    low, high = band.windows(extent)
    low, high = np.maximum(low - slack(band), 0), np.minimum(high + slack(band), size)
    return list(zip(map(slice, low.tolist(), high.tolist()), outputs, strict=True))
