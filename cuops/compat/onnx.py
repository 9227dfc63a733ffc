"""Drop-ins for ONNX's operators: inputs by position, attributes by keyword.

All lists of pads hold the befores, and then the afters.
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from cuops.compat.windows import fitting, folded_columns, last_axes, pooled, unpooled
from cuops.core.arguments import (
    Axes,
    Ints,
    Reals,
    flag,
    integers,
    is_sequence,
    one_of,
    real,
    reals,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, dtype_name_of
from cuops.core.dispatch import run
from cuops.core.dtypes import INTEGERS, held_as
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import traceable
from cuops.core.windows import Sliding, dilated, sliding
from cuops.pooling.api import values_and_indices
from cuops.pooling.plan import COLUMN_MAJOR
from cuops.resample.conventions.onnx import COORDINATES, CROP, NEAREST_MODES, WHOLE_AXIS, Resize
from cuops.resample.plan import Resample

__all__ = ["col2im", "max_pool", "max_unpool", "resize"]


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
    dtype_name, mode = (
        dtype_name_of("X", x),
        string_among("mode", mode, ("nearest", "linear", "cubic")),
    )
    coordinates = string_among(
        "coordinate_transformation_mode", coordinate_transformation_mode, COORDINATES
    )
    policy = string_among("keep_aspect_ratio_policy", keep_aspect_ratio_policy, _POLICIES)
    fill = _fill(extrapolation_value, dtype_name) if coordinates == CROP else 0.0
    _check_mode(mode, dtype_name, flag("antialias", antialias))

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
        dtype_name,
        factors,
        regions,
    )
    return run(Resample(rule, named, source, target, dtype_name), x)


def _fill(value: float, dtype_name: str) -> float:
    is_nan = isinstance(value, float | np.floating) and math.isnan(value)
    fill = math.nan if is_nan else real("extrapolation_value", value)
    if dtype_name == "bool" and fill:
        raise ValueError(f"extrapolation_value must be 0 when X is bool, got {fill}")
    rounded = dtype_name in INTEGERS and isinstance(value, int) and fill != value
    if rounded or held_as(fill, dtype_name) is None:
        raise ValueError(
            f"extrapolation_value must be in the range of {dtype_name}, and a float that it can "
            f"hold, got {value!r}"
        )
    return fill


def _check_mode(mode: str, dtype_name: str, antialias: bool) -> None:
    if antialias and mode == "nearest":
        raise ValueError("antialias must be 0 for mode='nearest', got 1")
    if dtype_name == "bool" and mode != "nearest":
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
    target = integers("sizes", _vector("sizes", sizes, count), count, 0)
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


_AUTO_PADS = ("notset", "same_upper", "same_lower", "valid")


@traceable()
def max_pool(
    X: Array,
    *,
    auto_pad: str | bytes = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    kernel_shape: Ints,
    pads: Ints | None = None,
    storage_order: int = 0,
    strides: Ints | None = None,
) -> tuple[Array, Array]:
    """Pool as ONNX's MaxPool does, except that the first NaN wins.

    Args:
        X: Shape ``(N, C, ...)`` with 1, 2 or 3 spatial axes, of any dtype but complex.
        auto_pad: ``NOTSET`` (use `pads`), ``VALID``, ``SAME_UPPER`` or ``SAME_LOWER``.
        ceil_mode: 1 lets a last window hang over the end.
        dilations: The step between the elements of a window, on each axis. None is 1.
        kernel_shape: The window's size on each axis.
        pads: The padding before each axis, then after each. No window may hold padding alone.
        storage_order: 1 counts the spatial part of the indices column-major.
        strides: The step between windows, on each axis. None is 1.

    Returns:
        ``Y``, the maxima, and ``Indices``, their int64 positions in all of `X`.

    Example:
        >>> max_pool([[[1, 5, 2], [4, 3, 6]]], kernel_shape=[2])[1].tolist()
        [[[1, 1], [3, 5]]]
    """
    x = as_array("X", X)
    count = _spatial_count(x)
    axes, sizes = last_axes(x.shape, count), x.shape[2:]
    slides = _slides("kernel_shape", kernel_shape, strides, dilations, pads, count)
    mode = string_among("auto_pad", auto_pad, _AUTO_PADS)
    if mode != "notset" and any(slide.padding != (0, 0) for slide in slides):
        raise ValueError(f"pads needs auto_pad='NOTSET', got {pads!r} with {auto_pad!r}")
    rounds_up = flag("ceil_mode", ceil_mode)
    if mode.startswith("same"):
        slides = tuple([_same(*axis, mode) for axis in zip(slides, sizes, strict=True)])
    windows = fitting(slides, sizes, "kernel_shape", rounds_up)
    index = COLUMN_MAJOR if flag("storage_order", storage_order) else "flat"
    return pooled("X", x, axes, windows, index)


@traceable(arrays=2)
def max_unpool(
    X: Array,
    I: Array,  # noqa: E741
    output_shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """Unpool as ONNX's MaxUnpool does.

    Args:
        X: Shape ``(N, C, ...)`` with any number of spatial axes, of any dtype.
        I: int64 row-major positions anywhere in the result. Of values that share one, the last
            wins. One out of range raises IndexError, so the call waits for the GPU once.
        output_shape: The whole shape of the result. None gives each spatial axis
            ``(pooled - 1) * stride + kernel - before - after``.
        kernel_shape, pads, strides: Those of the pooling. They only give the size.

    Returns:
        An array with the dtype of `X`, and zero wherever no index points.

    Example:
        >>> max_unpool([[[5, 6]]], [[[1, 2]]], kernel_shape=[2], strides=[2]).tolist()
        [[[0, 5, 6, 0]]]
    """
    x, indices = values_and_indices("X", X, I, "I")
    count = _spatial_count(x)
    taps, steps = integers("kernel_shape", kernel_shape, count), _steps("strides", strides, count)
    axes = zip(x.shape[2:], steps, taps, _pads(pads, count), strict=True)
    sizes = [(grid - 1) * step + kernel - sum(pad) for grid, step, kernel, pad in axes]
    if output_shape is None:
        name = "the size that kernel_shape, strides and pads give"
        shape = (*x.shape[:2], *integers(name, sizes, count, 0))
    elif _length("output_shape", output_shape) == x.ndim:
        shape = integers("output_shape", output_shape, x.ndim, 0)
    else:
        raise ValueError(f"output_shape must have the {x.ndim} axes of X, got {output_shape!r}")
    return unpooled("X", x, indices, 0, shape)


@traceable()
def col2im(
    input: Array,
    image_shape: Ints,
    block_shape: Ints,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """Add blocks into an image as ONNX's Col2Im does.

    Args:
        input: Shape ``(N, C * prod(block_shape), blocks)``. Sums of integers saturate.
        image_shape: The result's 1, 2 or 3 spatial sizes.
        block_shape: A block's size on each axis.
        dilations: The step between the elements of a block, on each axis. None is 1.
        pads: The padding before each axis, then after each.
        strides: The step between blocks, on each axis. None is 1.

    Returns:
        An array of shape ``(N, C, *image_shape)``, with the dtype of `input`.

    Example:
        >>> col2im([[[1.0, 2.0], [2.0, 3.0]]], [1, 3], [1, 2])
        array([[[[1., 4., 3.]]]])
    """
    columns = as_array("input", input)
    if columns.ndim != 3:
        raise ValueError(f"input must have shape (N, C * block, blocks), got {columns.shape}")
    count = _length("image_shape", image_shape)
    slides = _slides("block_shape", block_shape, strides, dilations, pads, count)
    windows = fitting(slides, integers("image_shape", image_shape, count, 0), "block_shape")
    return folded_columns(columns, windows, "block_shape")


def _spatial_count(x: Array) -> int:
    if x.ndim < 3:
        raise ValueError(f"X must have a batch, channels and a spatial axis, got shape {x.shape}")
    return len(x.shape) - 2


def _length(name: str, value: Any) -> int:
    if not is_sequence(value) or len(value) == 0:
        raise ValueError(f"{name} must be a list with a size for each axis, got {value!r}")
    return len(value)


def _slides(
    name: str, taps: Ints, strides: Any, dilations: Any, pads: Any, count: int
) -> tuple[Sliding, ...]:
    steps = _steps("strides", strides, count), _steps("dilations", dilations, count)
    return sliding(name, taps, *steps, _pads(pads, count), count)


def _steps(name: str, value: Ints | None, count: int) -> tuple[int, ...]:
    return integers(name, 1 if value is None else value, count)


def _pads(pads: Any, count: int) -> list[tuple[int, int]]:
    if is_sequence(pads) and len(pads) != 2 * count:
        raise ValueError(f"pads must have {count} befores and then {count} afters, got {pads!r}")
    both = integers("pads", 0 if pads is None else pads, 2 * count, 0)
    return list(zip(both[:count], both[count:], strict=True))


def _same(slide: Sliding, size: int, mode: str) -> Sliding:
    """The total is negative where the windows fall short, and is then split as in ONNX Runtime."""
    total = dilated(slide.taps, slide.dilation) - ((size - 1) % slide.stride + 1)
    twice = total + (mode == "same_lower")
    before = twice // 2 if twice >= 0 else -(-twice // 2)
    return slide._replace(padding=(before, total - before))


def string_among(name: str, value: str | bytes, choices: Collection[str]) -> str:
    """A model holds its strings as bytes."""
    return one_of(name, value.decode("latin-1") if isinstance(value, bytes) else value, choices)
