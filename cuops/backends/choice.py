"""Which backends work here, and which one the caller has forced."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cuops.backends import host, simd
from cuops.backends import numpy as numpy_kernels
from cuops.backends.protocol import Backend, Device
from cuops.backends.simd import library

HOST: Device = host
NUMPY = Backend("numpy", HOST, (numpy_kernels,))
_SIMD = Backend("simd", HOST, (simd, numpy_kernels))

_NAMES = ("auto", "simd", "numpy", "cuda")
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
        library.load()
    except OSError as error:
        return str(error)
    return None


@functools.cache
def cuda_problem() -> str | None:
    """Why the CUDA backend cannot run, or None if it can."""
    try:
        from cuops.backends.cuda import driver
    except ImportError as error:
        cause = str(error).strip().splitlines()[0]
        return (
            f"CuPy cannot be imported ({cause}); for an NVIDIA GPU, install cuops with its extra "
            "cuda12 or cuda13, whichever matches the CUDA version that nvidia-smi shows"
        )
    return driver.problem()


@functools.cache
def cuda() -> Backend:
    """The CUDA backend, which is imported on first use."""
    if problem := cuda_problem():
        raise BackendUnavailable(f"the CUDA backend is unavailable: {problem}")
    from cuops.backends import cuda as kernels
    from cuops.backends.cuda import arrays

    return Backend("cuda", arrays, (kernels,))


def forget_cuda() -> None:
    cuda_problem.cache_clear()
    cuda.cache_clear()
    if kernel := getattr(sys.modules.get("cuops.backends.cuda.kernels"), "kernel", None):
        kernel.cache_clear()


def available_backends() -> tuple[str, ...]:
    """Those of ``("cuda", "simd", "numpy")`` that work here, best first.

    Example:
        >>> "numpy" in available_backends()
        True
    """
    problems = {"cuda": cuda_problem(), "simd": simd_problem(), "numpy": None}
    return tuple(name for name, problem in problems.items() if not problem)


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
    named(_checked("name", name))
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def forced_name() -> str:
    """The backend that an op called now must use, or "auto"."""
    return _forced.get() or _checked("CUOPS_BACKEND", os.environ.get("CUOPS_BACKEND") or "auto")


def named(name: str) -> Backend | None:
    """None stands for "auto", which follows the array."""
    if name == "auto":
        return None
    if name == "simd" and (problem := simd_problem()):
        raise BackendUnavailable(f"the SIMD backend is unavailable: {problem}")
    return cuda() if name == "cuda" else _SIMD if name == "simd" else NUMPY


def backend_for(home: Device, forced: str) -> Backend:
    """The backend that runs an op on arrays of the device `home`."""
    if forced == "auto" and home is HOST:
        return NUMPY if simd_problem() else _SIMD
    return named(forced) or cuda()


def _checked(argument: str, name: str) -> str:
    if name not in _NAMES:
        raise ValueError(f"{argument} must be 'auto', 'simd', 'numpy' or 'cuda', got {name!r}")
    return name
