"""Allocate results with torch and fill them. Nothing here knows of gradients."""

from collections.abc import Sequence
from contextlib import suppress

from cuops.fill import fill, fill_batch
from cuops.interop.preprocess_gradient import fill_cotangent
from cuops.interop.torch import channels_last
from cuops.interop.torch.memory import DTYPES, ELEMENT_OF, Tensor, on_stream_of, readable, view
from cuops.plans.base import Request, Shape
from cuops.plans.preprocess import Preprocess

__all__ = [
    "DTYPES",
    "allocate",
    "compute",
    "compute_batch",
    "compute_batch_into",
    "compute_cotangent",
    "compute_into",
]


def allocate(request: Request, x: Tensor) -> list[Tensor]:
    """The unfilled results for a first input `x`, which may be fake, in their final strides."""
    results = request.results(tuple(x.shape))
    if channels_last.keeps_channels_last(request, x):
        return [
            x.new_empty_strided(shape, channels_last.strides(shape), dtype=DTYPES[element])
            for shape, element in results
        ]
    return [x.new_empty(shape, dtype=DTYPES[element]) for shape, element in results]


def compute(request: Request, tensors: Sequence[Tensor], forced: str) -> list[Tensor]:
    results = allocate(request, tensors[0])
    compute_into(request, tensors, results, forced)
    return results


def compute_into(
    request: Request, tensors: Sequence[Tensor], results: Sequence[Tensor], forced: str
) -> None:
    x = tensors[0]
    elements = [ELEMENT_OF[tensor.dtype] for tensor in (*tensors, *results)]
    with on_stream_of(x):
        inputs, outputs = list(map(readable, tensors)), list(map(view, results))
        if channels_last.keeps_channels_last(request, x) and (
            moved := channels_last.request_in_memory(request, elements[0])
        ):
            with suppress(IndexError):  # raised again below, with the axes that the caller knows
                arrays = [list(map(channels_last.in_memory, side)) for side in (inputs, outputs)]
                return fill(moved, arrays[0], arrays[1], elements, forced)
        fill(request, inputs, outputs, elements, forced)


def compute_batch(plan: Preprocess, images: Tensor | list[Tensor], forced: str) -> Tensor:
    first = images[0] if isinstance(images, list) else images
    result = first.new_empty(plan.shape, dtype=DTYPES[plan.result])
    compute_batch_into(plan, images, result, forced)
    return result


def compute_batch_into(
    plan: Preprocess, images: Tensor | list[Tensor], result: Tensor, forced: str
) -> None:
    with on_stream_of(result):
        inputs = list(map(readable, images)) if isinstance(images, list) else readable(images)
        fill_batch(plan, inputs, view(result), forced)


def compute_cotangent(
    plan: Preprocess, cotangent: Tensor, shapes: Sequence[Shape], forced: str
) -> list[Tensor]:
    """The gradients of the images. `shapes` holds that of a 4-D batch, or one for each image."""
    gradients = [cotangent.new_empty(shape, dtype=DTYPES[plan.element]) for shape in shapes]
    with on_stream_of(cotangent):
        views = list(map(view, gradients))
        fill_cotangent(plan, readable(cotangent), views[0] if views[0].ndim == 4 else views, forced)
    return gradients
