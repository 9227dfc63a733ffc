"""Allocate results with torch and fill them. Nothing here knows of gradients."""

from collections.abc import Sequence
from contextlib import suppress

from cuops.interop.calls import Call
from cuops.interop.torch import channels_last
from cuops.interop.torch.memory import DTYPES, ELEMENT_OF, Tensor, on_stream_of, readable, view


def allocate(call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The unfilled results, in their final strides. The tensors may be fake."""
    x, results = tensors[0], call.results(tensors)
    if channels_last.keeps_channels_last(call, x):
        return [
            x.new_empty_strided(shape, channels_last.strides(shape), dtype=DTYPES[element])
            for shape, element in results
        ]
    return [x.new_empty(shape, dtype=DTYPES[element]) for shape, element in results]


def compute(call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
    results = allocate(call, tensors)
    compute_into(call, tensors, results)
    return results


def compute_into(call: Call, tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    x = tensors[0]
    elements = [ELEMENT_OF[tensor.dtype] for tensor in (*tensors, *results)]
    with on_stream_of(x):
        inputs, outputs = list(map(readable, tensors)), list(map(view, results))
        if moved := channels_last.call_in_memory(call, x):
            with suppress(IndexError):  # raised again below, with the axes that the caller knows
                arrays = [list(map(channels_last.in_memory, side)) for side in (inputs, outputs)]
                return moved.fill(arrays[0], arrays[1], elements)
        call.fill(inputs, outputs, elements)
