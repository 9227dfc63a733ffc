"""Stand-ins for the few CuPy calls that need a driver. Any other such call still raises."""

import contextlib
import ctypes
import functools
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

import cupy
import numpy as np
from cupy.cuda import runtime

from tests.emulator import memory
from tests.emulator.device import Device
from tests.emulator.kernel import RawModule

MEMORY_BYTES = 80 << 30
CUDA_VERSION = 13000
INVALID_DEVICE = 101  # cudaErrorInvalidDevice


@contextlib.contextmanager
def installed(device: Device) -> Iterator[None]:
    """Route CuPy's calls to `device`, and put the originals back afterwards."""
    with contextlib.ExitStack() as stack:
        for (owner, name), stand_in in stand_ins(device).items():
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        stack.callback(cupy.cuda.set_allocator, cupy.cuda.get_allocator())
        cupy.cuda.set_allocator(functools.partial(allocate, device))
        yield


def stand_ins(device: Device) -> dict[tuple[Any, str], Any]:
    """Map each replaced attribute to its replacement. `cupy.asnumpy` calls `ndarray.get`."""
    return {
        (cupy, "RawModule"): functools.partial(RawModule, device),
        (cupy, "asarray"): functools.partial(asarray, device),
        (cupy.ndarray, "get"): functools.partialmethod(get, device),
        (cupy.cuda, "Device"): DeviceContext,
        (cupy.cuda, "Event"): functools.partial(Event, device),
        (cupy.cuda, "get_elapsed_time"): get_elapsed_time,
        (cupy.cuda, "is_available"): lambda: True,
        (runtime, "getDeviceCount"): lambda: 1,
        (runtime, "getDevice"): lambda: 0,
        (runtime, "runtimeGetVersion"): lambda: CUDA_VERSION,
        (runtime, "driverGetVersion"): lambda: CUDA_VERSION,
        (runtime, "getDeviceProperties"): functools.partial(properties, device),
        (runtime, "deviceSynchronize"): functools.partial(synchronize, device),
        (runtime, "memcpyAsync"): copy_on_device,
    }


def allocate(device: Device, size: int) -> Any:
    if size > MEMORY_BYTES:
        raise cupy.cuda.memory.OutOfMemoryError(size, device.allocated_bytes)
    device.allocated_bytes += size
    owner = memory.allocate(size)
    unowned = cupy.cuda.UnownedMemory(owner.ctypes.data, size, owner, device_id=0)
    return cupy.cuda.MemoryPointer(unowned, 0)


def asarray(
    device: Device,
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    copy: bool | None = None,
    blocking: bool = False,
) -> Any:
    if isinstance(a, cupy.ndarray):
        view = memory.host_view(a)
        if np.asarray(view, dtype, order, copy=copy) is not view:
            raise NotImplementedError("a copy on the device needs one of CuPy's own kernels")
        return a
    host = np.asarray(a, dtype, order)
    native = host.dtype if host.dtype.isnative else host.dtype.newbyteorder()
    array = cupy.empty(host.shape, native, "F" if host.flags.fnc else "C")
    if host.size:
        memory.host_view(array)[...] = host
        device.uploads += 1
        device.waits += blocking
    return array


def get(
    self: Any,
    device: Device,
    stream: Any = None,
    order: Any = "C",
    out: Any = None,
    blocking: bool = True,
) -> Any:
    device.waits += blocking
    if out is None:
        return memory.host_view(self).copy(order)
    np.copyto(out, memory.host_view(self), casting="no")
    return out


def synchronize(device: Device) -> None:
    device.waits += 1


def copy_on_device(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    if kind != runtime.memcpyDeviceToDevice:
        raise NotImplementedError("only copies within the device are emulated")
    ctypes.memmove(dst, src, size)


class Event:
    """Stands in for `cupy.cuda.Event`. It reads the host's clock, which says nothing of a GPU."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def record(self, stream: Any = None) -> None:
        self.seconds = time.perf_counter()

    def synchronize(self) -> None:
        synchronize(self._device)


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    return (end_event.seconds - start_event.seconds) * 1000


def properties(emulated: Device, device: int) -> dict[str, Any]:
    _check_id(device)
    return {"name": b"Emulated GPU", "multiProcessorCount": emulated.multiprocessors}


class DeviceContext:
    """Stands in for `cupy.cuda.Device`."""

    def __init__(self, device: Any = None) -> None:
        self.id = 0 if device is None else int(device)

    def __enter__(self) -> "DeviceContext":
        _check_id(self.id)
        return self

    def __exit__(self, *args: object) -> None:
        pass


def _check_id(device_id: int) -> None:
    if device_id != 0:
        raise runtime.CUDARuntimeError(INVALID_DEVICE)
