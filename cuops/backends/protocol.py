"""A backend is a device, which handles arrays, and the kernels that run on it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from cuops.plans.base import Plan, Shape

#: A device's own kind of array, with its element's storage dtype.
Buffer = Any


class Layout(NamedTuple):
    """All that a program knows of an array in advance."""

    shape: Shape
    element: str
    alignment: int  # a power of two, up to 16, that divides the address


class Program(NamedTuple):
    """A plan made ready for one backend and one set of layouts."""

    run: Callable[..., None]  # takes the inputs, then the outputs, and fills those
    table_bytes: int = 0  # what keeping it costs


class Device(Protocol):
    """Allocates, copies and knows streams. The modules `host` and `cuda.arrays` fill this."""

    def device_of(self, x: Buffer) -> int:
        """The number of the device that holds `x`."""

    def on_device(self, device: int) -> AbstractContextManager[Any]:
        """Make `device` the one that allocates and runs."""

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Buffer: ...

    def address(self, x: Buffer) -> int: ...

    def alignment(self, x: Buffer) -> int:
        """`Layout.alignment`, or 1 if no program on this device depends on it."""

    def is_packed(self, x: Buffer) -> bool:
        """Whether `x` is row-major without gaps, aligned and in native byte order."""

    def readable(self, x: Buffer) -> Buffer:
        """`x` or a copy that programs can read: packed on CUDA, with any strides on a host."""

    def copy(self, source: Buffer, target: Buffer) -> None:
        """Copy between arrays of one shape and element, with any strides."""

    def from_numpy(self, x: np.ndarray[Any, Any]) -> Buffer: ...

    def to_numpy(self, x: Buffer) -> np.ndarray[Any, Any]: ...

    def is_capturing(self) -> bool:
        """Whether work goes into a graph, which may replay it at any time, and nothing may wait."""

    def retire_programs(self) -> None:
        """Wait until no program's tables are in use, so that they can be freed."""


@dataclass(frozen=True, eq=False)
class Backend:
    """A device and its modules of kernels, the fastest first.

    A kernel is the function that a plan's `primitive` names. It takes the plan and the layouts of
    the inputs and outputs, does once whatever depends on those alone, and returns a program, or
    None to decline. A program's inputs have passed through `readable`. Its outputs are packed and
    not empty, and it may be running on several threads at once.

    A module's ``preprocess(backend, plan, images, out, outputs)`` fills some of the numbered
    `outputs` from real images with any strides, and returns those that it declines.
    """

    name: str
    device: Device
    kernels: tuple[ModuleType, ...]

    def program(self, plan: Plan, *layouts: Layout) -> Program:
        """From the first kernel that takes the plan. Those of the last module take every one."""
        program = self.offer(plan, *layouts)
        assert program is not None, f"the {self.name} backend has no kernel for {plan.primitive}"
        return program

    def offer(self, plan: Plan, *layouts: Layout) -> Program | None:
        for module in self.kernels:
            kernel = getattr(module, plan.primitive, None)
            program: Program | None = kernel and kernel(plan, *layouts)
            if program is not None:
                return program
        return None
