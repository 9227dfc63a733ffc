"""The arrays that results go into: new ones, or the caller's `out`."""

import math
import sys
from collections.abc import Sequence

from cuops.advice import order_hint
from cuops.arrays import Array, dtype_of, element_of
from cuops.backends.protocol import Device
from cuops.fill import home_of
from cuops.interop import is_jax
from cuops.plans.base import Shape


def allocate(device: Device, shape: Shape, element: str) -> Array:
    dtype = dtype_of(element)
    # NumPy and CuPy need the strides of an empty array to fit too.
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"a result of shape {shape} and dtype {element} cannot be allocated")
    return device.empty(shape, dtype)


def check_out_offered(name: str, x: Array) -> None:
    """Refuse the argument `name`, an array to fill, if there is none such for the input `x`."""
    if is_jax(x):
        raise TypeError(
            f"{name} must not be an array to fill, since JAX arrays cannot be changed; use the "
            "returned array, and let jax.jit reuse memory with donate_argnums"
        )


def check_out_holds(out: Array, shape: Shape, element: str) -> None:
    """`out` may be any library's array."""
    if out.shape != shape:
        raise ValueError(
            f"out must have the result's shape, {shape}, got {tuple(out.shape)}"
            f"{order_hint(shape, out.shape)}"
        )
    if element_of("out", out) != element:
        raise TypeError(f"out must have the result's dtype, {element}, got {out.dtype}")


def check_out_memory(out: Array, inputs: Sequence[Array]) -> None:
    """All are NumPy arrays, or all CuPy arrays."""
    if not getattr(out.flags, "writeable", True):
        raise ValueError("out must be writeable, got a read-only array")
    if not out.size:
        return
    strides = out.strides
    if 0 in strides and any(n > 1 and not s for n, s in zip(out.shape, strides, strict=True)):
        raise ValueError(f"out must not be broadcast, got strides {strides}")
    if overlaps(out, inputs):
        raise ValueError("out must not overlap the input in memory; pass another array")


def overlaps(out: Array, inputs: Sequence[Array]) -> bool:
    """Whether the range of `out`'s addresses meets that of an input."""
    device = home_of(out)
    low, high = _address_range(device, out)
    for x in inputs:
        input_low, input_high = _address_range(device, x)
        if x.size and input_low < high and low < input_high:
            return True
    return False


def _address_range(device: Device, x: Array) -> tuple[int, int]:
    low = high = device.address(x)
    if x.flags.c_contiguous:
        return low, low + x.nbytes
    for size, stride in zip(x.shape, x.strides, strict=True):
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return low, high + x.itemsize
