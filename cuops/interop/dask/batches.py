"""`preprocess`, with a task for each run of outputs whose images lie in one chunk."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef

from cuops.arrays import Array
from cuops.fill import fill_batch, home_of
from cuops.interop.dask.boundaries import is_regular
from cuops.interop.dask.chunks import as_declared, on_device_of
from cuops.interop.dask.graphs import edges, lazy_array, require_whole, task_name
from cuops.outputs import allocate
from cuops.plans.base import Shape
from cuops.plans.conventions.skimage import ResizeImages
from cuops.plans.preprocess import Preprocess


def preprocessed(plan: Preprocess, images: Array | list[Array], forced: str) -> Array:
    if isinstance(images, list):
        for index, image in enumerate(images):
            require_whole(f"images[{index}]", image, (0, 1))
        arrays, counts = images, (1,) * len(images)
    else:
        require_whole("images", images, (1, 2))
        arrays, counts = [images], images.chunks[0]
    # scikit-image clips to the range of all of an image's channels.
    widths = (plan.channels,) if isinstance(plan.rule, ResizeImages) else arrays[0].chunks[-1]
    arrays = [x.rechunk({x.ndim - 1: widths}) for x in arrays]
    name = task_name("preprocess", plan, [x.name for x in arrays], forced)

    firsts = edges(counts)
    homes = np.searchsorted(firsts, plan.image_index, "right") - 1
    bounds = [0, *(np.flatnonzero(np.diff(homes)) + 1).tolist(), len(homes)]
    tasks = []
    for row, outputs in enumerate(map(slice, bounds, bounds[1:])):
        home = int(homes[outputs.start]) if len(homes) else 0
        x, at = (arrays[home], ()) if isinstance(images, list) else (arrays[0], (home,))
        for column, channels in enumerate(itertools.pairwise(edges(widths))):
            part = _part(plan, slice(*firsts[home : home + 2]), outputs, slice(*channels))
            shape = (*[counts[home] for _ in at], *x.shape[-3:-1], part.channels)
            position = (row, column, 0, 0) if plan.channels_first else (row, 0, 0, column)
            chunk = TaskRef((x.name, *at, 0, 0, column))
            tasks.append(Task((name, *position), _compute, part, shape, forced, chunk))
    rows, plane = tuple(np.diff(bounds).tolist()), [(length,) for length in plan.size]
    chunks = (rows, widths, *plane) if plan.channels_first else (rows, *plane, widths)
    y = lazy_array(name, tasks, chunks, plan.result, arrays)
    # Images may have different numbers of boxes.
    return y.rechunk({0: max(rows)}) if is_regular(counts) and not is_regular(rows) else y


def _part(plan: Preprocess, images: slice, outputs: slice, channels: slice) -> Preprocess:
    return replace(
        plan,
        channels=channels.stop - channels.start,
        image_sizes=plan.image_sizes[images],
        image_index=plan.image_index[outputs] - images.start,
        boxes=plan.boxes[outputs],
        resized=plan.resized[outputs],
        corner=plan.corner[outputs],
        flip=plan.flip[outputs],
        gain=plan.gain[channels],
        bias=plan.bias[channels],
        pad_value=plan.pad_value[channels],
    )


def _compute(plan: Preprocess, shape: Shape, forced: str, chunk: Any) -> Array:
    chunk = as_declared(chunk, shape, plan.element)
    with on_device_of(chunk):
        out = allocate(home_of(chunk), plan.shape, plan.result)
        fill_batch(plan, chunk if chunk.ndim == 4 else [chunk], out, forced)
    return out
