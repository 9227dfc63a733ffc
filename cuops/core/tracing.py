"""Arrays without values, on which a compiler calls a public function to find its request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cuops.core.dtypes import STORAGE
from cuops.core.request import Request
from cuops.core.shapes import Shape


class Signature(NamedTuple):
    """What a compiler needs to know of a public function."""

    name: str  # module:function
    positional: tuple[str, ...]
    arrays: int
    tables: tuple[str, ...]
    parameters: tuple[str, ...]
    pair: type | None
    obstacle: str  # why it cannot be one op of a graph, if it cannot


class Dispatched(NamedTuple):
    """What an op asked `run` for."""

    request: Request
    inputs: Sequence["AbstractArray"]
    results: Sequence[tuple[Shape, str]]  # shape and dtype name

    def abstract_results(self) -> list["AbstractArray"]:
        return [
            replace(self.inputs[0], shape=s, dtype=e, moved=False, maker=self)
            for s, e in self.results
        ]


@dataclass(frozen=True, repr=False)
class AbstractArray:
    shape: Shape
    dtype: str  # its name
    device: str = "cpu"
    index: int = 0  # which of the call's arrays this is a reshape of
    traced: bool = False  # the sizes may be symbolic, and the other arguments' values are unknown
    moved: bool = False  # its channels came before its rows, and now come last
    is_parameter: bool = False
    maker: Dispatched | None = None  # of a result

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __repr__(self) -> str:
        return f"an array of shape {self.shape} and dtype {self.dtype}"

    def reshape(self, *shape: int) -> Self:
        return replace(self, shape=shape)

    def permute(self, order: Shape) -> Self:
        """Only to move the channels of images to the end."""
        return replace(self, shape=tuple([self.shape[axis] for axis in order]), moved=True)

    def __getitem__(self, key: Any) -> Self:
        """Only to add axes with None, and to drop those of length 1 with 0."""
        keys, sizes = key if isinstance(key, tuple) else (key,), list(self.shape)
        unnamed = self.ndim - sum(item not in (None, ...) for item in keys)
        shape = []
        for item in keys:
            if item is None:
                shape.append(1)
            elif item is ...:
                shape += [sizes.pop(0) for _ in range(unnamed)]
            elif item == slice(None):
                shape.append(sizes.pop(0))
            elif (item, sizes.pop(0)) != (0, 1):
                raise IndexError(f"an abstract array of shape {self.shape} cannot be cut by {key}")
        return self.reshape(*shape, *sizes)


def is_traced(x: object) -> bool:
    return isinstance(x, AbstractArray) and x.traced


def checked(name: str, x: AbstractArray) -> AbstractArray:
    return x


def device_of(x: AbstractArray) -> str:
    return x.device


def is_varied(name: str, x: AbstractArray) -> bool:
    return x.is_parameter


def with_parameters(x: AbstractArray, parameters: Sequence[Any]) -> Sequence[AbstractArray]:
    return x, *parameters


def to_backend_array(name: str, x: AbstractArray) -> Any:
    """Ones, which every check passes. The real values are checked when the op runs."""
    return np.ones(tuple(map(int, x.shape)), STORAGE[x.dtype])


def run(request: Request, arrays: Sequence[AbstractArray], out: None) -> list[AbstractArray]:
    return Dispatched(request, arrays, request.results(arrays[0].shape)).abstract_results()
