"""ONNX's Resize."""

import math
from typing import Any

import numpy as np

from cuops.arrays import Array, as_array, element_of
from cuops.compat.onnx.attributes import string_among
from cuops.ops.arguments import (
    Axes,
    Ints,
    Reals,
    flag,
    is_sequence,
    real,
    reals,
    spatial_axes,
    wholes,
)
from cuops.ops.pad_value import held_as
from cuops.ops.traceable import traceable
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.plans.conventions.onnx import COORDINATES, CROP, NEAREST_MODES, WHOLE_AXIS, Resize
from cuops.plans.elements import INTEGERS
from cuops.plans.resample import Resample
from cuops.run import run

_POLICIES = ("stretch", "not_larger", "not_smaller")


@traceable("roi")
def resize(
    X: Array,
    roi: Reals | None = None,
    scales: Reals | None = None,
    sizes: Ints | None = None,
    *,
    antialias: int = 0,
    axes: Axes = None,
    coordinate_transformation_mode: str | bytes = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str | bytes = "stretch",
    mode: str | bytes = "nearest",
    nearest_mode: str | bytes = "round_prefer_floor",
) -> Array:
    """The Resize operator of opset 19. An empty `roi`, `scales` or `sizes` counts as left out.

    Args:
        X: An array of any rank and dtype; bool takes only ``mode="nearest"``.
        roi: For ``"tf_crop_and_resize"``: a start for each of `axes`, then an end for each, where
            0 is the first element and 1 the last.
        scales: A factor for each of `axes`, which gives the size ``floor(length * factor)``.
        sizes: Instead of `scales`, the result's length along each of `axes`.
        antialias: Widen the linear or cubic filter when shrinking.
        axes: The axes that `roi`, `scales` and `sizes` describe; by default all.
        coordinate_transformation_mode: ``"half_pixel"``, ``"half_pixel_symmetric"``,
            ``"pytorch_half_pixel"``, ``"align_corners"``, ``"asymmetric"`` or
            ``"tf_crop_and_resize"``.
        cubic_coeff_a: The parameter of Keys's cubic.
        exclude_outside: Drop the taps outside the input, instead of repeating its edge.
        extrapolation_value: The result where `roi` leaves the input.
        keep_aspect_ratio_policy: ``"stretch"`` to `sizes`, or use one factor for all of `axes`
            that makes the result ``"not_larger"`` or ``"not_smaller"`` than `sizes`.
        mode: ``"nearest"``, ``"linear"`` or ``"cubic"``.
        nearest_mode: ``"round_prefer_floor"``, ``"round_prefer_ceil"``, ``"floor"`` or ``"ceil"``.

    Returns:
        An array of the same dtype and rank.

    Example:
        >>> resize([[0.0, 4.0]], scales=[1, 2], mode="linear")
        array([[0., 1., 3., 4.]])
    """
    x = as_array("X", X)
    if not x.ndim:
        raise ValueError("X must have at least one axis, got shape ()")
    element, mode = element_of("X", x), string_among("mode", mode, ("nearest", "linear", "cubic"))
    coordinates = string_among(
        "coordinate_transformation_mode", coordinate_transformation_mode, COORDINATES
    )
    policy = string_among("keep_aspect_ratio_policy", keep_aspect_ratio_policy, _POLICIES)
    fill = _fill(extrapolation_value, element) if coordinates == CROP else 0.0
    _check_mode(mode, element, flag("antialias", antialias))

    named = spatial_axes(x.shape, range(x.ndim) if axes is None else axes, None)
    source = tuple([x.shape[axis] for axis in named])
    target, factors = _target(source, scales, sizes, policy)
    regions = _regions(roi, len(named)) if coordinates == CROP else (WHOLE_AXIS,) * len(named)
    rows = sorted(zip(named, source, target, factors, regions, strict=True))
    changing = [row for row in rows if _changes(*row[1:])] or rows[-1:]
    named, source, target, factors, regions = zip(*changing, strict=True)
    rule = Resize(
        mode,
        coordinates,
        string_among("nearest_mode", nearest_mode, NEAREST_MODES),
        bool(antialias),
        flag("exclude_outside", exclude_outside),
        real("cubic_coeff_a", cubic_coeff_a),
        fill,
        element,
        factors,
        regions,
    )
    return run(Resample(rule, named, source, target, element), x)


