"""Checks that the resampling functions share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from cuops.arrays import named_element
from cuops.ops.arguments import (
    Axes,
    Count,
    in_array_order,
    one_of,
    per_axis,
    spatial_axes,
    summed_element,
)
from cuops.plans.base import Shape
from cuops.plans.elements import INTEGERS, sum_element
from cuops.plans.filters import METHOD_ALIASES, METHODS
from cuops.plans.resample import Resample, Rule

Methods: TypeAlias = str | Sequence[str]

_SPELLINGS = {method: method for method in METHODS} | METHOD_ALIASES


def method_name(method: Any) -> str:
    return _SPELLINGS[one_of("method", method, _SPELLINGS)]


def method_names(method: Methods, count: int) -> tuple[str, ...]:
    if isinstance(method, str):
        return (method_name(method),) * count
    return tuple([method_name(item) for item in per_axis("method", method, count)])


def resampled_axes(
    name: str, shape: Shape, axes: Axes, count: Count | None
) -> tuple[tuple[int, ...], Shape]:
    """The spatial axes of the array `name`, in the caller's order, and their lengths."""
    found = spatial_axes(shape, axes, count)
    sizes = tuple([shape[axis] for axis in found])
    if 0 in sizes:
        raise ValueError(
            f"{name} must not be empty along its spatial axes {found}, got shape {shape}"
        )
    return found, sizes


def resampled_element(name: str, element: str, dtype: Any, *, picks: bool, rounds: bool) -> str:
    """The result's element, if the op only `picks` inputs, and if it `rounds` integers back."""
    if picks and (dtype is None or named_element("dtype", dtype) == element):
        return element
    keeps = rounds or element not in INTEGERS
    return summed_element(name, element, dtype, element if keeps else sum_element(element))


def resample_request(
    rule: Rule,
    axes: tuple[int, ...],
    source: Shape,
    target: Shape,
    result: str,
    *,
    transposed: bool = False,
) -> Resample:
    """The request for axes and sizes in the caller's order. `rule` is in the array's already."""
    ascending = tuple(sorted(axes))
    if ascending != axes:
        source, target = in_array_order(axes, source), in_array_order(axes, target)
    return Resample(rule, ascending, source, target, result, transposed)
