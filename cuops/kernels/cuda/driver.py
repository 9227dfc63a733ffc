"""Every call that needs the CUDA driver. The rest of the backend only allocates and launches."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, TypeAlias

import cupy
import numpy as np

DeviceArray: TypeAlias = Any
Kernel: TypeAlias = Any

COMPILE_OPTIONS = ("--std=c++17",)

_ALREADY_CURRENT = nullcontext()
LEGACY_STREAM = 1  # cudaStreamLegacy
_WAIT_OUTSIDE_GRAPH = 1  # cudaEventWaitExternal
_TABLE_ALIGNMENT = 128  # a cache line
_WARM_UP = "make the same call once before the capture"
_OLDEST_CARD = 50  # where NVRTC 12 starts
_TO_CUDA_12 = (
    "install cuops with its extra cuda12, in an environment without cupy-cuda13x and "
    "nvidia-cuda-nvrtc (a torch for CUDA 13 brings it, and CuPy loads the newest NVRTC)"
)


def problem() -> str | None:
    """Why no kernel can run, or None."""
    try:
        devices = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        if "NoDevice" not in str(error):
            return (
                f"no GPU, or no usable NVIDIA driver ({error}); if nvidia-smi shows a GPU, update "
                "the driver, or install the extra (cuda12 or cuda13) for the CUDA version it shows"
            )
        devices = 0
    if devices == 0:
        return "the driver sees no device; check nvidia-smi and CUDA_VISIBLE_DEVICES"
    try:
        cupy.cuda.nvrtc.getVersion()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        return f"NVRTC cannot be loaded ({cause}); install cuops with its extra cuda12 or cuda13"
    return _mismatch()


def _mismatch() -> str | None:
    """Why what NVRTC compiles would not run on the driver or on the current device, or None."""
    major, minor = cupy.cuda.nvrtc.getVersion()
    nvrtc, targets = f"NVRTC {major}.{minor}", cupy.cuda.nvrtc.getSupportedArchs()
    if major > (driver := cupy.cuda.runtime.driverGetVersion() // 1000):
        return (
            f"{nvrtc} is newer than the driver, which is for CUDA {driver}; update the driver, or "
            f"{_TO_CUDA_12}"
        )
    capability = compute_capability()
    card = f"the {properties()['name'].decode()} (sm_{capability})"
    if capability < min(targets):
        advice = _TO_CUDA_12 if capability >= _OLDEST_CARD else "cuops needs a newer card"
        return f"{nvrtc} starts at sm_{min(targets)} and cannot compile for {card}; {advice}"
    target = min(capability, max(targets))  # CuPy's choice, whose code runs within a generation
    if target not in targets or target // 10 != capability // 10:
        return f"{nvrtc} is older than {card}; update NVRTC, or install cuops with its extra cuda13"
    return None


def on_device(device: int) -> AbstractContextManager[Any]:
    if cupy.cuda.runtime.getDevice() == device:
        return _ALREADY_CURRENT
    switch: AbstractContextManager[Any] = cupy.cuda.Device(device)
    return switch


def external_stream(handle: int) -> Any:
    """Another library's stream. CuPy can be set to read 0 as each thread's own default stream."""
    handle = handle or LEGACY_STREAM
    if not hasattr(cupy.cuda.Stream, "from_external"):  # CuPy 13; 14 warns against its spelling
        return cupy.cuda.ExternalStream(handle)
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


@contextmanager
def on_stream(handle: int) -> Iterator[None]:
    # Leaving `with stream:` would forget a stream that the caller chose with `use()`.
    previous = current_stream()
    external_stream(handle).use()
    try:
        yield
    finally:
        previous.use()


def current_stream() -> Any:
    return cupy.cuda.get_current_stream()


def is_capturing() -> bool:
    """Whether the current stream records its work into a CUDA graph, and runs none of it."""
    stream = cupy.cuda.get_current_stream()
    return stream.ptr > LEGACY_STREAM and stream.is_capturing()  # type: ignore[no-any-return]


def refuse_capture(what: str) -> None:
    if is_capturing():
        raise RuntimeError(f"a CUDA graph cannot capture {what}")


def device_at(address: int) -> int:
    """The device that holds this memory. It is negative if CUDA does not know the address."""
    return int(cupy.cuda.UnownedMemory(address, 0, None).device_id)


def current_device() -> int:
    return int(cupy.cuda.runtime.getDevice())


def properties() -> Mapping[str, Any]:
    """What the driver says of the current device."""
    return properties_of(current_device())


@functools.cache  # the driver can take a millisecond to answer
def properties_of(device: int) -> Mapping[str, Any]:
    return dict(cupy.cuda.runtime.getDeviceProperties(device))


def compute_capability() -> int:
    """The current device's, such as 90 for sm_90."""
    device = properties()
    return int(10 * device["major"] + device["minor"])


