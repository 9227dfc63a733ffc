"""Which backends work here, and which one the caller has forced."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cuops.backends import host
from cuops.backends import numpy as numpy_kernels
from cuops.backends.protocol import Backend, Device

HOST: Device = host
NUMPY = Backend("numpy", HOST, (numpy_kernels,))

_NAMES = ("auto", "numpy", "cuda")
_forced: ContextVar[str | None] = ContextVar("cuops_backend", default=None)


class BackendUnavailable(RuntimeError):
    """The CUDA backend was asked for and cannot run. The message says why, and what to install.

    Example:
        >>> try:
        ...     with use_backend("cuda"):
        ...         name = "cuda"
        ... except BackendUnavailable:
        ...     name = "numpy"
        >>> name == available_backends()[0]
        True
    """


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
    if kernels := sys.modules.get("cuops.backends.cuda.kernels"):
        kernels.kernel.cache_clear()


def available_backends() -> tuple[str, ...]:
    """The backends that work here, best first: ``("cuda", "numpy")`` or ``("numpy",)``.

    Example:
        >>> "numpy" in available_backends()
        True
    """
    return ("numpy",) if cuda_problem() else ("cuda", "numpy")


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Force a backend inside a ``with`` block, for this thread or task alone.

    A forced backend copies the input there and the result back, so the caller still gets its own
    kind of array. The environment variable ``CUOPS_BACKEND`` sets the default.

    Args:
        name: ``"numpy"``, ``"cuda"``, or ``"auto"`` to follow each array.

    Raises:
        BackendUnavailable: If `name` is ``"cuda"`` and it cannot run.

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
    return NUMPY if name == "numpy" else cuda()


def backend_for(home: Device, forced: str) -> Backend:
    """The backend that runs an op on arrays of the device `home`."""
    return named(forced) or (NUMPY if home is HOST else cuda())


def _checked(argument: str, name: str) -> str:
    if name not in _NAMES:
        raise ValueError(f"{argument} must be 'auto', 'numpy' or 'cuda', got {name!r}")
    return name
