"""Tiling as users write it: a loop of slices and `+=`, in NumPy or torch."""

import itertools
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from benchmarks.jobs import Array, Job


def loop(job: Job, x: Array, library: Any, convert: Callable[[Array], Any]) -> Callable[[], Any]:
    """`convert` makes one of the library's arrays."""
    starts = (range(0, length * job.stride, job.stride) for length in job.grid)
    cuts = ([slice(start, start + job.window) for start in axis] for axis in starts)
    places = list(itertools.product(range(job.image[0]), *cuts))
    tile = (*[job.window] * len(job.grid), job.image[-1])
    if job.kind == "tile":
        image, shape = convert(x), (job.image[0], *job.grid, *tile)
        return lambda: library.stack([image[place] for place in places]).reshape(shape)
    tiles, weights = convert(x.reshape(-1, *tile)), convert(_weights(job))

    def blend() -> Any:
        total, received = (
            library.zeros(job.image, dtype=tiles.dtype, device=tiles.device) for _ in range(2)
        )
        for place, one in zip(places, tiles, strict=True):
            total[place] += one * weights
            received[place] += weights
        total /= received
        return total

    return blend


def _weights(job: Job) -> Array:
    centres = (np.arange(job.window) + 0.5) / job.window
    lines = {"hann": np.sin(np.pi * centres) ** 2, "gaussian": np.exp(-32 * (centres - 0.5) ** 2)}
    product = reduce(np.multiply.outer, [lines[job.method]] * len(job.grid))
    return np.asarray(product[..., None], job.dtype)
