"""The derivative of any request, as a request.

Rounding, and scikit-image's clip to the input's range, count as the identity. So a derivative
depends on the values only through the indices of pooling.
"""

from dataclasses import dataclass, replace
from typing import Protocol, Self, cast

from cuops.plans.base import Plan, Request, Shape
from cuops.plans.elements import FLOATS, REAL_PART


class Differentiable(Request, Protocol):
    """Every request is."""

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        """The plan of `Derivative`. `shape` and `element` are always the original input's."""


@dataclass(frozen=True)
class Derivative:
    """The linear map from a tangent of `request`'s first input to one of its first result.

    `transposed` runs it backwards. It runs as ``run(derivative, tangent, *indices)``, where
    `indices` is the original call's second input, else its second result, else nothing.

    The weights are real, so nothing is conjugated. A real input gets the real part of a complex
    cotangent.
    """

    request: Request
    shape: Shape  # of the request's first input
    element: str
    transposed: bool = False

    def transpose(self) -> Self:
        return replace(self, transposed=not self.transposed)

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        if self.transposed:
            return ((self.shape, self.element),)
        return self.request.results(self.shape)[:1]

    def plan(self, shape: Shape, element: str) -> Plan:
        # Kernels trust the plan, and would read past the end of a smaller array.
        ((wanted_shape, wanted_element),) = self.transpose().results(shape)
        if shape != wanted_shape:
            raise ValueError(f"the tangent must have the shape {wanted_shape}, got {shape}")
        if element != wanted_element:
            raise TypeError(f"the tangent must have the dtype {wanted_element}, got {element}")
        return self.linear_plan()

    def linear_plan(self) -> Plan:
        check_differentiable(self.element, self.request.results(self.shape)[0][1])
        request = cast(Differentiable, self.request)
        return request.derivative_plan(self.shape, self.element, self.transposed)

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        return (self.transpose() if transposed else self).linear_plan()


def derivative_of(request: Request, shape: Shape, element: str) -> Derivative:
    """At a first input of `shape` and `element`. A derivative is linear, and so its own."""
    if isinstance(request, Derivative):
        return request
    return Derivative(request, tuple(shape), element)


def check_differentiable(element: str, result: str) -> None:
    if not all(name in FLOATS or name in REAL_PART for name in (element, result)):
        raise TypeError(
            f"a derivative needs a float or complex input and result, got {element} and {result}"
        )
