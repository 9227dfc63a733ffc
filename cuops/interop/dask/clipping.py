"""Clamp a lazy result to the range of all of its input. No chunk is ready before all are read."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import NDArray

from cuops.core import backends
from cuops.core.arrays import Array, dtype_name_of
from cuops.core.backends import Layout, home_of, moved
from cuops.core.dispatch import stored
from cuops.core.dtypes import REAL_PART, sum_dtype
from cuops.core.plans import complex_parts, prepare
from cuops.core.shapes import Shape, positions
from cuops.interop.dask.graphs import as_declared, copied, lazy_array, on_device_of, task_name
from cuops.resample.primitives import Clip

Ranges = NDArray[np.float64]  # [*batch, 2]: the least and the greatest value of each image


def clipped(clip: Clip, x: Array, y: Array, forced: str) -> Array:
    """`y` within the range of `x`. Their batch axes have the same chunks."""
    name, count = task_name("clip", clip, x.name, y.name, forced), clip.batch_axes
    result, tasks = dtype_name_of("y", y), list[Any]()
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
    dtype_name = dtype_name_of("x", x)
    parts: dict[Shape, list[Any]] = {}
    for position, shape in zip(positions(x.chunks), itertools.product(*x.chunks), strict=True):
        key, chunk = (f"chunk-{name}", *position), TaskRef((x.name, *position))
        parts.setdefault(position[:batch_axes], []).append(TaskRef(key))
        yield Task(key, _ranges, chunk, shape, dtype_name, batch_axes, forced)
    for images, references in parts.items():
        yield Task((name, *images), _joined, *references)


def _ranges(chunk: Any, shape: Shape, dtype_name: str, batch_axes: int, forced: str) -> Ranges:
    """What a clip leaves of the two infinities, which needs no other kernel. NaN is no range."""
    chunk = as_declared(chunk, shape, dtype_name)
    if not chunk.size:
        return np.full((*shape[:batch_axes], 2), np.nan)
    device = backends.backend_for(home_of(chunk), forced).device
    with on_device_of(chunk):
        ends = device.from_numpy(np.tile([-math.inf, math.inf], (*shape[:batch_axes], 1)))
        _clip(batch_axes, moved(chunk, device), dtype_name, ends, "float64", forced)
        ranges = device.to_numpy(ends)
    if device is not backends.HOST and (ranges[..., 1] == -math.inf).any():
        # The kernel gives this for an image of NaN too.
        return _ranges(chunk, shape, dtype_name, batch_axes, "numpy")
    return ranges


def _joined(*parts: Ranges) -> Ranges:
    both = np.stack(parts)
    return np.stack([np.fmin.reduce(both[..., 0]), np.fmax.reduce(both[..., 1])], axis=-1)


@np.errstate(all="ignore")
def _clamped(
    chunk: Array,
    clip: Clip,
    dtype_name: str,
    forced: str,
    source: Ranges,
    own: Ranges | None = None,
) -> Array:
    if not chunk.size:
        return chunk
    bounds = np.maximum(source * clip.gain, clip.floor)
    if own is not None:
        cval = np.array(clip.cval, sum_dtype(dtype_name))
        held = np.where((own[..., :1] <= cval) & (cval <= own[..., 1:]), cval, np.nan)
        bounds = _joined(bounds, held.repeat(2, axis=-1))
    home = home_of(chunk)
    device = backends.backend_for(home, forced).device
    with on_device_of(chunk):
        out = copied(chunk) if device is home else moved(chunk, device)
        _clip(clip.batch_axes, device.from_numpy(bounds), "float64", out, dtype_name, forced)
        return moved(out, home)


def _clip(
    batch_axes: int, source: Array, dtype_name: str, target: Array, result: str, forced: str
) -> None:
    """Clamp the packed `target`, in place, to the range of `source`."""
    device, buffers, layouts = home_of(target), [], []
    for x, held in (device.readable(source), dtype_name), (target, result):
        if held in REAL_PART:
            x, held = complex_parts(x), REAL_PART[held]
        buffers.append(stored(x, held))
        layouts.append(Layout(x.shape, held, device.alignment(x)))
    prepare(backends.backend_for(device, forced), Clip(batch_axes), layouts).run(*buffers)
