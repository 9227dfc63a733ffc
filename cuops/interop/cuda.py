"""Lend another library's GPU memory and stream to the CUDA backend. Importable without CuPy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cuops.backends import choice
from cuops.plans.elements import STORAGE


def require(what: str) -> None:
    """Refuse `what`, such as "x, a CUDA tensor", unless the CUDA backend can run."""
    if problem := choice.cuda_problem():
        raise choice.BackendUnavailable(
            f"{what} needs the CUDA backend, which is unavailable: {problem}"
        )


@contextmanager
def on_stream(device: int, stream: int) -> Iterator[None]:
    """Make a device and a `cudaStream_t` of it current for CuPy. 0 is the legacy default stream."""
    from cuops.backends.cuda import driver

    with driver.on_device(device), driver.on_stream(stream):
        yield


def view(
    address: int,
    shape: Sequence[int],
    byte_strides: Sequence[int],
    element: str,
    device: int,
    owner: object,
) -> Any:
    """A CuPy array on that memory, which keeps `owner` alive. bfloat16 comes as uint16."""
    import cupy

    dtype = STORAGE[element]
    reach = sum((n - 1) * abs(stride) for n, stride in zip(shape, byte_strides, strict=True))
    memory = cupy.cuda.UnownedMemory(
        address, reach + dtype.itemsize if all(shape) else 0, owner, device
    )
    return cupy.ndarray(
        tuple(shape), dtype, cupy.cuda.MemoryPointer(memory, 0), tuple(byte_strides)
    )