def _fill(value: float, element: str) -> float:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    fill = math.nan if is_nan else real("extrapolation_value", value)
    if element == "bool" and fill:
        raise ValueError(f"extrapolation_value must be 0 when X is bool, got {fill}")
    rounded = element in INTEGERS and isinstance(value, int) and fill != value
    if rounded or held_as(fill, element) is None:
        raise ValueError(
            f"extrapolation_value must be in the range of {element}, and a float that it can "
            f"hold, got {value!r}"
        )
    return fill


def _check_mode(mode: str, element: str, antialias: bool) -> None:
    if antialias and mode == "nearest":
        raise ValueError("antialias must be 0 for mode='nearest', got 1")
    if element == "bool" and mode != "nearest":
        raise TypeError(f"X must hold numbers for mode={mode!r}, got bool")


def _changes(size: int, outputs: int, scale: float | None, region: tuple[float, float]) -> bool:
    return size != outputs or scale not in (None, 1) or region != WHOLE_AXIS


def _is_given(value: Any) -> bool:
    return value is not None and not (is_sequence(value) and len(value) == 0)


def _vector(name: str, value: Any, count: int) -> Any:
    if not is_sequence(value) or len(value) != count:
        raise ValueError(f"{name} must have {count} values for these axes, got {value!r}")
    return value


def _regions(roi: Reals | None, count: int) -> tuple[tuple[float, float], ...]:
    edges = reals("roi", _vector("roi", roi, 2 * count), 2 * count)
    return tuple(zip(edges[:count], edges[count:], strict=True))


def _target(
    source: Shape, scales: Reals | None, sizes: Ints | None, policy: str
) -> tuple[Shape, tuple[float | None, ...]]:
    """The result's sizes, and each axis's factor unless it is the ratio of its sizes."""
    count = len(source)
    if _is_given(scales) == _is_given(sizes):
        raise ValueError(f"resize takes either scales or sizes, got {scales=}, {sizes=}")
    if _is_given(scales):
        factors = reals("scales", _vector("scales", scales, count), count, positive=True)
        return _scaled("scales", scales, source, factors, 0), factors
    target = wholes("sizes", _vector("sizes", sizes, count), count, 0)
    if any(m and not n for n, m in zip(source, target, strict=True)):
        raise ValueError(f"sizes must be 0 along the empty axes of X, {source}, got {sizes!r}")
    if policy == "stretch":
        return target, (None,) * count
    ratios = [m / n if n else 1 for n, m in zip(source, target, strict=True)]
    factors = (min(ratios) if policy == "not_larger" else max(ratios),) * count
    return _scaled("sizes", sizes, source, factors, 0.5), factors


def _scaled(name: str, value: Any, source: Shape, factors: tuple[float, ...], up: float) -> Shape:
    lengths = list(map(_product, source, map(float, factors)))
    if not all(length < AXIS_LIMIT for length in lengths):
        raise ValueError(f"{name} must keep each axis shorter than 2**31, got {value!r}")
    steps = zip(source, factors, lengths, strict=True)
    return tuple([n if factor == 1 else math.floor(length + up) for n, factor, length in steps])


@np.errstate(over="ignore", invalid="ignore")
def _product(size: int, factor: float) -> float:
    """In float32, as in ONNX Runtime, so that 10 * 0.7 is 7."""
    if size * factor.as_integer_ratio()[0] < 2**24:
        return size * factor  # nothing rounds, and a symbolic size stays so
    return float(np.float32(int(size)) * np.float32(factor))
