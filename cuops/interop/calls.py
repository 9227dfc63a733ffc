"""What torch and JAX differentiate and map: a request or a `preprocess` plan, and its backend.

Arrays here are anything with a shape and a dtype, except in `fill`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np

from cuops.arrays import Array, element_of
from cuops.fill import fill, fill_batch, home_of
from cuops.interop.preprocess_gradient import fill_cotangent, fill_tangent
from cuops.plans.base import Request, Shape
from cuops.plans.batching import Batched
from cuops.plans.derivatives import Derivative, derivative_of
from cuops.plans.preprocess import Preprocess

Results: TypeAlias = Sequence[tuple[Shape, str]]  # shape and element


@dataclass(frozen=True)
class RequestCall:
    request: Request
    forced: str

    def results(self, inputs: Sequence[Any]) -> Results:
        return self.request.results(tuple(inputs[0].shape))

    def fill(self, inputs: Sequence[Array], outputs: Sequence[Array], elements: list[str]) -> None:
        fill(self.request, inputs, outputs, elements, self.forced)

    def split(self, arrays: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        """Inputs or results, as those that hold values and those that hold indices."""
        return arrays[:1], arrays[1:]

    def derivative(self, x: Any) -> Self:
        """The linear call on tangents, at the first input `x`."""
        return replace(self, request=derivative_of(self.request, x.shape, element_of("x", x)))

    def transpose(self) -> Self:
        """Only of a derivative."""
        return replace(self, request=cast(Derivative, self.request).transpose())

    def batched(self, size: int) -> Self:
        return replace(self, request=Batched(self.request, 1))


@dataclass(frozen=True)
class PreprocessCall:
    """Under `vmap`, the items' images and outputs follow one another in one longer plan."""

    plan: Preprocess = field(repr=False)
    forced: str
    image_shapes: tuple[Shape, ...]  # of one 4-D array, or of each image in a list
    mode: Literal["value", "tangent", "cotangent"] = "value"
    leading: Shape = ()  # the axes that `vmap` has added

    def results(self, inputs: Sequence[Any]) -> Results:
        if self.mode == "cotangent":
            return [((*self.leading, *shape), self.plan.element) for shape in self.image_shapes]
        return [((*self.leading, *self.plan.shape), self.plan.result)]

    def fill(self, inputs: Sequence[Array], outputs: Sequence[Array], elements: list[str]) -> None:
        if 0 in self.leading:
            return
        if self.leading:  # or reshaping would run a kernel of CuPy's own
            inputs = list(map(home_of(inputs[0]).readable, inputs))
        images, (batch,) = (outputs, inputs) if self.mode == "cotangent" else (inputs, outputs)
        plan = _repeated(self.plan, math.prod(self.leading)) if self.leading else self.plan
        batch = batch.reshape(plan.shape)
        if self.mode == "cotangent":
            fill_cotangent(plan, batch, self._in_turn(images), self.forced)
        else:
            forward = fill_batch if self.mode == "value" else fill_tangent
            forward(plan, self._in_turn(images), batch, self.forced)

    def _in_turn(self, images: Sequence[Array]) -> Array | list[Array]:
        """Without the leading axes. Outputs that have any are packed, so these are views."""
        if len(self.image_shapes[0]) == 4:
            (stack,) = images
            return stack.reshape(math.prod(stack.shape[:-3]), *stack.shape[-3:])
        return [x[item] for item in np.ndindex(self.leading) for x in images]

    def split(self, arrays: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        return arrays, ()

    def derivative(self, x: Any) -> Self:
        return replace(self, mode="tangent") if self.mode == "value" else self

    def transpose(self) -> Self:
        return replace(self, mode="tangent" if self.mode == "cotangent" else "cotangent")

    def batched(self, size: int) -> Self:
        return replace(self, leading=(size, *self.leading))


Call: TypeAlias = RequestCall | PreprocessCall


def _repeated(plan: Preprocess, count: int) -> Preprocess:
    """The same outputs from each of `count` sets of images."""
    firsts = len(plan.image_sizes) * np.arange(count)
    return replace(
        plan,
        image_sizes=np.tile(plan.image_sizes, (count, 1)),
        image_index=np.add.outer(firsts, plan.image_index).ravel(),
        boxes=np.tile(plan.boxes, (count, 1)),
        resized=np.tile(plan.resized, (count, 1)),
        corner=np.tile(plan.corner, (count, 1)),
        flip=np.tile(plan.flip, count),
    )
