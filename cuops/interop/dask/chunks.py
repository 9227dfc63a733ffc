"""What the tasks do with a chunk before they read it."""

from typing import Any

import numpy as np

from cuops.arrays import Array, element_of, is_cupy, is_numpy, type_name
from cuops.fill import home_of
from cuops.plans.base import Shape


def as_declared(chunk: Any, shape: Shape, element: str) -> Array:
    """Dask takes a graph's word for what its chunks are. A plan for other ones would misread."""
    if not (is_numpy(chunk) or is_cupy(chunk)):
        raise TypeError(f"a chunk must be a NumPy or CuPy array, got {type_name(chunk)}")
    if chunk.shape != shape or element_of("a chunk", chunk) != element:
        raise ValueError(
            f"a chunk must have the shape and dtype that its Dask array declares, {shape} and "
            f"{element}, got {chunk.shape} and {chunk.dtype}; give the right chunks= and dtype= to "
            "the map_blocks or from_delayed that made it"
        )
    return chunk if is_cupy(chunk) else np.asarray(chunk)


def on_device_of(chunk: Array) -> Any:
    home = home_of(chunk)
    return home.on_device(home.device_of(chunk))


def empty_like(chunk: Array, shape: Shape) -> Array:
    return home_of(chunk).empty(shape, chunk.dtype.newbyteorder("="))


def copied(chunk: Array) -> Array:
    with on_device_of(chunk):
        copy = empty_like(chunk, chunk.shape)
        if copy.size:
            home_of(chunk).copy(chunk, copy)
    return copy
