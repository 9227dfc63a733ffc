"""How to time a call, and a plain copy, on each kind of device."""

import contextlib
import os
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol
from unittest import mock

import numpy as np

import cuops
from benchmarks.jobs import Way
from cuops.core.host import for_each, thread_count
from cuops.kernels.simd import library


class Device(Protocol):
    name: str  # as torch and JAX spell it
    backend: str
    copy_bytes: int  # enough to pass every cache

    def hardware(self) -> str: ...

    def result_name(self) -> str: ...

    def milliseconds(self, way: Way, calls: int) -> float:
        """For each of this many calls in a row."""

    def copy(self, size: int) -> Way:
        """Copy `size` bytes into memory that exists."""


class Cpu:
    name, backend, copy_bytes = "cpu", "simd", 128 << 20

    def hardware(self) -> str:
        info = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
        processor = model[1] if model else platform.processor()
        return f"{processor}, {thread_count()} threads, the {library.load().name} build"

    def result_name(self) -> str:
        return "cpu"

    def milliseconds(self, way: Way, calls: int) -> float:
        way.prepare(calls)
        start = time.perf_counter()
        for _ in range(calls):
            way.call()
        return (time.perf_counter() - start) * 1000 / calls

    def copy(self, size: int) -> Way:
        arrays = (np.array_split(np.ones(size, np.uint8), thread_count()) for _ in range(2))
        pairs = list(zip(*arrays, strict=True))
        return Way(lambda: for_each(lambda pair: np.copyto(*pair), pairs))


class Gpu:
    name, backend, copy_bytes = "cuda", "cuda", 1 << 30

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy

    def hardware(self) -> str:
        runtime = self._cupy.cuda.runtime
        return str(runtime.getDeviceProperties(runtime.getDevice())["name"].decode())

    def result_name(self) -> str:
        return "gpu-" + re.sub(r"\W+", "-", self.hardware().lower().removeprefix("nvidia "))

    def milliseconds(self, way: Way, calls: int) -> float:
        cuda = self._cupy.cuda
        start, end = cuda.Event(), cuda.Event()
        cuda.runtime.deviceSynchronize()
        start.record()
        for _ in range(calls):
            result = way.call()
        way.wait(result)
        end.record()
        end.synchronize()
        return float(cuda.get_elapsed_time(start, end)) / calls

    def copy(self, size: int) -> Way:
        source, target = (self._cupy.empty(size, np.uint8) for _ in range(2))
        runtime = self._cupy.cuda.runtime
        pointers = target.data, source.data  # these keep the memory alive
        return Way(
            lambda: runtime.memcpyAsync(
                *(pointer.ptr for pointer in pointers), size, runtime.memcpyDeviceToDevice, 0
            )
        )


@contextlib.contextmanager
def chosen(name: str | None) -> Iterator[Device]:
    """That device, or else a GPU if one is usable, with its backend and environment in force."""
    on_gpu = name == "cuda" or (not name and "cuda" in cuops.available_backends())
    with mock.patch.dict(os.environ), cuops.use_backend((Gpu if on_gpu else Cpu).backend):
        device: Device = Gpu() if on_gpu else Cpu()
        _prepare_environment(device.name)
        yield device


def _prepare_environment(device: str) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes the whole GPU
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # so that the first call compiles
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a peer would take a GPU without being asked
