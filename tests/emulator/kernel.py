"""Stand-ins for `cupy.RawModule` and for the kernels that it hands out."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from tests.emulator import program, streams
from tests.emulator.device import Device, KernelError, Launch
from tests.emulator.sass import program as machine_program

MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)
MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024  # static and dynamic together


class RawModule:
    """A module's text. As in CuPy, nothing is compiled until a function is asked for."""

    def __init__(
        self,
        device: Device,
        *,
        code: str,
        options: tuple[str, ...] = (),
        name_expressions: Sequence[str],
    ) -> None:
        if not isinstance(options, tuple):
            raise TypeError(f"options must be a tuple, got {options!r}")
        self._device = device
        self.code = device.edit_source(code) if device.edit_source else code
        self.options = options
        self.name_expressions = tuple(name_expressions)

    def get_function(self, name: str) -> "RawKernel":
        if name not in self.name_expressions:
            raise KernelError(f"{name} is not among the name expressions {self.name_expressions}")
        self._device.compiles += 1
        return RawKernel(self._device, self.code, name, self.options)


class RawKernel:
    """A kernel that checks and records each launch, and runs it unless the run is dry."""

    def __init__(self, device: Device, code: str, name: str, options: tuple[str, ...]) -> None:
        self._device, self.code, self.name, self.options = device, code, name, options
        self._program: program.Program | machine_program.Program | None = None
        self.max_threads_per_block, self.shared_size_bytes = MAX_THREADS, 0
        if device.execute:
            if device.machine_code:
                self._program = machine_program.load(code, name, options)
            else:
                self._program = program.load(code, name, options, device.checked, device.contract)
            self.max_threads_per_block = self._program.compiled.launch_bound or MAX_THREADS
            self.shared_size_bytes = self._program.compiled.shared_bytes

    def __call__(
        self,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        args: Sequence[Any],
        *,
        shared_mem: int = 0,
    ) -> None:
        grid = self._dimensions("grid", grid, MAX_GRID)
        block = self._dimensions("block", block, MAX_BLOCK)
        launch = Launch(self.name, grid, block, operator.index(shared_mem), self.code, self.options)
        self._check_resources(launch)
        self._device.launches.append(launch)
        if self._program:
            self._check_devices(args)
            run, order, blocks = self._program.run, self._device.order, self._chosen_blocks(grid)
            queue = streams.get_current_stream().queue
            queue.launch(lambda *args: run(launch, args, order, blocks), args)

    def _check_devices(self, args: Sequence[Any]) -> None:
        current = streams.CURRENT.device
        for position, x in enumerate(args):
            if isinstance(x, cupy.ndarray) and x.size and x.data.device_id != current:
                raise KernelError(f"{self.name}: argument {position} is not on device {current}")

    def _dimensions(self, what: str, sizes: Any, limits: tuple[int, ...]) -> tuple[int, ...]:
        """Refuse a size of 0 too, which CuPy would silently turn into 1."""
        if type(sizes) is not tuple or not 1 <= len(sizes) <= 3:
            raise KernelError(f"{self.name}: {what} must be a tuple of 1 to 3 sizes, got {sizes!r}")
        padded = tuple(map(operator.index, (*sizes, 1, 1)[:3]))
        if not all(1 <= size <= limit for size, limit in zip(padded, limits, strict=True)):
            raise KernelError(f"{self.name}: {what} {padded} is outside (1, 1, 1) to {limits}")
        return padded

    def _check_resources(self, launch: Launch) -> None:
        if math.prod(launch.block) > self.max_threads_per_block:
            raise KernelError(
                f"{self.name}: block {launch.block} has over {self.max_threads_per_block} threads"
            )
        available = MAX_SHARED_BYTES - self.shared_size_bytes
        if not 0 <= launch.shared_bytes <= available:
            raise KernelError(
                f"{self.name}: dynamic shared memory must be 0 to {available} bytes, "
                f"got {launch.shared_bytes}"
            )

    def _chosen_blocks(self, grid: tuple[int, ...]) -> Any:
        if self._device.blocks is None:
            return None
        total = math.prod(grid)
        chosen = np.unique(np.fromiter(self._device.blocks(total), np.int64))
        return chosen[(chosen >= 0) & (chosen < total)]
