"""What every graph of ours needs: the places of chunks, and the array that its tasks make."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import dask.array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from cuops.arrays import Array
from cuops.fill import home_of
from cuops.outputs import allocate

Chunks = tuple[tuple[int, ...], ...]  # the lengths along each axis


def task_name(label: str, *settings: object) -> str:
    """The same in every process for equal settings, so that a scheduler shares the work."""
    return f"{label}-{tokenize(*settings, ensure_deterministic=True)}"


def positions(chunks: Chunks) -> Iterator[tuple[int, ...]]:
    return itertools.product(*(range(len(lengths)) for lengths in chunks))


def edges(lengths: Sequence[int]) -> list[int]:
    """Where each chunk of an axis starts, and where the last ends."""
    return list(itertools.accumulate(map(int, lengths), initial=0))


def lazy_array(
    name: str, tasks: Iterable[Any], chunks: Chunks, element: str, inputs: Sequence[Array]
) -> Array:
    """The array of the tasks whose keys start with `name`. Its chunks are of the inputs' kind."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, inputs)
    meta = allocate(home_of(inputs[0]._meta), (0,) * len(chunks), element)
    return dask.array.Array(graph, name, chunks, meta=meta)


def require_whole(name: str, x: Array, axes: Iterable[int], advice: str = "") -> None:
    if cut := [axis for axis in sorted(axes) if x.numblocks[axis] > 1]:
        raise ValueError(
            f"{name} may be chunked only along its batch and channel axes, got shape {x.shape} in "
            f"a grid of {x.numblocks} chunks; pass {name}.rechunk({dict.fromkeys(cut, -1)})"
            + advice
        )
