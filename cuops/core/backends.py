"""A backend is a device, which handles arrays, and the kernels that run on it.

Kernels lie above this package, so they are named here only as strings.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, Protocol

import numpy as np

from cuops.core import host
from cuops.core.shapes import Shape

#: A device's own kind of array, with a dtype from `STORAGE`.
Buffer = Any


class Layout(NamedTuple):
    """All that a program knows of an array in advance."""

    shape: Shape
    dtype_name: str
    alignment: int  # a power of two, up to 16, that divides the address
    strides: Shape = ()  # in bytes, of a view that the device's other programs could not read


class Program(NamedTuple):
    """A plan made ready for one backend and one set of layouts."""

    run: Callable[..., None]  # takes the inputs, then the outputs, and fills those
    table_bytes: int = 0  # what keeping it costs


class Device(Protocol):
    """Allocates, copies and knows streams. The modules `host` and `cuda.device` are two."""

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

    def view_strides(self, x: Buffer) -> Shape:
        """`Layout.strides`, which is empty if `x` is readable as it is."""

    def copy(self, source: Buffer, target: Buffer) -> None:
        """Copy between arrays of one shape and dtype, with any strides."""

    def from_numpy(self, x: np.ndarray[Any, Any]) -> Buffer: ...

    def to_numpy(self, x: Buffer) -> np.ndarray[Any, Any]: ...

    def is_capturing(self) -> bool:
        """Whether work goes into a graph, which may replay it at any time, and nothing may wait."""

    def retire_programs(self) -> None:
        """Wait until no program's tables are in use, so that they can be freed."""


#: Takes a plan and the layouts of its inputs and outputs, does once what depends on those alone,
#: and returns a program, or None to decline. A program's inputs have passed through `readable`. Its
#: outputs are packed and not empty, and it may be running on several threads at once. A kernel
#: that is also listed as its primitive's name with "_view" gets sources with `strides` too.
Kernel = Callable[..., Program | None]


@dataclass(frozen=True, eq=False)
class Backend:
    """A device, and for each primitive its kernels, the fastest first."""

    name: str
    device: Device
    kernels: tuple[Mapping[str, Kernel], ...]


HOST: Device = host

#: Each backend's packages in `cuops.kernels`. NumPy takes what the SIMD kernels decline.
_PACKAGES = {"cuda": ("cuda",), "simd": ("simd", "numpy"), "numpy": ("numpy",)}
_NAMES = ("auto", *_PACKAGES)
_forced: ContextVar[str | None] = ContextVar("cuops_backend", default=None)


class BackendUnavailable(RuntimeError):
    """A backend was asked for and cannot run. The message says why, and what to install.

    Example:
        >>> try:
        ...     with use_backend("cuda"):
        ...         name = "cuda"
        ... except BackendUnavailable:
        ...     name = "numpy"
        >>> name in available_backends()
        True
    """


@functools.cache
def simd_problem() -> str | None:
    """Why the SIMD backend cannot run, or None if it can."""
    try:
        import_module("cuops.kernels.simd.library").load()
    except OSError as error:
        return str(error)
    return None


@functools.cache
def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run, or None if it can."""
    try:
        driver = import_module("cuops.kernels.cuda.driver")
    except ImportError as error:
        cause = str(error).strip().splitlines()[0]
        return (
            f"CuPy cannot be imported ({cause}); for an NVIDIA GPU, install cuops with its extra "
            "cuda12 or cuda13: cuda13 if nvidia-smi shows CUDA 13 and the card is a T4, an RTX "
            "20xx or newer, and otherwise cuda12"
        )
    problem: str | None = driver.problem()
    return problem


@functools.cache
def named(name: str) -> Backend:
    """The backend of this name, whose kernels are imported on first use."""
    if problem := _problem(name):
        raise BackendUnavailable(f"the {name.upper()} backend is unavailable: {problem}")
    packages = [import_module(f"cuops.kernels.{package}") for package in _PACKAGES[name]]
    return Backend(name, packages[0].DEVICE, tuple([package.KERNELS for package in packages]))


def _problem(name: str) -> str | None:
    return cuda_problem() if name == "cuda" else simd_problem() if name == "simd" else None


def forget_cuda() -> None:
    cuda_problem.cache_clear()
    named.cache_clear()
    if launch := sys.modules.get("cuops.kernels.cuda.launch"):
        launch.kernel.cache_clear()
    if driver := sys.modules.get("cuops.kernels.cuda.driver"):
        driver.properties_of.cache_clear()
    if mma := sys.modules.get("cuops.kernels.cuda.fused.mma"):
        mma.passes_probe.cache_clear()


def available_backends() -> tuple[str, ...]:
    """Those of ``("cuda", "simd", "numpy")`` that work here, best first.

    Example:
        >>> "numpy" in available_backends()
        True
    """
    return tuple(name for name in _PACKAGES if not _problem(name))


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Force a backend inside a ``with`` block, for this thread or task alone.

    A forced backend copies the input there and the result back, so the caller still gets its own
    kind of array. The environment variable ``CUOPS_BACKEND`` sets the default.

    Args:
        name: ``"cuda"``, ``"simd"``, ``"numpy"``, or ``"auto"`` to follow each array. ``"simd"``
            runs a compiled kernel where one fits, and ``"numpy"`` runs no compiled code of ours.
            Both use the host's arrays, so moving between them copies nothing.

    Raises:
        BackendUnavailable: If that backend cannot run.

    Example:
        >>> import cuops
        >>> with cuops.use_backend("numpy"):
        ...     cuops.resize([0.0, 4.0], 4)
        array([0., 1., 3., 4.])
    """
    if _checked("name", name) != "auto":
        named(name)
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def forced_name() -> str:
    """The backend that an op called now must use, or "auto"."""
    return _forced.get() or _checked("CUOPS_BACKEND", os.environ.get("CUOPS_BACKEND") or "auto")


def home_of(x: Buffer) -> Device:
    """The device whose own kind of array `x` is."""
    return HOST if isinstance(x, np.ndarray) else named("cuda").device


def backend_for(home: Device, forced: str) -> Backend:
    """The backend that runs an op on arrays of the device `home`."""
    if forced != "auto":
        return named(forced)
    return named("cuda" if home is not HOST else "numpy" if simd_problem() else "simd")


def moved(x: Buffer, device: Device) -> Buffer:
    """`x` as `device`'s kind of array, copied only if it is not one."""
    home = home_of(x)
    return x if home is device else device.from_numpy(home.to_numpy(x))


def _checked(argument: str, name: str) -> str:
    if name not in _NAMES:
        raise ValueError(f"{argument} must be 'auto', 'simd', 'numpy' or 'cuda', got {name!r}")
    return name
