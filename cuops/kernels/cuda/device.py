"""A GPU as a device: allocating, copying and transferring CuPy arrays."""

import functools
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, NamedTuple

import cupy
import numpy as np

from cuops.core.host import packed
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div
from cuops.kernels.cuda import driver, sources
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import WIDEST_ACCESS, access_bytes, kernel

_COPY_FILE = "copy.cu"


class _CopiedAxis(NamedTuple):
    size: int
    source_stride: int
    target_stride: int


def copy(source: DeviceArray, target: DeviceArray) -> None:
    if not source.size:
        return
    alignment = access_bytes(source.data.ptr, target.data.ptr)
    launch = _copy_launch(source.shape, source.strides, target.strides, source.itemsize, alignment)
    if launch is None:
        _copy_halves(source, target)
        return
    word_bytes, grid, block, shape = launch
    kernel(_COPY_FILE, "copy_strided", word_bytes)(grid, block, (source, target, shape))


def _copy_halves(source: DeviceArray, target: DeviceArray) -> None:
    axis = next(axis for axis, size in enumerate(source.shape) if size > 1)
    middle = source.shape[axis] // 2
    for half in (slice(middle), slice(middle, None)):
        part = (*[slice(None)] * axis, half)
        copy(source[part], target[part])


@functools.lru_cache(256)
def _copy_launch(
    shape: Shape, source_strides: Shape, target_strides: Shape, itemsize: int, alignment: int
) -> tuple[int, Shape, Shape, Any] | None:
    """The word size, grid, block and struct, or None if one launch cannot do it."""
    run, *others = _merged(itemsize, list(map(_CopiedAxis, shape, source_strides, target_strides)))
    strides = [stride for axis in others for stride in axis[1:]]
    word_bytes = access_bytes(alignment, run.size, *strides)
    axes = [_CopiedAxis(run.size // word_bytes, word_bytes, word_bytes)] * (run.size > word_bytes)
    axes += others
    words = math.prod(axis.size for axis in axes)
    if words >= AXIS_LIMIT or len(axes) > sources.constant(_COPY_FILE, "COPY_AXES"):
        return None
    threads = sources.constant(_COPY_FILE, "COPY_THREADS")
    blocks = ceil_div(words, threads * sources.constant(_COPY_FILE, "COPY_WORDS_PER_THREAD"))
    struct = sources.record(
        _COPY_FILE,
        "CopyShape",
        source_stride=[axis.source_stride for axis in axes],
        target_stride=[axis.target_stride for axis in axes],
        size=[axis.size for axis in axes],
        axes=len(axes),
        words=words,
    )
    return word_bytes, (blocks,), (threads,), struct


def _merged(itemsize: int, axes: list[_CopiedAxis]) -> list[_CopiedAxis]:
    """The fewest axes, fastest first. The first is the run of bytes adjacent on both sides."""
    merged = [_CopiedAxis(itemsize, 1, 1)]
    for axis in sorted(axes, key=lambda axis: abs(axis.target_stride)):
        last = merged[-1]
        if axis[1:] == (last.size * last.source_stride, last.size * last.target_stride):
            merged[-1] = last._replace(size=last.size * axis.size)
        elif axis.size > 1:
            merged.append(axis)
    return merged


#: Another library's allocator, which knows its streams and graphs. It takes a number of bytes.
ALLOCATOR: ContextVar[Callable[[int], Any] | None] = ContextVar("cuops_allocator", default=None)

#: CuPy's pool does not know of graphs, and nothing says when a graph is gone: these stay for good.
_CAPTURED_MEMORY: list[Any] = []

on_device, is_capturing, retire_programs = driver.on_device, driver.is_capturing, driver.synchronize


def empty(shape: Shape, dtype: np.dtype[Any]) -> DeviceArray:
    if allocate := ALLOCATOR.get():
        return cupy.ndarray(shape, dtype, allocate(math.prod(shape) * dtype.itemsize))
    x = cupy.ndarray(shape, dtype)
    if driver.is_capturing():
        _CAPTURED_MEMORY.append(x.data)
    return x


def device_of(x: DeviceArray) -> int:
    return x.data.device_id  # type: ignore[no-any-return]


def address(x: DeviceArray) -> int:
    return x.data.ptr  # type: ignore[no-any-return]


def alignment(x: DeviceArray) -> int:
    bits: int = x.data.ptr | WIDEST_ACCESS
    return bits & -bits


def is_packed(x: DeviceArray) -> bool:
    return x.flags.c_contiguous and x.data.ptr % x.itemsize == 0  # type: ignore[no-any-return]


def readable(x: DeviceArray) -> DeviceArray:
    if is_packed(x):
        return x
    result = empty(x.shape, x.dtype)
    copy(x, result)
    return result


def view_strides(x: DeviceArray) -> Shape:
    return () if is_packed(x) else tuple(x.strides)


def from_numpy(x: np.ndarray[Any, Any]) -> DeviceArray:
    return driver.upload(packed(x))


def to_numpy(x: DeviceArray) -> np.ndarray[Any, Any]:
    with on_device(device_of(x)):
        return driver.download(readable(x))
