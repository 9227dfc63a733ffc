"""The one path from a request to its results, for every kind of array.

`run` hands another library's arrays to its adapter, which allocates in its own way and calls
`fill` on views of them. For NumPy and CuPy arrays it does both itself.
"""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cuops.core.arrays import (
    Array,
    as_out,
    dtype_name_of,
    dtype_of,
    is_backend_array,
    is_cupy,
    is_jax,
    is_numpy,
    library_of,
    type_name,
)
from cuops.core.backends import HOST, Device, Layout, backend_for, forced_name, home_of, moved
from cuops.core.cache import CACHE
from cuops.core.dtypes import STORAGE
from cuops.core.errors import order_hint
from cuops.core.request import Request
from cuops.core.shapes import Shape

_LINE_BYTES = 64

#: Each is called with the inputs and the outputs of `run`, once their work is on its stream.
AFTER_RUN: list[Callable[[Sequence[Array], Sequence[Array]], None]] = []


def run(request: Request, *arrays: Array, out: Array | None = None) -> Any:
    """Apply `request` to arrays from `as_array`. Returns the result, or a tuple of several."""
    x = arrays[0]
    if out is not None:
        out = checked_out(out, arrays, *request.results(x.shape)[0])
    if not is_backend_array(x) and (library := library_of(x)):
        results = library.run(request, arrays, out)
        return results[0] if len(results) == 1 else tuple(results)
    home, outputs, dtype_names = home_of(x), [], []
    for array in arrays:  # before Python 3.12 a comprehension costs a call
        dtype_names.append(dtype_name_of("the array", array))
    with home.on_device(home.device_of(x)):
        for shape, dtype_name in request.results(x.shape):
            outputs.append(allocate(home, shape, dtype_name) if out is None else out)
            dtype_names.append(dtype_name)
        fill(request, arrays, outputs, dtype_names, forced_name())
        for hook in AFTER_RUN:
            hook(arrays, outputs)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def fill(
    request: Request,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    dtype_names: Sequence[str],
    forced: str,
) -> None:
    """Fill NumPy or CuPy arrays of any strides, whose device is the current one.

    `dtype_names` covers the inputs and then the outputs, so bfloat16 may come as uint16.
    `forced` is what `forced_name` gave when the op was called, perhaps on another thread.
    """
    if "bfloat16" in dtype_names:
        arrays = list(map(stored, [*inputs, *outputs], dtype_names))
        inputs, outputs = arrays[: len(inputs)], arrays[len(inputs) :]
    home = home_of(inputs[0])
    backend = backend_for(home, forced)
    device = backend.device
    if not outputs[0].size:
        return
    if device is not home or not all(map(home.is_packed, outputs)):
        results = [device.empty(y.shape, y.dtype.newbyteorder("=")) for y in outputs]
        fill(request, [moved(x, device) for x in inputs], results, dtype_names, forced)
        for result, output in zip(results, outputs, strict=True):
            home.copy(moved(result, home), output)
    elif request.is_ragged:
        ends = (
            Layout(inputs[0].shape, dtype_names[0], 1),
            Layout(outputs[-1].shape, dtype_names[-1], 1),
        )
        request.program(backend, ends).run(*inputs, *outputs)
    else:
        # Otherwise one program serves the copies of all views.
        strides = device.view_strides(inputs[0]) if request.reads_views else ()
        buffers = [*(inputs if request.reads_views else map(device.readable, inputs)), *outputs]
        layouts: list[tuple[Shape, str, int, Shape]] = []
        for x in buffers:
            layouts.append((x.shape, dtype_names[len(layouts)], device.alignment(x), strides))
            strides = ()
        CACHE.run((backend, device.device_of(x), request, tuple(layouts)), buffers)


def stored(x: Array, dtype_name: str) -> Array:
    """`x` with the dtype that holds its values inside a backend."""
    return (
        x.view(STORAGE[dtype_name].newbyteorder(x.dtype.byteorder))
        if dtype_name == "bfloat16"
        else x
    )


def allocate(device: Device, shape: Shape, dtype_name: str) -> Array:
    dtype = dtype_of(dtype_name)
    # NumPy and CuPy need the strides of an empty array to fit too.
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"a result of shape {shape} and dtype {dtype_name} cannot be allocated")
    return device.empty(shape, dtype)


def allocate_aligned(device: Device, shape: Shape, dtype_name: str) -> Array:
    """An array that starts on a cache line, as a GPU's all do. JAX would copy any other."""
    if device is not HOST:
        return allocate(device, shape, dtype_name)
    size = math.prod(shape)
    room = allocate(device, (size + _LINE_BYTES,), dtype_name)
    start = -room.ctypes.data % _LINE_BYTES // room.itemsize
    return room[start : start + size].reshape(shape)


def check_together(name: str, x: Array, other_name: str, other: Array) -> None:
    """Refuse two arrays that are not of one kind and on one device."""
    library = None if is_backend_array(other) else library_of(other)
    if library:
        same_kind = library_of(x) is library
    else:
        same_kind = is_numpy(x) if is_numpy(other) else is_cupy(x)
    if not same_kind:
        raise TypeError(
            f"{name} must be the same kind of array as {other_name}, {type_name(other)}, "
            f"got {type_name(x)}"
        )
    device_of = (library or home_of(other)).device_of
    if device_of(x) != device_of(other):
        raise ValueError(
            f"{name} must be on the same device as {other_name}, {device_of(other)}, "
            f"got {device_of(x)}"
        )


def checked_out(out: Array, arrays: Sequence[Array], shape: Shape, dtype_name: str) -> Array:
    out = as_out("out", out)
    check_out_offered("out", arrays[0])
    check_together("out", out, "the input", arrays[0])
    check_out_holds(out, shape, dtype_name)
    if is_backend_array(out):
        check_out_memory(out, arrays)
    return out


def check_out_offered(name: str, x: Array) -> None:
    """Refuse the argument `name`, an array to fill, if there is none such for the input `x`."""
    if is_jax(x):
        raise TypeError(
            f"{name} must not be an array to fill, since JAX arrays cannot be changed; use the "
            "returned array, and let jax.jit reuse memory with donate_argnums"
        )


def check_out_holds(out: Array, shape: Shape, dtype_name: str) -> None:
    """`out` may be any library's array."""
    if out.shape != shape:
        raise ValueError(
            f"out must have the result's shape, {shape}, got {tuple(out.shape)}"
            f"{order_hint(shape, out.shape)}"
        )
    if dtype_name_of("out", out) != dtype_name:
        raise TypeError(f"out must have the result's dtype, {dtype_name}, got {out.dtype}")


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
