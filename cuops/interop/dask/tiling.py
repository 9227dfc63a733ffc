"""`map_patches` as a graph: a task runs the function on each batch, and others blend the results.

The batches and the order of the sums are those of the eager call, so the bits are too. A task of
the blend is at most one tile deep, and so holds few layers of predictions whatever the chunks.
"""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
from dask.base import tokenize
from dask.task_spec import DataNode, Task, TaskRef

from cuops.core.arrays import Array, dtype_name_of
from cuops.core.backends import Buffer, backend_for, home_of, moved
from cuops.core.dispatch import stored
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import Chunks, Region, Shape, ceil_div, edges, positions, with_sizes
from cuops.interop.dask.graphs import as_declared, copied, lazy_array
from cuops.tiling.grid import Grid, along
from cuops.tiling.job import Job
from cuops.tiling.kinds import Kind
from cuops.tiling.kinds import kind_of as kind_of_chunk
from cuops.tiling.programs import Cutter
from cuops.tiling.results import Blending, Function, Prediction, check_lengths, finished


def kind_of(name: str, x: Array) -> NoReturn:
    raise TypeError(f"{name} must hold its values now, got a Dask array")


class _Predicting(NamedTuple):
    """What the tasks of the batches share. It is in the graph once, since it holds the model."""

    job: Job
    chunks: Chunks
    dtype_name: str
    first: Prediction


class _Finishing(NamedTuple):
    """What the tasks of the blend share."""

    blending: Blending
    finish: Function | None
    form: tuple[Shape, str] | None


