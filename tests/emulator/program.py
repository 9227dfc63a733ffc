"""A kernel that is built for the CPU and loaded into this process."""

import ctypes
import functools
import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tests.emulator import arguments, build, memory, native, nvrtc
from tests.emulator.device import THREAD_ORDERS, KernelError, Launch
from tests.emulator.native import Region, Space

ARGUMENT_ALIGNMENT = 64
CONTRACTION = build.HERE / "contraction.h"


@functools.cache
def load(
    code: str, name: str, options: tuple[str, ...], checked: bool, contract: bool
) -> "Program":
    """Build a kernel with both compilers: g++ accepts code that NVRTC rejects."""
    host_code = CONTRACTION.read_text() + code if contract else code
    with ThreadPoolExecutor(1) as pool:
        library = pool.submit(build.kernel_library, host_code, name, options, checked)
        compiled = nvrtc.compile_kernel(code, name, options=options)
        return Program(library.result(), compiled)


@functools.cache
def _launcher() -> Any:
    # PyDLL keeps the GIL during a call, which guards the runtime's global state.
    return ctypes.PyDLL(str(build.runtime_library())).emulator_launch


class Program:
    """One kernel's library, with what NVRTC says of the same kernel."""

    def __init__(self, library: build.Library, compiled: nvrtc.CompiledKernel) -> None:
        self.library, self.compiled = library, compiled
        self._launch = _launcher()  # the library links to the runtime, so that loads first
        self._kernel = native.Kernel.in_dll(ctypes.PyDLL(str(library.path)), "emulator_kernel")
        self._parameters = self._kernel.parameters[: self._kernel.parameter_count]
        sizes = [arguments.POINTER_BYTES if p.is_pointer else p.size for p in self._parameters]
        if sizes != [parameter.size for parameter in compiled.parameters]:
            raise KernelError(f"g++ has parameters of {sizes} bytes, NVRTC {compiled.parameters}")

    def run(self, launch: Launch, args: Sequence[Any], order: str, blocks: Any) -> None:
        """Run the blocks with the given linear numbers, or all of them for None."""
        arguments.check(launch.name, self._parameters, args)
        values, addresses = _lay_out([arguments.as_bytes(argument) for argument in args])
        regions = [
            *self._shared_regions(launch.shared_bytes),
            *arguments.regions(self._parameters, args),
            Region(values.ctypes.data, values.size, Space.READ_ONLY),
            self._constants(),
        ]
        table = np.array(sorted(regions, key=lambda region: -region.space), np.uint64)
        request = native.Launch(
            kernel=ctypes.pointer(self._kernel),
            arguments=addresses.ctypes.data,
            grid=launch.grid,
            block=launch.block,
            blocks=None if blocks is None else blocks.ctypes.data,
            block_count=math.prod(launch.grid) if blocks is None else blocks.size,
            regions=table.ctypes.data,
            region_count=len(table),
            order=THREAD_ORDERS.index(order),
        )
        fault = native.Fault()
        self._launch(ctypes.byref(request), ctypes.byref(fault))
        if fault.message:
            line = self.library.source_line(fault.site)
            raise KernelError(f"{launch.name} at {line}: {fault.message.decode()}")

    def _constants(self) -> Region:
        start, end = self._kernel.image_start, self._kernel.image_end
        return Region(start, end - start, Space.READ_ONLY)

    def _shared_regions(self, dynamic_bytes: int) -> list[Region]:
        """Locate shared memory, which is thread-local and so differs between OS threads."""
        origin = self._kernel.dynamic_shared()
        regions = [Region(origin, dynamic_bytes, Space.SHARED)]
        for offset, size in self.library.static_shared:
            regions.append(Region(origin + offset, size, Space.SHARED))
        for offset, size in self.library.constructor_guards:
            # The device runs no constructors in shared memory, so mark them as already run.
            ctypes.memset(origin + offset, 1, size)
            regions.append(Region(origin + offset, size, Space.READ_ONLY))
        return regions


def _lay_out(values: list[bytes]) -> tuple[Any, Any]:
    """Return a buffer that holds the values, each aligned, and the address of each."""
    padded = [value + bytes(-len(value) % ARGUMENT_ALIGNMENT) for value in values]
    buffer = memory.reserve(sum(map(len, padded)))
    buffer[:] = np.frombuffer(b"".join(padded), np.uint8)
    addresses = itertools.accumulate(map(len, padded), initial=buffer.ctypes.data)
    return buffer, np.fromiter(addresses, np.uint64)
