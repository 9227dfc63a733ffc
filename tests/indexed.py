"""Run the plans of the derivatives of pooling and unpooling, on their own."""

from dataclasses import dataclass

from cuops.run import run


@dataclass(frozen=True)
class _Planned:
    made: object
    outputs: tuple

    def results(self, shape):
        return self.outputs

    def plan(self, shape, element):
        return self.made


def run_plan(plan, outputs, *arrays):
    """`outputs` has the shape and the element of each result."""
    return run(_Planned(plan, tuple(outputs)), *arrays)


def derivative(request, shape, tangent, indices, *, transposed=False, leading=()):
    """`shape` is that of the request's own input, without the `leading` axes of the arrays."""
    plan = request.derivative_plan(shape, request.element, transposed).batched(leading)
    result = shape if transposed else request.results(shape)[0][0]
    return run_plan(plan, [((*leading, *result), request.element)], tangent, indices)
