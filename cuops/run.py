"""The one path from a request to its results: pick the backend, allocate, run the program."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cuops.arrays import Array, dtype_of, element_of, is_cupy, is_numpy, type_name
from cuops.backends import choice
from cuops.backends.programs import CACHE, complex_parts
from cuops.backends.protocol import Backend
from cuops.plans.base import Request, Shape
from cuops.plans.elements import REAL_PART, STORAGE
from cuops.plans.preprocess import Preprocess

Results = tuple[tuple[Shape, str], ...]


def run(request: Request, *arrays: Array, out: Array | None = None) -> Any:
    """Apply `request` to arrays from `as_array`. Returns the result, or a tuple of several."""
    home = backend_of(arrays[0])
    results = request.results(arrays[0].shape)
    if out is not None:
        _check_out(home, out, arrays, *results[0])
    backend = choice.forced_backend() or home
    if backend is home:
        outputs = _run_on(home, request, arrays, results, out)
    else:
        outputs = _run_elsewhere(home, backend, request, arrays, results, out)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def run_preprocess(plan: Preprocess, images: Array | list[Array], out: Array | None) -> Array:
    """Apply `plan` to a 4-D array, or to a list of images on one device."""
    arrays = images if isinstance(images, list) else [images]
    home = backend_of(arrays[0])
    if out is not None:
        _check_out(home, out, arrays, plan.shape, plan.result)
    backend = choice.forced_backend() or home
    if backend is not home:
        arrays = [backend.from_numpy(home.to_numpy(x)) for x in arrays]
    direct = out is not None and backend is home and home.is_packed(out)
    with backend.on_device(backend.device_of(arrays[0])):
        result = out if direct else _allocate(backend, plan.shape, plan.result)
        if all(plan.shape):
            fill = _preprocess_complex if plan.result in REAL_PART else _preprocess_real
            fill(backend, plan, arrays, result)
    if direct or (out is None and backend is home):
        return result
    with home.on_device(home.device_of(images[0] if isinstance(images, list) else images)):
        if backend is not home:
            result = home.from_numpy(backend.to_numpy(result))
        if out is None:
            return result
        home.copy(result, out)
    return out


def _preprocess_real(backend: Backend, plan: Preprocess, arrays: list[Array], out: Array) -> None:
    backend.preprocess(plan, arrays[0] if arrays[0].ndim == 4 else arrays, out)


def _preprocess_complex(
    backend: Backend, plan: Preprocess, arrays: list[Array], out: Array
) -> None:
    """The real parts, then the imaginary ones, in which the mean and the padding have no share."""
    is_complex, zeros = plan.element in REAL_PART, np.zeros(plan.channels)
    real = replace(
        plan, element=REAL_PART.get(plan.element, plan.element), result=REAL_PART[plan.result]
    )
    half = _allocate(backend, plan.shape, real.result)
    for index, part in enumerate([real, replace(real, bias=zeros, pad_value=zeros)]):
        if is_complex:
            _preprocess_real(backend, part, [complex_parts(x)[..., index] for x in arrays], half)
        elif index == 0:
            _preprocess_real(backend, part, arrays, half)
        else:
            half = backend.from_numpy(np.zeros(plan.shape, real.result))
        backend.copy(half, complex_parts(out)[..., index])


def backend_of(x: Array) -> Backend:
    return choice.NUMPY if isinstance(x, np.ndarray) else choice.cuda()


def check_together(name: str, x: Array, other_name: str, other: Array) -> None:
    """Refuse two arrays that are not of one kind and on one device."""
    if not (is_numpy(x) if is_numpy(other) else is_cupy(x)):
        raise TypeError(
            f"{name} must be the same kind of array as {other_name}, {type_name(other)}, "
            f"got {type_name(x)}"
        )
    backend = backend_of(other)
    if backend.device_of(x) != backend.device_of(other):
        raise ValueError(
            f"{name} must be on the same device as {other_name}, {backend.device_of(other)}, "
            f"got {backend.device_of(x)}"
        )


def _run_on(
    backend: Backend, request: Request, arrays: Sequence[Array], results: Results, out: Array | None
) -> list[Array]:
    # Plain loops, since before Python 3.12 a comprehension costs a call.
    device = backend.device_of(arrays[0])
    with backend.on_device(device):
        direct = out is not None and backend.is_packed(out)
        outputs: list[Array] = []
        for shape, element in results:
            outputs.append(out if direct else _allocate(backend, shape, element))
        if outputs[0].size:
            buffers = [*map(backend.readable, arrays), *outputs]
            layouts: list[tuple[Shape, str, int]] = []
            for x in buffers:
                element = element_of("the array", x)
                if element == "bfloat16":
                    buffers[len(layouts)] = x.view(STORAGE[element])
                layouts.append((x.shape, element, backend.alignment(x)))
            CACHE.run((backend, device, request, tuple(layouts)), buffers)
        if out is None or direct:
            return outputs
        backend.copy(outputs[0], out)
    return [out]


def _run_elsewhere(
    home: Backend,
    backend: Backend,
    request: Request,
    arrays: Sequence[Array],
    results: Results,
    out: Array | None,
) -> list[Array]:
    moved = [backend.from_numpy(home.to_numpy(x)) for x in arrays]
    outputs = _run_on(backend, request, moved, results, None)
    with home.on_device(home.device_of(arrays[0])):
        outputs = [home.from_numpy(backend.to_numpy(output)) for output in outputs]
        if out is None:
            return outputs
        home.copy(outputs[0], out)
    return [out]


def _allocate(backend: Backend, shape: Shape, element: str) -> Array:
    dtype = dtype_of(element)
    # NumPy and CuPy need the strides of an empty array to fit too.
    if (math.prod(shape) or math.prod(filter(None, shape))) * dtype.itemsize > sys.maxsize:
        raise MemoryError(f"a result of shape {shape} and dtype {element} cannot be allocated")
    return backend.empty(shape, dtype)


def _check_out(
    backend: Backend, out: Array, arrays: Sequence[Array], shape: Shape, element: str
) -> None:
    check_together("out", out, "the input", arrays[0])
    if out.shape != shape:
        raise ValueError(f"out must have the result's shape, {shape}, got {out.shape}")
    if element_of("out", out) != element:
        raise TypeError(f"out must have the result's dtype, {element}, got {out.dtype}")
    if not getattr(out.flags, "writeable", True):
        raise ValueError("out must be writeable, got a read-only array")
    if not out.size:
        return
    if 0 in out.strides and any(n > 1 and not s for n, s in zip(shape, out.strides, strict=True)):
        raise ValueError(f"out must not be broadcast, got strides {out.strides}")
    low, high = _address_range(backend, out)
    for x in arrays:
        input_low, input_high = _address_range(backend, x)
        if x.size and input_low < high and low < input_high:
            raise ValueError("out must not overlap the input in memory; pass another array")


def _address_range(backend: Backend, x: Array) -> tuple[int, int]:
    low = high = backend.address(x)
    if x.flags.c_contiguous:
        return low, low + x.nbytes
    for size, stride in zip(x.shape, x.strides, strict=True):
        if stride < 0:
            low += (size - 1) * stride
        else:
            high += (size - 1) * stride
    return low, high + x.itemsize
