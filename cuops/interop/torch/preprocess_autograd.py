"""`preprocess` and its transpose as a function that autograd and torch.func can transform."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from cuops.interop.torch.autograd import is_differentiable, is_watched, mapped_first, never_compiled
from cuops.interop.torch.memory import DTYPES, Tensor
from cuops.interop.torch.tensors import compute_batch, compute_cotangent
from cuops.plans.base import Shape
from cuops.plans.preprocess import Preprocess


def apply(plan: Preprocess, images: Tensor | list[Tensor], forced: str) -> Tensor:
    tensors = images if isinstance(images, list) else [images]
    if not is_watched(tensors):
        return compute_batch(plan, images, forced)
    return _Apply.apply(_Map(plan, tuple([x.shape for x in tensors]), forced), *tensors)[0]


@dataclass(frozen=True)
class _Map:
    """From the images to the result, or with `transposed` from its gradient to theirs."""

    plan: Preprocess
    shapes: tuple[Shape, ...]  # of one 4-D batch, or of each image
    forced: str
    transposed: bool = False

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        if self.transposed:
            return compute_cotangent(self.plan, tensors[0], self.shapes, self.forced)
        images = tensors[0] if len(self.shapes[0]) == 4 else list(tensors)
        return [compute_batch(self.plan, images, self.forced)]

    def derivative(self, transposed: bool) -> Self:
        return replace(self, plan=self.plan.linear_part(), transposed=self.transposed != transposed)

    def results(self) -> tuple[tuple[Shape, ...], Any]:
        """Their shapes and their dtype."""
        if self.transposed:
            return self.shapes, DTYPES[self.plan.element]
        return (self.plan.shape,), DTYPES[self.plan.result]


class _Apply(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(function: _Map, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(function(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.function = inputs[0]

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_Apply.apply(ctx.function.derivative(transposed=True), *gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor) -> tuple[Tensor | None, ...]:
        if not is_differentiable(ctx.function.results()[1]):
            return (None,)
        return tuple(_Apply.apply(ctx.function.derivative(transposed=False), *tangents))

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], function: _Map, *tensors: Tensor
    ) -> tuple[tuple[Tensor, ...], int]:
        if not info.batch_size:
            shapes, dtype = function.results()
            return tuple([tensors[0].new_empty((0, *shape), dtype=dtype) for shape in shapes]), 0
        batches = mapped_first(tensors, in_dims[1:], info.batch_size)
        results = [_Apply.apply(function, *item) for item in zip(*batches, strict=True)]
        return tuple(map(torch.stack, zip(*results, strict=True))), 0