def lazily(job: Job, x: Array, progress: object, out: object) -> Array:
    if out is not None or progress is not None:
        raise TypeError(
            f"{'progress' if out is None else 'out'} must be None for a Dask array, since nothing "
            "runs yet; write the result with to_zarr, and watch it with Dask's own progress bar"
        )
    x = x.rechunk({axis: -1 for axis in range(x.ndim) if axis not in job.grid.axes})
    dtype_name, kind = dtype_name_of("x", x), kind_of_chunk("x", x._meta)
    first, finishing, axes, (form, result) = _tried(job, kind, x.shape, dtype_name)
    name = f"map_patches-{tokenize(job, x.name)}"
    shared = _Predicting(job._replace(finish=None), x.chunks, dtype_name, first)
    tasks: list[Any] = [DataNode(f"fn-{name}", shared), DataNode(f"finish-{name}", finishing)]
    ends = [edges(x.chunks[axis]) for axis in job.grid.axes]
    for batch, numbers in enumerate(job.grid.batches(job.batch)):
        read = sorted({at for n in numbers for at in _chunks_under(_reach(job, n), ends)})
        keys = [(x.name, *with_sizes((0,) * x.ndim, job.grid.axes, at)) for at in read]
        inputs = map(TaskRef, [f"fn-{name}", *keys])
        tasks.append(Task((f"predict-{name}", batch), _predict, numbers, tuple(read), *inputs))

    grid, chunks = finishing.blending.grid, list[Shape]([(length,) for length in form])
    for a, axis in enumerate(axes):
        longest = max(x.chunks[job.grid.axes[a]])
        chunks[axis] = _regular(grid.sizes[a], ceil_div(longest * grid.patch[a], job.grid.patch[a]))
    cells = list(chunks)
    cells[axes[0]] = sum((_regular(length, grid.patch[0]) for length in chunks[axes[0]]), ())
    ends = [edges(cells[axis]) for axis in axes]
    for at in positions(tuple(cells)):
        box = tuple([slice(*e[at[a] : at[a] + 2]) for e, a in zip(ends, axes, strict=True)])
        batches = dict.fromkeys(number // job.batch for number in _numbers(grid, box))
        keys = [(f"predict-{name}", batch) for batch in batches]
        tasks.append(Task((name, *at), _blend, box, *map(TaskRef, [f"finish-{name}", *keys])))
    return lazy_array(name, tasks, tuple(cells), result, [x]).rechunk(tuple(chunks), method="tasks")


def _tried(
    job: Job, kind: Kind, shape: Shape, dtype_name: str
) -> tuple[Prediction, _Finishing, Shape, tuple[Shape, str]]:
    """Learn the result from a tile of zeros: its spatial axes, its other lengths and its dtype."""

    def zeros(shape: Shape, dtype_name: str) -> Array:
        with kind.scope():
            x, view = kind.empty(shape, dtype_name)
            kind.home.copy(moved(np.zeros(shape, STORAGE[dtype_name]), kind.home), view)
        return x

    axes = job.grid.axes
    try:
        tile = zeros((1, *with_sizes(shape, axes, job.grid.patch)), dtype_name)
        y = job.predict(tile, range(1), None)
        with kind.scope():
            kind.values("the result of fn", y.values, y.kind)
        blending, form = job.blending(y, range(1)), (y.tile, y.dtype_name)
        check_lengths(blending.blend)
        if job.finish is not None:
            _, _, axes, form = finished(job.finish, zeros(*form), axes, "a tile", None)
    except Exception as error:
        error.add_note("That was a tile of zeros, which shows the shape of a lazy result.")
        raise
    first = y._replace(values=None, kind=None)  # type: ignore[arg-type]
    return first, _Finishing(blending, job.finish, form), axes, form


def _regular(size: int, length: int) -> tuple[int, ...]:
    return (length,) * (size // length) + (size % length,) * (size % length > 0)


def _reach(job: Job, number: int) -> Region:
    index = job.grid.locate(number)[1]
    return tuple([job.grid.reach(axis, g, g, job.edge) for axis, g in enumerate(index)])


def _chunks_under(box: Region, ends: Sequence[list[int]]) -> Iterator[Shape]:
    return itertools.product(
        *[
            range(bisect.bisect(e, part.start) - 1, bisect.bisect_left(e, part.stop))
            for e, part in zip(ends, box, strict=True)
        ]
    )


def _numbers(grid: Grid, box: Region) -> list[int]:
    """Those of the tiles that reach into a box, in order."""
    tiles = np.mgrid[tuple(itertools.starmap(grid.touching, enumerate(box)))]
    numbers: list[int] = np.ravel_multi_index(tuple(tiles), grid.counts).ravel().tolist()
    return numbers


def _predict(numbers: range, read: Sequence[Shape], shared: _Predicting, *given: Any) -> Buffer:
    job, chunks, dtype_name, first = shared
    grid, shape = job.grid, tuple(map(sum, chunks))
    ends, held = [edges(chunks[axis]) for axis in grid.axes], {}
    for at, chunk in zip(read, given, strict=True):
        sizes = [e[i + 1] - e[i] for e, i in zip(ends, at, strict=True)]
        chunk = as_declared(chunk, with_sizes(shape, grid.axes, sizes), dtype_name)
        held[at] = stored(chunk, dtype_name)
    kind, tile = kind_of_chunk("a chunk", given[0]), with_sizes(shape, grid.axes, grid.patch)
    with kind.scope():
        backend = backend_for(kind.home, job.forced)
        cutter = Cutter(backend, grid, tile, dtype_name, job.edge, job.fill)
        tiles, view = kind.empty((len(numbers), *tile), dtype_name)
        for place, number in enumerate(numbers):
            box = _reach(job, number)
            source = cutter.prepared(_joined(held, box, ends, grid.axes)[None])
            corner = [part.start for part in box]
            cutter.cut(source, view[place : place + 1], number, corner)
    y = job.predict(tiles, numbers, first)
    with kind.scope():  # a copy, since the function may use its buffer again
        return copied(kind.values("the result of fn", y.values, y.kind))


def _joined(
    chunks: dict[Shape, Buffer], box: Region, ends: Sequence[list[int]], axes: Shape
) -> Buffer:
    like = next(iter(chunks.values()))
    home, sizes = home_of(like), [part.stop - part.start for part in box]
    whole = home.empty(with_sizes(like.shape, axes, sizes), like.dtype.newbyteorder("="))
    for at in _chunks_under(box, ends):
        there, here = [], []
        for e, i, part in zip(ends, at, box, strict=True):
            low, high = max(e[i], part.start), min(e[i + 1], part.stop)
            there.append(slice(low - e[i], high - e[i]))
            here.append(slice(low - part.start, high - part.start))
        home.copy(chunks[at][along(axes, there)], whole[along(axes, here)])
    return whole


def _blend(box: Region, shared: _Finishing, *batches: Buffer) -> Array:
    blending, finish, form = shared
    numbers, kind = _numbers(blending.grid, box), kind_of_chunk("a chunk", batches[0])
    grid, size = blending.grid.within(box), blending.batch
    held = dict(zip(dict.fromkeys(number // size for number in numbers), batches, strict=True))
    with kind.scope():
        part = replace(blending, grid=grid, blend=blending.blend.within(box))
        blender, done = part.blender(kind, grid.sizes[0]), 0
        # Tiles that are neighbours in one batch are added together.
        for _, run in itertools.groupby(enumerate(numbers), lambda n: (n[1] - n[0], n[1] // size)):
            (batch, start), count = divmod(numbers[done], size), len(list(run))
            blender.add(held[batch][start : start + count], done)
            done += count
        slab, view = kind.empty(with_sizes(blending.tile, grid.axes, grid.sizes), blending.result)
        blender.finish(view, 0)
    if finish is None:
        return slab
    where = f"the part that starts at {tuple([part.start for part in box])}"
    return finished(finish, slab, grid.axes, where, form).copy_as(kind)
