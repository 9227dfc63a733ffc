"""The one path from a request to its results, for every kind of array."""

from collections.abc import Sequence
from typing import Any

from cuops.arrays import Array, as_out, element_of, is_cupy, is_native, is_numpy, type_name
from cuops.backends import choice
from cuops.fill import fill, fill_batch, home_of
from cuops.interop import dlpack, library_of
from cuops.outputs import allocate, check_out_holds, check_out_memory, check_out_offered
from cuops.plans.base import Request, Shape
from cuops.plans.preprocess import Preprocess


def run(request: Request, *arrays: Array, out: Array | None = None) -> Any:
    """Apply `request` to arrays from `as_array`. Returns the result, or a tuple of several."""
    x = arrays[0]
    if out is not None:
        out = checked_out(out, arrays, *request.results(x.shape)[0])
    if not is_native(x) and (library := library_of(x)):
        outputs = library.run(request, arrays, out)
    else:
        outputs = _run_native(request, arrays, out)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _run_native(request: Request, arrays: Sequence[Array], out: Array | None) -> Sequence[Array]:
    home, outputs, elements = home_of(arrays[0]), [], []
    for x in arrays:  # before Python 3.12 a comprehension costs a call
        elements.append(element_of("the array", x))
    with home.on_device(home.device_of(x)):
        for shape, element in request.results(arrays[0].shape):
            outputs.append(allocate(home, shape, element) if out is None else out)
            elements.append(element)
        fill(request, arrays, outputs, elements, choice.forced_name())
        dlpack.give_back(arrays, outputs)
    return outputs


def run_preprocess(plan: Preprocess, images: Array | list[Array], out: Array | None) -> Array:
    """Apply `plan` to a 4-D array, or to a list of images on one device."""
    arrays = images if isinstance(images, list) else [images]
    if out is not None:
        out = checked_out(out, arrays, plan.shape, plan.result)
    if library := library_of(arrays[0]):
        return library.preprocess(plan, images, out)
    home = home_of(arrays[0])
    with home.on_device(home.device_of(arrays[0])):
        result = allocate(home, plan.shape, plan.result) if out is None else out
        fill_batch(plan, images, result, choice.forced_name())
        dlpack.give_back(arrays, [result])
    return result


def check_together(name: str, x: Array, other_name: str, other: Array) -> None:
    """Refuse two arrays that are not of one kind and on one device."""
    library = None if is_native(other) else library_of(other)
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


def checked_out(out: Array, arrays: Sequence[Array], shape: Shape, element: str) -> Array:
    out = as_out("out", out)
    check_out_offered("out", arrays[0])
    check_together("out", out, "the input", arrays[0])
    check_out_holds(out, shape, element)
    if is_native(out):
        check_out_memory(out, arrays)
    return out
