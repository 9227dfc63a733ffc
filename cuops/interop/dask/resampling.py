"""A lazy resampling: the whole array's plan, cut to each output chunk."""

import itertools
import math
from typing import Any

import numpy as np
from dask.task_spec import Task
from numpy.typing import NDArray

from cuops.core.arrays import Array, dtype_name_of, is_cupy
from cuops.core.dtypes import REAL_PART
from cuops.core.plans import Chain, Plan, Take
from cuops.core.request import Request
from cuops.core.shapes import Shape, edges, positions, with_sizes
from cuops.interop.dask.clipping import clipped
from cuops.interop.dask.graphs import is_regular, lazy_array, task_name
from cuops.interop.dask.halos import HaloGraph
from cuops.interop.dask.tasks import TaskSettings, no_values
from cuops.resample.primitives import Clipped, Gather
from cuops.resample.spans import identity_spans


def resampled(request: Request, x: Array, forced: str) -> Array:
    if joined := request.joined_axes(x.ndim):
        x = x.rechunk(dict.fromkeys(joined, -1))
    ((shape, result),) = request.results(x.shape)
    plan = request.whole_plan(x.shape, dtype_name_of("x", x)) if math.prod(shape) else None
    name = task_name("resample", request, x.name, forced)
    return _applied(plan, x, request.halo_axes, shape, result, forced, name)


def _applied(
    plan: Plan | None, x: Array, axes: Shape, shape: Shape, result: str, forced: str, name: str
) -> Array:
    """A clip needs the range of a whole array, so what comes before and after it are apart."""
    dtype_name = dtype_name_of("x", x)
    if isinstance(plan, Clipped) and result in REAL_PART and dtype_name not in REAL_PART:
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
    settings = TaskSettings(dtype_name, result, forced, is_cupy(x._meta))
    tasks = [
        Task((name, *position), no_values, lengths, settings)
        for position, lengths in zip(positions(chunks), itertools.product(*chunks), strict=True)
        if 0 in lengths
    ]
    if plan is not None:
        tasks += HaloGraph(plan, x, chunks, settings, name).tasks()
    return lazy_array(name, tasks, chunks, result, [x])


#: Equal chunks along an axis are at most this many times as many as the input's.
_MOST_GROWTH = 4


def output_chunks(
    plan: Plan | None, axis: int, inputs: tuple[int, ...], size: int
) -> tuple[int, ...]:
    """The boundaries between the chunks `inputs`, scaled to an axis of `size`. None is empty.

    Regular chunks stay regular: tasks that each stored a part of one Zarr chunk would lose pixels.
    """
    *inner, total = edges(inputs)[1:]
    if not size or not total:
        return (size,)
    bounds = [(2 * edge * size + total) // (2 * total) for edge in inner]
    step = max(bounds[0], 1) if bounds else size
    outputs, centres = _centres(plan, axis)
    if len(centres) and (np.diff(centres) > -0.5).all():
        # A translation, a crop or given spans can put the outputs far from where the sizes would.
        found = np.append(outputs, outputs[-1] + 1)[np.searchsorted(centres, inner)]
        if (np.abs(found - bounds) > 1 + size / total).any():
            first, end = int(outputs[0]), int(outputs[-1]) + 1
            inside = found[(first < found) & (found < end)].tolist()
            widest = int(np.diff([first, *inside, end]).max())
            # The outputs outside `first` to `end` read nothing, and get chunks of a like size.
            outer = max(widest, *inputs)
            bounds = [*range(first - outer, 0, -outer), *inside, *range(end + outer, size, outer)]
            typical = int(np.median(np.diff(inside))) if len(inside) > 2 else widest
            step = max(typical, step // _MOST_GROWTH, 1)
    if is_regular(inputs):
        bounds = list(range(step, size, step))
    return tuple(b - a for a, b in itertools.pairwise(sorted({0, *bounds, size})))


def _centres(plan: Plan | None, axis: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The outputs that read any input, and where each reads. Other plans only ever resize."""
    if isinstance(plan, Take) and axis in plan.axes:
        table = plan.tables[plan.axes.index(axis)]
        return np.flatnonzero(table >= 0), table[table >= 0] + 0.5
    if isinstance(plan, Gather) and axis in plan.axes:
        spans = plan.spans[plan.axes.index(axis)]
        outputs = np.flatnonzero(spans.weights.any(axis=1))
        sizes = np.abs(spans.weights[outputs])
        sizes /= sizes.max(axis=1, keepdims=True)  # so that no sum overflows
        offsets = sizes @ (np.arange(spans.span_size) + 0.5) / sizes.sum(axis=1)
        return outputs, spans.starts[outputs] + offsets
    return np.zeros(0, np.intp), np.zeros(0)
