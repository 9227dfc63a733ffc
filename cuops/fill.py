"""Fill NumPy or CuPy arrays with the results of a request, on their backend or on a forced one.

The caller has allocated the outputs, with any strides, and made the arrays' device the current one.
Elements are named apart from the arrays, so bfloat16 may come as uint16. `forced` is what
`choice.forced_name` gave when the op was called, which may be long ago and on another thread.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cuops.arrays import Array
from cuops.backends import choice
from cuops.backends.prepare import complex_parts
from cuops.backends.programs import CACHE
from cuops.backends.protocol import Backend, Device
from cuops.plans.base import Request, Shape
from cuops.plans.elements import REAL_PART, STORAGE
from cuops.plans.preprocess import Preprocess

#: Takes a backend, its inputs, and its packed outputs.
_Work = Callable[[Backend, Sequence[Array], Sequence[Array]], None]


def home_of(x: Array) -> Device:
    """The device whose own kind of array `x` is."""
    return choice.HOST if isinstance(x, np.ndarray) else choice.cuda().device


def fill(
    request: Request,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    elements: Sequence[str],
    forced: str,
) -> None:
    """`elements` has one for each input, and then one for each output."""
    if "bfloat16" in elements:
        arrays = list(map(stored, [*inputs, *outputs], elements))
        inputs, outputs = arrays[: len(inputs)], arrays[len(inputs) :]
    dispatch(partial(_run_program, request, elements), inputs, outputs, forced)


def fill_batch(plan: Preprocess, images: Array | list[Array], out: Array, forced: str) -> None:
    """`images` is a 4-D array, or a list of images."""
    inputs = images if isinstance(images, list) else [images]
    if plan.element == "bfloat16":
        inputs = [stored(x, plan.element) for x in inputs]
    work = _preprocess_real
    if plan.result in REAL_PART:
        work = _preprocess_complex if plan.element in REAL_PART else _preprocess_into_complex
    dispatch(partial(work, plan), inputs, [stored(out, plan.result)], forced)


def stored(x: Array, element: str) -> Array:
    """`x` with the dtype that holds its element inside a backend."""
    return x.view(STORAGE[element].newbyteorder(x.dtype.byteorder)) if element == "bfloat16" else x


def dispatch(work: _Work, inputs: Sequence[Array], outputs: Sequence[Array], forced: str) -> None:
    """Do `work` on the arrays' own backend, or on copies on the forced one."""
    home = home_of(inputs[0])
    backend = choice.backend_for(home, forced)
    if not outputs[0].size:
        return
    if backend.device is home and all(map(home.is_packed, outputs)):
        work(backend, inputs, outputs)
        return
    results = [backend.device.empty(y.shape, y.dtype.newbyteorder("=")) for y in outputs]
    work(backend, [moved(x, backend.device) for x in inputs], results)
    for result, output in zip(results, outputs, strict=True):
        home.copy(moved(result, home), output)


def moved(x: Array, device: Device) -> Array:
    """`x` as `device`'s kind of array, copied only if it is not one."""
    home = home_of(x)
    return x if home is device else device.from_numpy(home.to_numpy(x))


def _run_program(
    request: Request,
    elements: Sequence[str],
    backend: Backend,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
) -> None:
    device = backend.device
    buffers = [*map(device.readable, inputs), *outputs]
    layouts: list[tuple[Shape, str, int]] = []
    for x in buffers:  # before Python 3.12 a comprehension costs a call
        layouts.append((x.shape, elements[len(layouts)], device.alignment(x)))
    CACHE.run((backend, device.device_of(x), request, tuple(layouts)), buffers)


def _preprocess_real(
    plan: Preprocess, backend: Backend, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    images = inputs[0] if inputs[0].ndim == 4 else inputs
    remaining: Sequence[int] = range(len(plan.image_index))
    for kernels in backend.kernels:
        if remaining:
            remaining = kernels.preprocess(backend, plan, images, outputs[0], remaining)


def _preprocess_complex(
    plan: Preprocess, backend: Backend, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    """As real images with twice the channels, so that a clip sees both parts, as in `resize`."""

    def as_real(x: Array) -> Array:
        return complex_parts(x).reshape(*x.shape[:-1], real.channels)

    real = replace(
        plan,
        channels=2 * plan.channels,
        channels_first=False,
        element=REAL_PART[plan.element],
        result=REAL_PART[plan.result],
        gain=plan.gain.repeat(2),
        bias=plan.bias.astype(complex).view(float),
        pad_value=plan.pad_value.astype(complex).view(float),
    )
    out = outputs[0].transpose(0, 2, 3, 1) if plan.channels_first else outputs[0]
    result = backend.device.empty(out.shape, out.dtype) if plan.channels_first else out
    _preprocess_real(
        real, backend, [as_real(backend.device.readable(x)) for x in inputs], [as_real(result)]
    )
    if result is not out:
        backend.device.copy(result, out)


def _preprocess_into_complex(
    plan: Preprocess, backend: Backend, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    real, parts = replace(plan, result=REAL_PART[plan.result]), complex_parts(outputs[0])
    result = backend.device.empty(plan.shape, STORAGE[real.result])
    _preprocess_real(real, backend, inputs, [result])
    backend.device.copy(result, parts[..., 0])
    backend.device.copy(backend.device.from_numpy(np.zeros(plan.shape, real.result)), parts[..., 1])
