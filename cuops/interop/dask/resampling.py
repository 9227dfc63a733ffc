"""The graph of a resampling: the whole array's plan, cut to each output chunk.

If tasks read their neighbours whole, a plane of input chunks would wait in memory for the next one,
and a task in a volume would hold 27. So a chunk is used up when it arrives, by a task that keeps
its faces and one that computes the core of its output. Only those wait.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from dask.task_spec import Task, TaskRef

from cuops.arrays import Array, element_of, is_cupy
from cuops.interop.dask.boundaries import output_chunks
from cuops.interop.dask.boxes import Box, Settings, compute_box, join, keep_faces, no_values
from cuops.interop.dask.clipping import clipped
from cuops.interop.dask.graphs import Chunks, lazy_array, positions, task_name
from cuops.interop.dask.reaches import Reach, Stretch, face_runs, stretches
from cuops.plans.base import Plan, Shape, with_sizes
from cuops.plans.clip import Clipped
from cuops.plans.elements import REAL_PART
from cuops.plans.gather import Gather
from cuops.plans.primitives import Chain
from cuops.plans.resample import Resample
from cuops.plans.spans import identity_spans

#: Smaller chunks are read whole, since two more tasks for each would cost more than they save.
LEAST_SPLIT_BYTES = 1 << 17
#: So are chunks whose faces would add up to more than this share of them.
MOST_FACE_SHARE = 0.75


def resampled(request: Resample, x: Array, forced: str) -> Array:
    ((shape, result),) = request.results(x.shape)
    plan = request.plan(x.shape, element_of("x", x)) if math.prod(shape) else None
    name = task_name("resample", request, x.name, forced)
    return _applied(plan, x, request.axes, shape, result, forced, name)


def _applied(
    plan: Plan | None, x: Array, axes: Shape, shape: Shape, result: str, forced: str, name: str
) -> Array:
    """A clip needs the range of a whole array, so what comes before and after it are apart."""
    element = element_of("x", x)
    if isinstance(plan, Clipped) and result in REAL_PART and element not in REAL_PART:
        # The imaginary zeros are not clipped.
        plan = Chain(plan, REAL_PART[result], Gather(axes[:1], (identity_spans(shape[axes[0]]),)))
    if isinstance(plan, Clipped):
        y = _applied(plan.resample, x, axes, shape, result, forced, name)
        return clipped(plan.clip, x, y, forced)
    if isinstance(plan, Chain) and Clipped in (type(plan.first), type(plan.second)):
        between = with_sizes(shape, plan.axes, plan.sizes)
        middle = _applied(plan.first, x, axes, between, plan.middle, forced, f"first-{name}")
        return _applied(plan.second, middle, axes, shape, result, forced, name)
    chunks = tuple(
        output_chunks(plan, axis, lengths, shape[axis]) if axis in axes else lengths
        for axis, lengths in enumerate(x.chunks)
    )
    settings = Settings(element, result, forced, is_cupy(x._meta))
    tasks = [
        Task((name, *position), no_values, lengths, settings)
        for position, lengths in zip(positions(chunks), itertools.product(*chunks), strict=True)
        if 0 in lengths
    ]
    if plan is not None:
        tasks += _Graph(plan, x, chunks, settings, name).tasks()
    return lazy_array(name, tasks, chunks, result, [x])


class _Graph:
    def __init__(self, plan: Plan, x: Array, chunks: Chunks, settings: Settings, name: str) -> None:
        self._plan, self._x, self._chunks, self._settings = plan, x, chunks, settings
        self._name, self._faces_name, self._core_name = name, f"faces-{name}", f"core-{name}"
        self._axes = [
            stretches(plan, axis, inputs, outputs)
            for axis, (inputs, outputs) in enumerate(zip(x.chunks, chunks, strict=True))
        ]
        self._faces = list(map(face_runs, self._axes))
        self._shrinks = math.prod(map(sum, chunks)) < x.size
        self._references: dict[tuple[Any, ...], Any] = {}

    def tasks(self) -> Iterator[Any]:
        splits = self._splits()
        if splits:
            yield from self._face_tasks()
        places = positions(self._chunks), itertools.product(*self._chunks)
        for position, shape, sides in zip(*places, itertools.product(*self._axes), strict=True):
            if 0 in shape:
                continue
            if splits and any(side.rims for side in sides):
                yield from self._split_tasks(position, shape, sides)
            else:
                yield self._box((self._name, *position), [side.whole for side in sides])

    def _splits(self) -> bool:
        x = self._x
        share = sum(
            (run.stop - run.start) / size
            for size, faces in zip(x.shape, self._faces, strict=True)
            for runs in faces.values()
            for run in runs
        )
        chunk_bytes = math.prod(x.chunksize) * x.itemsize
        return bool(chunk_bytes >= LEAST_SPLIT_BYTES and share <= MOST_FACE_SHARE)

    def _face_tasks(self) -> Iterator[Any]:
        x, element = self._x, self._settings.element
        for position, shape in zip(positions(x.chunks), itertools.product(*x.chunks), strict=True):
            runs = [faces.get(at, ()) for at, faces in zip(position, self._faces, strict=True)]
            if any(runs) and all(shape):
                chunk = self._reference((x.name, *position))
                yield Task((self._faces_name, *position), keep_faces, chunk, shape, element, runs)

    def _split_tasks(
        self, position: Shape, shape: Shape, sides: Sequence[Stretch]
    ) -> Iterator[Any]:
        """Peel the rims off one axis after another, until the core is left."""
        regions, boxes, left = [], [], [side.whole for side in sides]
        for axis, side in enumerate(sides):
            for left[axis] in side.rims:
                regions.append(tuple([reach.place for reach in left]))
                boxes.append(self._box(None, left, axis))
            if side.core is None:
                break
            left[axis] = side.core
        else:
            regions.append(tuple([reach.place for reach in left]))
            if self._shrinks:
                yield (core := self._box((self._core_name, *position), left))
                boxes.append(TaskRef(core.key))
            else:  # the input is the smaller one to keep waiting
                boxes.append(self._box(None, left))
        yield Task((self._name, *position), join, shape, regions, *boxes)

    def _box(self, key: Any, reaches: Sequence[Reach], face_axis: int | None = None) -> Any:
        plan = self._plan
        for reach in reaches:
            plan = reach.cut.of(plan)
        shape = tuple([reach.place.stop - reach.place.start for reach in reaches])
        runs = tuple([reach.runs for reach in reaches])
        name = self._x.name if face_axis is None else self._faces_name
        keys = itertools.product([name], *[[run.chunk for run in along] for along in runs])
        box = Box(plan, shape, runs, face_axis)
        return Task(key, compute_box, box, self._settings, *map(self._reference, keys))

    def _reference(self, key: tuple[Any, ...]) -> Any:
        if key not in self._references:
            self._references[key] = TaskRef(key)
        return self._references[key]
