"""Clamp a lazy result to the range of all of its input. No chunk is ready before all are read."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from cuops.arrays import Array, element_of
from cuops.backends import choice
from cuops.backends.prepare import complex_parts
from cuops.backends.protocol import Layout
from cuops.fill import home_of, moved, stored
from cuops.interop.dask.chunks import as_declared, copied, on_device_of
from cuops.interop.dask.graphs import lazy_array, positions, task_name
from cuops.plans.base import Shape
from cuops.plans.clip import Clip
from cuops.plans.elements import REAL_PART, sum_element

Ranges = NDArray[np.float64]  # [*batch, 2]: the least and the greatest value of each image


def clipped(clip: Clip, x: Array, y: Array, forced: str) -> Array:
    """`y` within the range of `x`. Their batch axes have the same chunks."""
    name, count = task_name("clip", clip, x.name, y.name, forced), clip.batch_axes
    result, tasks = element_of("y", y), list[Any]()
    measured = {f"input-range-{name}": x} | ({} if clip.cval is None else {f"range-{name}": y})
    for label, array in measured.items():
        tasks += _range_tasks(label, array, count, forced)
    for position in positions(y.chunks):
        ranges = [TaskRef((label, *position[:count])) for label in measured]
        chunk = TaskRef((y.name, *position))
        tasks.append(Task((name, *position), _clamped, chunk, clip, result, forced, *ranges))
    return lazy_array(name, tasks, y.chunks, result, [y, x])


def _range_tasks(name: str, x: Array, batch_axes: int, forced: str) -> Iterator[Any]:
    """One for each chunk, and one that joins those of the same images."""
    element = element_of("x", x)
    parts: dict[Shape, list[Any]] = {}
    for position, shape in zip(positions(x.chunks), itertools.product(*x.chunks), strict=True):
        key, chunk = (f"chunk-{name}", *position), TaskRef((x.name, *position))
        parts.setdefault(position[:batch_axes], []).append(TaskRef(key))
        yield Task(key, _ranges, chunk, shape, element, batch_axes, forced)
    for images, references in parts.items():
        yield Task((name, *images), _joined, *references)


def _ranges(chunk: Any, shape: Shape, element: str, batch_axes: int, forced: str) -> Ranges:
    """What a clip leaves of the two infinities, which needs no other kernel. NaN is no range."""
    chunk = as_declared(chunk, shape, element)
    if not chunk.size:
        return np.full((*shape[:batch_axes], 2), np.nan)
    device = choice.backend_for(home_of(chunk), forced).device
    with on_device_of(chunk):
        ends = device.from_numpy(np.tile([-math.inf, math.inf], (*shape[:batch_axes], 1)))
        _clip(batch_axes, moved(chunk, device), element, ends, "float64", forced)
        ranges = device.to_numpy(ends)
    if device is not choice.HOST and (ranges[..., 1] == -math.inf).any():
        # The kernel gives this for an image of NaN too.
        return _ranges(chunk, shape, element, batch_axes, "numpy")
    return ranges


def _joined(*parts: Ranges) -> Ranges:
    both = np.stack(parts)
    return np.stack([np.fmin.reduce(both[..., 0]), np.fmax.reduce(both[..., 1])], axis=-1)


@np.errstate(all="ignore")
def _clamped(
    chunk: Array, clip: Clip, element: str, forced: str, source: Ranges, own: Ranges | None = None
) -> Array:
    if not chunk.size:
        return chunk
    bounds = np.maximum(source * clip.gain, clip.floor)
    if own is not None:
        cval = np.array(clip.cval, sum_element(element))
        held = np.where((own[..., :1] <= cval) & (cval <= own[..., 1:]), cval, np.nan)
        bounds = _joined(bounds, held.repeat(2, axis=-1))
    home = home_of(chunk)
    device = choice.backend_for(home, forced).device
    with on_device_of(chunk):
        out = copied(chunk) if device is home else moved(chunk, device)
        _clip(clip.batch_axes, device.from_numpy(bounds), "float64", out, element, forced)
        return moved(out, home)


def _clip(
    batch_axes: int, source: Array, element: str, target: Array, result: str, forced: str
) -> None:
    """Clamp the packed `target`, in place, to the range of `source`."""
    device, buffers, layouts = home_of(target), [], []
    for x, held in (device.readable(source), element), (target, result):
        if held in REAL_PART:
            x, held = complex_parts(x), REAL_PART[held]
        buffers.append(stored(x, held))
        layouts.append(Layout(x.shape, held, device.alignment(x)))
    choice.backend_for(device, forced).program(Clip(batch_axes), *layouts).run(*buffers)
