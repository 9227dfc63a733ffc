"""Checks that the resampling functions share, down to the rule that a call follows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from cuops.core.arguments import (
    Axes,
    Count,
    flag,
    in_array_order,
    is_sequence,
    one_of,
    per_axis,
    real,
    spatial_axes,
    summed_dtype,
)
from cuops.core.arrays import parse_dtype
from cuops.core.dtypes import INTEGERS, sum_dtype
from cuops.core.errors import choice_hint
from cuops.core.shapes import Shape
from cuops.resample.conventions import pillow
from cuops.resample.conventions.libraries import LIBRARIES
from cuops.resample.conventions.own import Resize
from cuops.resample.conventions.pillow_reducing import Reduced, with_gap
from cuops.resample.conventions.settings import Settings, is_stack
from cuops.resample.filters import METHOD_ALIASES, METHODS
from cuops.resample.plan import Resample, Rule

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


def resampled_dtype(name: str, dtype_name: str, dtype: Any, *, picks: bool, rounds: bool) -> str:
    """The result's dtype, if the op only `picks` inputs, and if it `rounds` integers back."""
    if picks and (dtype is None or parse_dtype("dtype", dtype) == dtype_name):
        return dtype_name
    keeps = rounds or dtype_name not in INTEGERS
    return summed_dtype(name, dtype_name, dtype, dtype_name if keeps else sum_dtype(dtype_name))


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


def checked_gap(reducing_gap: Any) -> float:
    gap = real("reducing_gap", reducing_gap)
    if gap < 1:
        raise ValueError(f"reducing_gap must be at least 1.0, or None, got {reducing_gap!r}")
    return gap


def reducing(request: Resample, like: str | None, reducing_gap: Any, dtype_name: str) -> Resample:
    """`request` under this `reducing_gap`."""
    if reducing_gap is None:
        return request
    if not isinstance(request.rule, pillow.Resize):
        raise ValueError(
            f"reducing_gap needs like='pillow' or like='pillow-12', got {reducing_gap!r} "
            f"with like={like!r}"
        )
    rule = with_gap(request.rule, checked_gap(reducing_gap), request.source, request.target)
    if isinstance(rule, Reduced) and not request.transposed:
        rule.check(dtype_name)
    return replace(request, rule=rule)


class AmbiguousStack(ValueError):
    """A library would give other values for one image of many channels than for many images."""


def check_stack(request: Resample, like: str | None, shape: Shape, dtype_name: str) -> None:
    if like is None or not is_stack(shape, request.axes):
        return
    if request.rule.reads_whole_image(request.source, request.target, dtype_name):
        raise AmbiguousStack(
            f"shape {tuple(shape)} may be {shape[0]} grey images or one image of {shape[0]} "
            f"channels, for which like={like!r} gives different values here; pass x[:, None] for "
            f"grey images or x[None] for one image, with axes={tuple(range(1 - len(shape), 0))}"
        )


def resize_rule(
    name: str,
    like: str | None,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    shape: Shape,
    axes: tuple[int, ...],
    dtype_name: str,
) -> Rule:
    align_corners = flag("align_corners", align_corners)
    antialias = None if antialias is None else flag("antialias", antialias)
    if like is None:
        return _own_rule(axes, method, antialias is not False, align_corners)
    like = one_of("like", like, LIBRARIES)
    if not (method is None or isinstance(method, str)):
        error = ValueError if is_sequence(method) else TypeError
        names = LIBRARIES[like].methods
        raise error(
            f"method must be one name for all axes under like={like!r}, among "
            f"{', '.join(map(repr, names))}, got {method!r}{choice_hint(method, names)}"
        )
    lowered = None if method is None else method.lower()
    ascending = tuple(sorted(axes))
    return LIBRARIES[like].rule(
        Settings(name, like, lowered, antialias, align_corners, shape, ascending, dtype_name)
    )


def _own_rule(
    axes: tuple[int, ...], method: Methods | None, antialias: bool, align_corners: bool
) -> Resize:
    try:
        methods = method_names("linear" if method is None else method, len(axes))
    except ValueError as error:
        word = str(method).lower()
        if owners := [f"like={like!r}" for like, row in LIBRARIES.items() if word in row.methods]:
            raise ValueError(f"{error}; that method needs {' or '.join(owners)}") from None
        raise
    if align_corners and ("nearest" in methods or "area" in methods):
        raise ValueError(
            f"align_corners takes a method that interpolates, such as 'linear', got {method!r}"
        )
    return Resize(in_array_order(axes, methods), antialias, align_corners)
