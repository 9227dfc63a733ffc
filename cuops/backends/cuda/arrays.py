"""A GPU as a device: allocating, packing and transferring CuPy arrays."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import cupy
import numpy as np

from cuops.backends.cuda import driver
from cuops.backends.cuda.copy import copy as copy
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import WIDEST_ACCESS
from cuops.backends.host import packed
from cuops.plans.base import Shape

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


def from_numpy(x: np.ndarray[Any, Any]) -> DeviceArray:
    return driver.upload(packed(x))


def to_numpy(x: DeviceArray) -> np.ndarray[Any, Any]:
    with on_device(device_of(x)):
        return driver.download(readable(x))
