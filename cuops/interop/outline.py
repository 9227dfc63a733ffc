"""Arrays without values. An op that is given them checks its arguments and says what it would run.

This module is a `Library`. It holds every op to what all libraries' arrays can do: show a shape
and a dtype, and be reshaped before and after one call of `run`.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cuops.plans.base import Request, Shape
from cuops.plans.elements import STORAGE
from cuops.plans.preprocess import Preprocess


class Step(NamedTuple):
    """What an op asked `run` or `run_preprocess` for."""

    work: Any  # a Request or a Preprocess; None for a traced `preprocess`, which has no plan yet
    inputs: Sequence["Outline"]
    results: Sequence[tuple[Shape, str]]  # shape and element

    def outlines(self) -> list["Outline"]:
        return [
            replace(self.inputs[0], shape=s, dtype=e, moved=False, step=self)
            for s, e in self.results
        ]


@dataclass(frozen=True, repr=False)
class Outline:
    shape: Shape
    dtype: str  # element
    device: str = "cpu"
    index: int = 0  # which of the call's arrays this is a reshape of
    traced: bool = False  # the sizes may be symbolic, and the other arguments' values are unknown
    moved: bool = False  # its channels came before its rows, and now come last
    step: Step | None = None  # for a result, what made it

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
                raise IndexError(f"an outline of shape {self.shape} cannot be cut by {key}")
        return self.reshape(*shape, *sizes)


def is_traced(x: object) -> bool:
    return isinstance(x, Outline) and x.traced


def is_symbolic(value: object) -> bool:
    """Whether `value` is a whole number that `torch.compile` leaves open.

    Arithmetic and comparisons keep it so. ``int``, ``float``, ``operator.index`` and NumPy fix it,
    which compiles again for each value, and ``max`` of two compiles again for each order.
    """
    return isinstance(value, getattr(sys.modules.get("torch"), "SymInt", ()))


def checked(name: str, x: Outline) -> Outline:
    return x


def device_of(x: Outline) -> str:
    return x.device


def native(name: str, x: Outline) -> Any:
    """Ones, which every check passes. The real values are checked when the op runs."""
    return np.ones(tuple(map(int, x.shape)), STORAGE[x.dtype])


def run(request: Request, arrays: Sequence[Outline], out: None) -> list[Outline]:
    return Step(request, arrays, request.results(arrays[0].shape)).outlines()


def preprocess(plan: Preprocess, images: Outline | list[Outline], out: None) -> Outline:
    inputs = images if isinstance(images, list) else [images]
    return Step(plan, inputs, [(plan.shape, plan.result)]).outlines()[0]
