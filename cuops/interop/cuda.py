"""Lend another library's GPU memory and stream to the CUDA backend. Importable without CuPy."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cuops.core import backends
from cuops.core.dtypes import STORAGE

#: Takes a number of bytes. Returns their address, and an object that frees them when it is dropped.
Allocator = Callable[[int], tuple[int, object]]


def require(what: str) -> None:
    """Refuse `what`, such as "a CUDA tensor", unless the CUDA backend can run."""
    if problem := backends.cuda_problem():
        raise backends.BackendUnavailable(
            f"{what} needs the CUDA backend, which is unavailable: {problem}"
        )


@contextmanager
def on_stream(device: int, stream: int, allocator: Allocator | None = None) -> Iterator[None]:
    """Make a device and a `cudaStream_t` of it current for CuPy. 0 is the legacy default stream.

    Temporaries come from `allocator`, if given. It must reuse memory in the order of that stream.
    """
    from cuops.kernels.cuda import device as arrays
    from cuops.kernels.cuda import driver

    def allocate(size: int) -> Any:
        assert allocator
        address, owner = allocator(size)
        return _pointer(address, size, device, owner)

    token = arrays.ALLOCATOR.set(allocate if allocator else None)
    try:
        with driver.on_device(device), driver.on_stream(stream):
            yield
    finally:
        arrays.ALLOCATOR.reset(token)


def wait_for_values(name: str) -> None:
    """Wait for the current stream, so that any other may read the argument `name`."""
    from cuops.kernels.cuda import driver

    driver.refuse_capture(f"the wait for the values of {name}; pass them from the host")
    driver.current_stream().synchronize()


def view(
    address: int,
    shape: Sequence[int],
    byte_strides: Sequence[int] | None,
    dtype_name: str,
    device: int,
    owner: object,
) -> Any:
    """A CuPy array on that memory, which keeps `owner` alive. bfloat16 comes as uint16.

    Without strides it is row-major.
    """
    import cupy

    dtype = STORAGE[dtype_name]
    size = math.prod(shape) * dtype.itemsize
    if size and byte_strides:  # up to the end of the last element
        steps = zip(shape, byte_strides, strict=True)
        size = dtype.itemsize + sum([(n - 1) * stride for n, stride in steps if stride > 0])
    pointer = _pointer(address, size, device, owner)
    return cupy.ndarray(tuple(shape), dtype, pointer, byte_strides and tuple(byte_strides))


def _pointer(address: int, size: int, device: int, owner: object) -> Any:
    import cupy

    return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(address, size, owner, device), 0)
