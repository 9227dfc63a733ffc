"""A call's arguments as what a torch op takes: JSON, tensors, and integers.

The JSON holds every constant, so two calls that differ never share a compiled graph. Integers
stay out of it, since they may be symbolic. `flattened` runs under Dynamo, and so is plain Python,
without the unions of types that torch 2.8 cannot trace.
"""

import enum
from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from cuops.core.arrays import parse_dtype
from cuops.core.tracing import AbstractArray
from cuops.core.transfer import to_numpy
from cuops.interop.torch.arguments import as_parameter, plain
from cuops.interop.torch.tensors import Tensor
from cuops.resample.spans import Spans, unchecked_spans

_OUTPUTS = ("out", "dst", "output")

#: Programs are cached by the identity of their Spans, and keep those alive.
_SPANS: WeakValueDictionary[object, Spans] = WeakValueDictionary()


class Leaves(NamedTuple):
    """What a tree from `flattened` refers to, in order, and why it cannot stand for the call."""

    arrays: list[Tensor]
    tables: list[Tensor]
    integers: list[int]
    obstacles: list[str]


def flattened(name: str, value: Any, role: str, leaves: Leaves) -> Any:
    """The tree of the argument `name`, whose `role` is array, table, parameter or constant."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, (torch.Tensor, np.ndarray, np.generic)):
        return _array(name, value, role, leaves)
    if isinstance(value, (int, torch.SymInt)):
        leaves.integers.append(value)
        return ("whole",)
    if isinstance(value, (float, torch.SymFloat)):
        return guard_scalar(value)
    if isinstance(value, (list, tuple, range)):
        items = [flattened(name, item, role, leaves) for item in value]
        return ("list" if isinstance(value, list) else "tuple", *items)
    if isinstance(value, Spans):
        leaves.tables.extend([torch.from_numpy(value._starts), torch.from_numpy(value._weights)])
        leaves.integers.append(value.input_size)
        return ("spans",)
    if isinstance(value, complex):
        return ("complex", value.real, value.imag)
    if isinstance(value, bytes):
        return ("bytes", value.decode("latin-1"))
    if isinstance(value, enum.Enum):
        return ("enum", value.name)
    if isinstance(value, (torch.dtype, np.dtype, type)):
        return _dtype_name(value)
    leaves.obstacles.append(f"{name} must be made of numbers and strings, got {type(value)}")
    return None


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _dtype_name(dtype: Any) -> str:
    """One that cuops lacks is refused later, by the argument's name."""
    try:
        return parse_dtype("dtype", dtype)
    except TypeError:
        return str(dtype)


def _array(name: str, x: Any, role: str, leaves: Leaves) -> Any:
    is_tensor = isinstance(x, torch.Tensor)
    if role == "array" and is_tensor:
        leaves.arrays.append(plain(x))
        leaves.integers.extend(x.shape)
        return ("array", _dtype_name(x.dtype), str(x.device), x.ndim)
    if role == "parameter" and is_tensor and x.requires_grad:
        if x.ndim:
            return flattened(name, x.unbind(), role, leaves)
        leaves.arrays.append(plain(x) if x.is_complex() else as_parameter(plain(x)))
        return ("parameter", _dtype_name(x.dtype))
    if role == "array":
        leaves.obstacles.append(f"{name} must be a tensor")
    elif name in _OUTPUTS:
        leaves.obstacles.append(f"{name} must be None, since the compiler plans the memory")
    elif role == "constant":
        leaves.obstacles.append(f"{name} must be made of Python numbers, not arrays or tensors")
    elif is_tensor and x.requires_grad:
        leaves.obstacles.append(f"{name} must not require a gradient; pass {name}.detach()")
    else:
        leaves.tables.append(plain(x) if is_tensor else torch.as_tensor(x))
    return ("table",)


class Restorer:
    """Makes the arguments again from their trees. Arrays become abstract, and `arrays` has them.

    If the call is `traced`, the tables have no values, and become abstract too.
    """

    def __init__(self, tables: list[Tensor], integers: list[int], traced: bool) -> None:
        self.arrays: list[AbstractArray] = []
        self._tables: Iterator[Tensor] = iter(tables)
        self._integers, self._traced = iter(integers), traced

    def __call__(self, tree: Any) -> Any:
        match tree:
            case ["whole"]:
                return next(self._integers)
            case ["tuple", *items]:
                return tuple(map(self, items))
            case ["list", *items]:
                return list(map(self, items))
            case ["array", dtype_name, device, rank]:
                shape = tuple([next(self._integers) for _ in range(rank)])
                self.arrays.append(
                    AbstractArray(shape, dtype_name, device, len(self.arrays), self._traced)
                )
                return self.arrays[-1]
            case ["parameter", dtype_name]:
                index = len(self.arrays)
                self.arrays.append(AbstractArray((), dtype_name, index=index, is_parameter=True))
                return self.arrays[-1]
            case ["table"]:
                x = next(self._tables)
                return AbstractArray(tuple(x.shape), _dtype_name(x.dtype)) if self._traced else x
            case ["spans"]:
                make = _TracedSpans if self._traced else _spans
                return make(next(self._tables), next(self._tables), next(self._integers))
            case ["complex", real, imaginary]:
                return complex(real, imaginary)
            case ["bytes", text]:
                return text.encode("latin-1")
            case ["enum", name]:
                return enum.Enum("Enum", [name])[name]  # type: ignore[index]
        return tree


class _TracedSpans(Spans):
    """Only the sizes."""

    def __init__(self, starts: Tensor, weights: Tensor, input_size: int) -> None:
        object.__setattr__(self, "_starts", starts)
        object.__setattr__(self, "_input_size", input_size)


def _spans(starts: Tensor, weights: Tensor, input_size: int) -> Spans:
    first, second = to_numpy(starts), to_numpy(weights)
    key = (first.tobytes(), second.tobytes(), input_size)
    spans = _SPANS.get(key)
    if spans is None:
        spans = _SPANS[key] = unchecked_spans(first.copy(), second.copy(), input_size)
    return spans
