"""A lazy resampling: the whole array's plan, cut to each output chunk."""

import itertools
import math

from dask.task_spec import Task

from cuops.arrays import Array, element_of, is_cupy
from cuops.interop.dask.boundaries import output_chunks
from cuops.interop.dask.boxes import Settings, no_values
from cuops.interop.dask.clipping import clipped
from cuops.interop.dask.graphs import lazy_array, positions, task_name
from cuops.interop.dask.halos import HaloGraph
from cuops.plans.base import Plan, Shape, with_sizes
from cuops.plans.clip import Clipped
from cuops.plans.elements import REAL_PART
from cuops.plans.gather import Gather
from cuops.plans.primitives import Chain
from cuops.plans.resample import Resample
from cuops.plans.spans import identity_spans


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
        tasks += HaloGraph(plan, x, chunks, settings, name).tasks()
    return lazy_array(name, tasks, chunks, result, [x])
