"""A tensor's memory as a NumPy or CuPy array, and the stream on which to use it."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

from cuops.arrays import Array
from cuops.interop import cuda
from cuops.plans.elements import ELEMENTS, STORAGE

Tensor: TypeAlias = Any

DTYPES = {element: getattr(torch, element) for element in ELEMENTS}
ELEMENT_OF = {dtype: element for element, dtype in DTYPES.items()}

_TYPE_STRINGS = {dtype: STORAGE[element].str for element, dtype in DTYPES.items()}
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
        return cuda.view(address, shape, strides, ELEMENT_OF[dtype], x.get_device(), x)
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