def description() -> str:
    """The current device and the versions that drive it, for a bug report."""
    major, minor = divmod(cupy.cuda.runtime.driverGetVersion() // 10, 100)
    nvrtc = ".".join(map(str, cupy.cuda.nvrtc.getVersion()))
    return (
        f"{properties()['name'].decode()}, sm_{compute_capability()}, "
        f"driver for CUDA {major}.{minor}, CuPy {cupy.__version__}, NVRTC {nvrtc}"
    )


def compile_kernel(code: str, name: str) -> Kernel:
    refuse_capture(f"a first call, which loads its kernels; {_WARM_UP}")
    module = cupy.RawModule(code=code, options=COMPILE_OPTIONS, name_expressions=[name])
    return module.get_function(name)


def upload(x: np.ndarray[Any, Any]) -> DeviceArray:
    """Copy a packed array to the current device, and wait, so that any stream may read it."""
    refuse_capture("a copy from the host; pass arrays that are on the GPU")
    return cupy.asarray(x, blocking=True)


def upload_in_stream(x: np.ndarray[Any, Any]) -> DeviceArray:
    """Queue a copy that only the current stream may read, without waiting for its earlier work.

    CuPy stages `x` in pinned memory, which it keeps until the copy has run.
    """
    refuse_capture("preprocess, which uploads its geometry in every call; use resize")
    return cupy.asarray(x)


class Tables:
    """Host arrays on the current device, for any stream, from one copy that waits for nothing."""

    def __init__(self, tables: Sequence[np.ndarray[Any, Any]]) -> None:
        refuse_capture(f"a first call with new shapes or options, which uploads tables; {_WARM_UP}")
        *starts, self.nbytes = itertools.accumulate(
            [-(-table.nbytes // _TABLE_ALIGNMENT) * _TABLE_ALIGNMENT for table in tables], initial=0
        )
        joined = np.zeros(self.nbytes, np.uint8)
        for table, start in zip(tables, starts, strict=True):
            np.ndarray(table.shape, table.dtype, joined.data, start)[...] = table
        memory = cupy.asarray(joined).data
        self.arrays = [
            cupy.ndarray(table.shape, table.dtype, memory + start)
            for table, start in zip(tables, starts, strict=True)
        ]
        self._uploaded = current_stream().record()
        self.is_pending = True

    def wait(self) -> None:
        """Put the current stream's next work after the copy."""
        stream = current_stream()
        if is_capturing():  # which forbids asking the event
            cupy.cuda.runtime.streamWaitEvent(stream.ptr, self._uploaded.ptr, _WAIT_OUTSIDE_GRAPH)
        elif self._uploaded.done:
            self.is_pending = False
        else:
            stream.wait_event(self._uploaded)


def download(x: DeviceArray) -> np.ndarray[Any, Any]:
    """Copy a packed array to the host, after the current stream's work."""
    refuse_capture(
        "a copy to the host; pass sizes and options as plain numbers and, since checking indices "
        "reads a result back, unpool with cuops.max_unpool(..., check=False)"
    )
    result: np.ndarray[Any, Any] = cupy.asnumpy(x)
    return result


def synchronize() -> None:
    cupy.cuda.runtime.deviceSynchronize()
