"""Stand-ins for the few CuPy calls that need a driver. Any other such call still raises."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any
from unittest import mock

import cupy
import numpy as np
from cupy.cuda import UnownedMemory, runtime

from cuops.kernels.cuda.fused import mma
from tests.emulator import memory, streams
from tests.emulator.device import Device
from tests.emulator.kernel import RawModule

MEMORY_BYTES = 80 << 30
CUDA_VERSION = 13000
INVALID_DEVICE = 101  # cudaErrorInvalidDevice
INVALID_DEVICE_ID = -2  # cudaInvalidDeviceId, for memory that CUDA does not know

_FROM_DLPACK = cupy.from_dlpack
_PROBE = mma.passes_probe.__wrapped__


@contextlib.contextmanager
def installed(device: Device) -> Iterator[None]:
    """Route CuPy's calls to `device`, and put the originals back afterwards."""
    with contextlib.ExitStack() as stack:
        for (owner, name), stand_in in stand_ins(device).items():
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        stack.enter_context(mock.patch.object(streams.Stream, "device", device, create=True))
        stack.callback(streams.forget_work)
        stack.callback(cupy.cuda.set_allocator, cupy.cuda.get_allocator())
        cupy.cuda.set_allocator(functools.partial(allocate, device))
        yield


def stand_ins(device: Device) -> dict[tuple[Any, str], Any]:
    """Map each replaced attribute to its replacement. `cupy.asnumpy` calls `ndarray.get`."""
    return {
        (cupy, "RawModule"): functools.partial(RawModule, device),
        (cupy, "asarray"): functools.partial(asarray, device),
        (cupy.ndarray, "get"): get,
        (cupy, "from_dlpack"): functools.partial(from_dlpack, device),
        (cupy.cuda, "Device"): functools.partial(DeviceContext, device),
        (cupy.cuda, "UnownedMemory"): LentMemory,
        (cupy.cuda, "Stream"): streams.Stream,
        (cupy.cuda, "get_current_stream"): streams.get_current_stream,
        (cupy.cuda, "Event"): streams.Event,
        (cupy.cuda, "get_elapsed_time"): streams.get_elapsed_time,
        (cupy.cuda, "is_available"): lambda: True,
        (runtime, "getDeviceCount"): lambda: device.devices,
        (runtime, "getDevice"): lambda: streams.CURRENT.device,
        (runtime, "runtimeGetVersion"): lambda: CUDA_VERSION,
        (runtime, "driverGetVersion"): lambda: CUDA_VERSION,
        (runtime, "getDeviceProperties"): functools.partial(properties, device),
        (runtime, "deviceSynchronize"): streams.synchronize_device,
        (runtime, "streamWaitEvent"): streams.wait_outside_graph,
        (runtime, "memcpyAsync"): copy_on_device,
        (mma, "passes_probe"): functools.cache(_PROBE if device.probe else lambda _: True),
    }


def allocate(device: Device, size: int) -> Any:
    if size > MEMORY_BYTES:
        raise cupy.cuda.memory.OutOfMemoryError(size, device.allocated_bytes)
    device.allocated_bytes += size
    made = memory.Allocation(size, streams.CURRENT.device, streams.get_current_stream().queue)
    unowned = UnownedMemory(made.address, size, memory.Owner(made), made.device)
    return cupy.cuda.MemoryPointer(unowned, 0)


class LentMemory(UnownedMemory):  # type: ignore[misc]
    """Stands in for `cupy.cuda.UnownedMemory`, so that a table of records may name it."""

    def __init__(self, ptr: int, size: int, owner: object, device_id: int = -1) -> None:
        super().__init__(ptr, size, owner, max(device_id, 0))
        if device_id < 0:
            devices = (a.device for a in memory.live_allocations() if a.holds(ptr))
            self.device_id = next(devices, INVALID_DEVICE_ID)
        memory.LENT[id(self)] = self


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
        stream = streams.get_current_stream()
        stream.queue.refuse_capture("an upload")
        stream.queue.launch(_write, (array, host.copy() if stream.queue.is_late else host))
        device.uploads += 1
        if blocking:
            stream.synchronize()
    return array


def _write(array: Any, host: Any) -> None:
    memory.host_view(array)[...] = host


def get(
    self: Any,
    stream: Any = None,
    order: Any = "C",
    out: Any = None,
    blocking: bool = True,
) -> Any:
    if blocking:
        (stream or streams.get_current_stream()).synchronize()
    if out is None:
        return memory.host_view(self).copy(order)
    np.copyto(out, memory.host_view(self), casting="no")
    return out


def copy_on_device(dst: int, src: int, size: int, kind: int, stream: int) -> None:
    if kind != runtime.memcpyDeviceToDevice:
        raise NotImplementedError("only copies within the device are emulated")
    ctypes.memmove(dst, src, size)


def properties(emulated: Device, device: int) -> dict[str, Any]:
    _check_id(emulated, device)
    major, minor = divmod(emulated.compute_capability, 10)
    return {
        "name": b"Emulated GPU",
        "multiProcessorCount": emulated.multiprocessors,
        "major": major,
        "minor": minor,
    }


def from_dlpack(emulated: Device, array: Any) -> Any:
    """CuPy's exchange with the producer. Its own code then reads the capsule."""
    if not hasattr(array, "__dlpack_device__"):
        return _FROM_DLPACK(array)
    with DeviceContext(emulated, array.__dlpack_device__()[1]):
        stream = streams.get_current_stream().ptr or runtime.streamLegacy
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0), copy=None)
        except TypeError:
            capsule = array.__dlpack__(stream=stream)
    return _FROM_DLPACK(capsule)


class DeviceContext:
    """Stands in for `cupy.cuda.Device`."""

    def __init__(self, emulated: Device, device: Any = None) -> None:
        self._emulated = emulated
        self.id = streams.CURRENT.device if device is None else int(device)

    def __enter__(self) -> "DeviceContext":
        _check_id(self._emulated, self.id)
        self._previous, streams.CURRENT.device = streams.CURRENT.device, self.id
        return self

    def __exit__(self, *args: object) -> None:
        streams.CURRENT.device = self._previous


def _check_id(emulated: Device, device_id: int) -> None:
    if not 0 <= device_id < emulated.devices:
        raise runtime.CUDARuntimeError(INVALID_DEVICE)
