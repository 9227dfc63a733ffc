"""How to time a call, and a plain copy, on each kind of device."""

import platform
import re
import time
from pathlib import Path
from typing import Protocol

import numpy as np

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
