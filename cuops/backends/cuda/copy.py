"""Copy between views with any strides."""

import functools
import math
from typing import Any, NamedTuple

from cuops.backends.cuda import sources
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import access_bytes, kernel
from cuops.plans.base import AXIS_LIMIT, Shape, ceil_div

_FILE = "copy.cu"


class _Axis(NamedTuple):
    size: int
    source_stride: int
    target_stride: int


def copy(source: DeviceArray, target: DeviceArray) -> None:
    if not source.size:
        return
    alignment = access_bytes(source.data.ptr, target.data.ptr)
    launch = _launch(source.shape, source.strides, target.strides, source.itemsize, alignment)
    if launch is None:
        _copy_halves(source, target)
        return
    word_bytes, grid, block, shape = launch
    kernel(_FILE, "copy_strided", word_bytes)(grid, block, (source, target, shape))


def _copy_halves(source: DeviceArray, target: DeviceArray) -> None:
    axis = next(axis for axis, size in enumerate(source.shape) if size > 1)
    middle = source.shape[axis] // 2
    for half in (slice(middle), slice(middle, None)):
        part = (*[slice(None)] * axis, half)
        copy(source[part], target[part])


@functools.lru_cache(256)
def _launch(
    shape: Shape, source_strides: Shape, target_strides: Shape, itemsize: int, alignment: int
) -> tuple[int, Shape, Shape, Any] | None:
    """The word size, grid, block and struct, or None if one launch cannot do it."""
    run, *others = _merged(itemsize, list(map(_Axis, shape, source_strides, target_strides)))
    strides = [stride for axis in others for stride in axis[1:]]
    word_bytes = access_bytes(alignment, run.size, *strides)
    axes = [_Axis(run.size // word_bytes, word_bytes, word_bytes)] * (run.size > word_bytes)
    axes += others
    words = math.prod(axis.size for axis in axes)
    if words >= AXIS_LIMIT or len(axes) > sources.constant(_FILE, "COPY_AXES"):
        return None
    threads = sources.constant(_FILE, "COPY_THREADS")
    blocks = ceil_div(words, threads * sources.constant(_FILE, "COPY_WORDS_PER_THREAD"))
    struct = sources.record(
        _FILE,
        "CopyShape",
        source_stride=[axis.source_stride for axis in axes],
        target_stride=[axis.target_stride for axis in axes],
        size=[axis.size for axis in axes],
        axes=len(axes),
        words=words,
    )
    return word_bytes, (blocks,), (threads,), struct


def _merged(itemsize: int, axes: list[_Axis]) -> list[_Axis]:
    """The fewest axes, fastest first. The first is the run of bytes adjacent on both sides."""
    merged = [_Axis(itemsize, 1, 1)]
    for axis in sorted(axes, key=lambda axis: abs(axis.target_stride)):
        last = merged[-1]
        if axis[1:] == (last.size * last.source_stride, last.size * last.target_stride):
            merged[-1] = last._replace(size=last.size * axis.size)
        elif axis.size > 1:
            merged.append(axis)
    return merged
