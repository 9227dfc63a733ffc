"""Run the plans of the derivatives of pooling and unpooling, on their own."""

from dataclasses import dataclass

from cuops.core.dispatch import run
from cuops.core.request import Request


@dataclass(frozen=True)
class _Planned(Request):
    made: object
    outputs: tuple

    def results(self, shape):
        return self.outputs

    def plan(self, shape, dtype_name):
        return self.made


def run_plan(plan, outputs, *arrays):
    """`outputs` has the shape and the element of each result."""
    return run(_Planned(plan, tuple(outputs)), *arrays)


def derivative(request, shape, tangent, indices, *, transposed=False, leading=()):
    """`shape` is that of the request's own input, without the `leading` axes of the arrays."""
    plan = request.derivative_plan(shape, request.dtype_name, transposed).batched(leading)
    result = shape if transposed else request.results(shape)[0][0]
    return run_plan(plan, [((*leading, *result), request.dtype_name)], tangent, indices)
