"""What torch and JAX differentiate and map: a request, and the backend that was forced for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from cuops.core.arrays import Array, dtype_name_of
from cuops.core.dispatch import fill
from cuops.core.request import Batched, Derivative, Request, Results


@dataclass(frozen=True)
class Call:
    """Arrays here are anything with a shape and a dtype, except in `fill`."""

    request: Request
    forced: str

    def results(self, inputs: Sequence[Any]) -> Results:
        return self.request.results(tuple(inputs[0].shape))

    def fill(
        self, inputs: Sequence[Array], outputs: Sequence[Array], dtype_names: list[str]
    ) -> None:
        fill(self.request, inputs, outputs, dtype_names, self.forced)

    def split(self, arrays: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        return self.request.split(arrays)

    def derivative(self, values: Sequence[Any]) -> Self:
        """The linear call on tangents, at these arrays of values."""
        shapes, dtype_name = [x.shape for x in values], dtype_name_of("x", values[0])
        return replace(self, request=self.request.derivative(shapes, dtype_name))

    def parameters(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Those of the inputs, or of their tangents, that have a `slope`."""
        return inputs[1:] if self.request.has_parameters else ()

    def slope(self, index: int) -> Self:
        return replace(self, request=self.request.slope(index))

    def transpose(self) -> Self:
        """Only a derivative has one."""
        return replace(self, request=cast(Derivative, self.request).transpose())

    def batched(self) -> Self:
        return replace(self, request=Batched(self.request, 1))
