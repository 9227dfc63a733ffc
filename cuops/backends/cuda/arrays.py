"""CuPy arrays: allocation, packing and transfers."""

from typing import Any

import cupy
import numpy as np

from cuops.backends.cuda import driver
from cuops.backends.cuda.copy import copy
from cuops.backends.cuda.driver import DeviceArray, on_device
from cuops.backends.cuda.kernels import WIDEST_ACCESS
from cuops.backends.numpy.arrays import packed

empty = cupy.ndarray
retire_programs = driver.synchronize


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
