"""Parameters: numbers that shape a plan, and that torch or JAX may trace, map or differentiate.

Each is an input of its request, after the array, and has no axes but those that `vmap` adds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import numpy as np

from cuops.core.arguments import items_of
from cuops.core.arrays import Array, dtype_name_of, is_image, is_numpy, library_of, type_name
from cuops.core.backends import Backend, Buffer, Layout, Program
from cuops.core.dtypes import FLOATS, INTEGERS
from cuops.core.plans import Plan, prepare
from cuops.core.shapes import Shape

_PLAIN = frozenset({int, float, np.ndarray})


class Varying(Protocol):
    """What the adapter of a library that has parameters provides, beside `Library`."""

    def is_varied(self, name: str, x: Any) -> bool:
        """Whether the array's values are unknown yet, or may need a derivative."""

    def with_parameters(self, x: Any, parameters: Sequence[Any]) -> Sequence[Any]:
        """`x`, which may be NumPy's, and these as float32 or float64, as arrays for `run`."""


def is_varied(name: str, value: Any) -> bool:
    """Whether the argument is such an array, or a sequence that holds one."""
    if type(value) in _PLAIN:
        return False
    if isinstance(value, (tuple, list)):
        return not _PLAIN.issuperset(map(type, value)) and any(is_varied(name, v) for v in value)
    library = library_of(value)
    return hasattr(library, "is_varied") and cast(Varying, library).is_varied(name, value)


def joined(name: str, given: Any, x: Array, parameters: Sequence[tuple[str, Any]]) -> Sequence[Any]:
    """The inputs of a call, where `as_array` made `x` of `given`, and each parameter is named."""
    first_name, first = parameters[0]
    library = library_of(first)
    for own_name, parameter in parameters:
        if library_of(parameter) is not library:
            raise TypeError(
                f"{own_name} must be numbers or the same kind of array as {first_name}, "
                f"{type_name(first)}, got {type_name(parameter)}"
            )
        if parameter.ndim or dtype_name_of(own_name, parameter) not in (*FLOATS, *INTEGERS):
            raise TypeError(
                f"{own_name} takes real numbers, got an array of shape {tuple(parameter.shape)} "
                f"and dtype {parameter.dtype} for one axis"
            )
    if not (is_numpy(x) or library_of(x) is library) or any(map(is_image, items_of(given))):
        raise TypeError(
            f"{name} must be a NumPy array or of the same library as {first_name}, which is traced "
            f"or needs a gradient, got {type_name(given)}; convert {name}, or pass plain numbers"
        )
    return cast(Varying, library).with_parameters(x, [parameter for _, parameter in parameters])


@dataclass(frozen=True)
class Replanned(Plan):
    """Planned in every run, since the parameters' values hardly ever come again.

    So the cache holds one program for all values. Only the current stream reads the tables, and a
    GPU's pool is ordered by stream.
    """

    plan_at: Callable[[Sequence[float]], Plan]
    leading: Shape = ()  # the shape of each parameter

    def batched(self, leading: Shape) -> Plan:
        return replace(self, leading=(*leading, *self.leading))

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        device, leading = backend.device, self.leading

        def apply(plan: Plan, x: Buffer, out: Buffer) -> None:
            ends = (x, source), (out, target)
            layouts = [Layout(y.shape, whole.dtype_name, device.alignment(y)) for y, whole in ends]
            prepare(backend, plan, layouts).run(x, out)

        def run(x: Buffer, *others: Buffer) -> None:
            *parameters, out = others
            rows = np.stack([device.to_numpy(p).ravel() for p in parameters], axis=1)
            if (rows[1:] == rows[0]).all():
                plan = self.plan_at(rows[0].tolist())
                return apply(plan.batched(leading) if leading else plan, x, out)
            for item, values in zip(np.ndindex(leading), rows.tolist(), strict=True):
                apply(self.plan_at(values), x[item], out[item])

        return Program(run)
