"""Allocate results with torch, and lend tensors' memory and stream to the kernels."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

from cuops.core.arrays import Array
from cuops.core.dtypes import DTYPE_NAMES, STORAGE
from cuops.core.shapes import Shape, packed_strides
from cuops.interop import cuda
from cuops.interop.calls import Call

Tensor: TypeAlias = Any

DTYPES = {dtype_name: getattr(torch, dtype_name) for dtype_name in DTYPE_NAMES}
NAME_OF = {dtype: dtype_name for dtype_name, dtype in DTYPES.items()}

_TYPE_STRINGS = {dtype: STORAGE[dtype_name].str for dtype_name, dtype in DTYPES.items()}
_NO_STREAM = nullcontext()


def on_stream_of(x: Tensor) -> AbstractContextManager[None]:
    """Make the device of `x`, and torch's current stream there, current for the CUDA backend."""
    if not x.is_cuda:
        return _NO_STREAM
    cuda.require("a CUDA tensor")
    stream = torch.cuda.current_stream(x.device).cuda_stream
    return cuda.on_stream(x.get_device(), stream, partial(_temporary, x))


def _temporary(x: Tensor, size: int) -> tuple[int, Tensor]:
    """Under torch's graph capture CuPy's pool may not grow, and torch keeps this for the graph."""
    memory = x.new_empty(size, dtype=torch.uint8)
    return memory.data_ptr(), memory


def is_lazy(x: Tensor) -> bool:
    """Whether the values differ from those in memory, or are zeros that autograd never stored."""
    return x.is_conj() or x.is_neg() or x._is_zerotensor()  # type: ignore[no-any-return]


def readable(x: Tensor) -> Array:
    """The values of `x`, copied only if it is lazy."""
    return view(x.clone() if is_lazy(x) else x)


def view(x: Tensor) -> Array:
    """The memory of `x`, for the length of one call. bfloat16 comes as uint16.

    `Tensor.numpy` would forbid resizing the storage for ever, which sharded training does.
    """
    if torch._C._functorch.is_legacy_batchedtensor(x):
        raise TypeError(
            "gradients must not be batched by is_grads_batched=True or vectorize=True; "
            "use torch.func.jacrev, or torch.func.vmap"
        )
    address, shape, dtype, item = x.data_ptr(), x.shape, x.dtype, x.itemsize
    if address <= item * x.storage_offset() and x.numel():
        raise ValueError(
            f"a tensor must have memory, got one of shape {tuple(shape)} whose storage was freed"
        )
    strides = tuple([item * stride for stride in x.stride()])
    if x.is_cuda:
        return cuda.view(address, shape, strides, NAME_OF[dtype], x.get_device(), x)
    if not address:
        return np.empty(shape, _TYPE_STRINGS[dtype])
    interface = {
        "version": 3,
        "data": (address, False),
        "shape": shape,
        "strides": strides,
        "typestr": _TYPE_STRINGS[dtype],
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=x))


def allocate(call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
    """The unfilled results, in their final strides. The tensors may be fake."""
    x, results = tensors[0], call.results(tensors)
    if keeps_channels_last(call, x):
        return [
            x.new_empty_strided(shape, _channels_last_strides(shape), dtype=DTYPES[dtype_name])
            for shape, dtype_name in results
        ]
    return [x.new_empty(shape, dtype=DTYPES[dtype_name]) for shape, dtype_name in results]


def compute(call: Call, tensors: Sequence[Tensor]) -> list[Tensor]:
    results = allocate(call, tensors)
    compute_into(call, tensors, results)
    return results


def compute_into(call: Call, tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    x = tensors[0]
    dtype_names = [NAME_OF[tensor.dtype] for tensor in (*tensors, *results)]
    with on_stream_of(x):
        inputs, outputs = list(map(readable, tensors)), list(map(view, results))
        if moved := call_in_memory(call, x):
            with suppress(IndexError):  # raised again below, with the axes that the caller knows
                arrays = [list(map(in_memory, side)) for side in (inputs, outputs)]
                return moved.fill(arrays[0], arrays[1], dtype_names)
        call.fill(inputs, outputs, dtype_names)


def keeps_channels_last(call: Call, x: Tensor) -> bool:
    """Whether `x` is channels-last and the results should be too, as torch's own would be."""
    if x.ndim not in (4, 5) or not x.stride(1) == 1 < x.stride(-1) or x.shape[1] == 1:
        return False
    return call.request.keeps_channels(x.ndim)


def _channels_last_strides(shape: Shape) -> Shape:
    batch, *spatial, channel = packed_strides(_shape_in_memory(shape))
    return (batch, channel, *spatial)


def call_in_memory(call: Call, x: Tensor) -> Call | None:
    """The call for arrays from `in_memory`, unless the order of the axes must stay."""
    request = keeps_channels_last(call, x) and call.request.channels_last(NAME_OF[x.dtype])
    return Call(request, call.forced) if request else None


def in_memory(x: Array) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1) if x.ndim else x  # a parameter has no axes


def _shape_in_memory(shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1])
