"""What every graph of ours needs: the places of chunks, their checks, and the lazy result."""

from collections.abc import Iterable, Sequence
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from cuops.core.arrays import Array, dtype_name_of, is_cupy, is_numpy, type_name
from cuops.core.backends import home_of
from cuops.core.dispatch import allocate
from cuops.core.shapes import Chunks, Shape


def task_name(label: str, *settings: object) -> str:
    """The same in every process for equal settings, so that a scheduler shares the work."""
    return f"{label}-{tokenize(*settings, ensure_deterministic=True)}"


def lazy_array(
    name: str, tasks: Iterable[Any], chunks: Chunks, dtype_name: str, inputs: Sequence[Array]
) -> Array:
    """The array of the tasks whose keys start with `name`. Its chunks are of the inputs' kind."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    meta = allocate(home_of(inputs[0]._meta), (0,) * len(chunks), dtype_name)
    return dask.array.Array(graph, name, chunks, meta=meta)


def as_declared(chunk: Any, shape: Shape, dtype_name: str) -> Array:
    """Dask takes a graph's word for what its chunks are. A plan for other ones would misread."""
    if not (is_numpy(chunk) or is_cupy(chunk)):
        raise TypeError(f"a chunk must be a NumPy or CuPy array, got {type_name(chunk)}")
    if chunk.shape != shape or dtype_name_of("a chunk", chunk) != dtype_name:
        raise ValueError(
            f"a chunk must have the shape and dtype that its Dask array declares, {shape} and "
            f"{dtype_name}, got {chunk.shape} and {chunk.dtype}; give the right chunks= and "
            "dtype= to the map_blocks or from_delayed that made it"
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


def is_regular(lengths: tuple[int, ...]) -> bool:
    """Whether the chunks are equal but for the last, so that each can be one of a Zarr array's."""
    first, *others = lengths
    if len(others) == 1:
        return first >= others[0]
    return first > 0 and set(others[:-1]) <= {first}
