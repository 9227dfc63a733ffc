"""`skimage.transform.resize` and `rescale`, which are also cuCIM's."""

import warnings
from typing import Any

import numpy as np

from cuops.compat.arguments import outside_value, rounded_lengths, spline_input, spline_order
from cuops.core.arguments import Reals, flag, integer, is_sequence, one_of, real, reals
from cuops.core.arrays import Array, dtype_name_of, is_symbolic
from cuops.core.dispatch import run
from cuops.core.dtypes import FLOATS, INTEGERS, REAL_PART, sum_dtype
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import traceable
from cuops.resample.conventions.skimage import (
    SCIPY_MODES,
    ResizeArray,
    blurs_by_default,
    default_sigmas,
    spline_zoom,
)
from cuops.resample.plan import Resample

__all__ = ["rescale", "resize"]


@traceable()
def resize(
    image: Array,
    output_shape: Reals,
    order: int | None = None,
    mode: str = "reflect",
    cval: float = 0,
    clip: bool = True,
    preserve_range: bool = False,
    anti_aliasing: bool | None = None,
    anti_aliasing_sigma: Reals | None = None,
) -> Array:
    """Blur, resample with a spline and clip, as scikit-image does.

    Args:
        image: A real or bool array of any rank.
        output_shape: The length of every axis, or of all but the last. Further lengths add axes.
        order: Of the spline, from 0 (nearest) to 5. The default is 1, or 0 for bool.
        mode: What lies past the ends, as in `numpy.pad`: ``"constant"``, ``"edge"``,
            ``"symmetric"``, ``"reflect"`` or ``"wrap"``.
        cval: The value past the ends in mode ``"constant"``, in the result's units.
        clip: Keep the result within the range of the whole input.
        preserve_range: Above order 0, do not divide integers by the greatest of their dtype.
        anti_aliasing: Blur first. By default when an axis shrinks, except for bool, and for
            integers at order 0.
        anti_aliasing_sigma: The blur's standard deviation, or one for each axis, channels
            included. The default is ``(length / new_length - 1) / 2``.

    Returns:
        The same kind of array as `image`. Integers become float64 above order 0, and 16-bit
        floats become float32.

    Example:
        >>> resize(np.array([[0, 255]], np.uint8), (1, 4), mode="edge")
        array([[0.  , 0.25, 0.75, 1.  ]])
    """
    x, lengths = _matched(spline_input("image", image), output_shape)
    target = rounded_lengths("output_shape", output_shape, list(lengths))
    if any(bool(old) != bool(new) for old, new in zip(x.shape, target, strict=True)):
        raise ValueError(
            f"output_shape must be 0 exactly where shape {x.shape} is, got {output_shape!r}"
        )
    dtype_name = dtype_name_of("image", x)
    order = int(dtype_name != "bool") if order is None else spline_order(order)
    if anti_aliasing is None:
        shrinks = any(new < old for new, old in zip(lengths, x.shape, strict=True))
        anti_aliasing = shrinks and blurs_by_default(order, dtype_name)
    blurs = flag("anti_aliasing", anti_aliasing)
    result = _result_dtype(dtype_name, order, blurs)
    zoom = spline_zoom(
        order,
        one_of("mode", mode, SCIPY_MODES),
        outside_value(cval),
        _sigmas(anti_aliasing_sigma, x.shape, lengths) if blurs else (),
    )
    normalises = not flag("preserve_range", preserve_range) and order > 0 and dtype_name in INTEGERS
    rule = ResizeArray(zoom, flag("clip", clip), normalises)
    return run(Resample(rule, tuple(range(x.ndim)), x.shape, target, result), x)


@traceable()
def rescale(
    image: Array,
    scale: Reals,
    order: int | None = None,
    mode: str = "reflect",
    cval: float = 0,
    clip: bool = True,
    preserve_range: bool = False,
    anti_aliasing: bool | None = None,
    anti_aliasing_sigma: Reals | None = None,
    *,
    channel_axis: int | None = None,
) -> Array:
    """`resize` by a factor: a length becomes ``max(1, round(length * scale))``.

    Args:
        image, order, mode, cval, clip, preserve_range, anti_aliasing: As in `resize`.
        scale: A factor, or one for each axis but the channels.
        anti_aliasing_sigma: As in `resize`, with the channels' value last wherever their axis is.
        channel_axis: An axis that keeps its length.

    Returns:
        As from `resize`.

    Example:
        >>> rescale(np.zeros((3, 40, 60), np.float32), 0.5, channel_axis=0).shape
        (3, 20, 30)
    """
    x, sigma = spline_input("image", image), anti_aliasing_sigma
    factors = list(reals("scale", _bare(scale), x.ndim - (channel_axis is not None), positive=True))
    if channel_axis is not None:
        axis = integer("channel_axis", _bare(channel_axis), -AXIS_LIMIT)
        if not -x.ndim <= axis < x.ndim:
            raise ValueError(f"channel_axis must be an axis of shape {x.shape}, got {axis}")
        axis %= x.ndim
        factors.insert(axis, 1.0)
        if sigma is not None:
            *spatial, across = reals("anti_aliasing_sigma", _bare(sigma), x.ndim)
            sigma = (*spatial[:axis], across, *spatial[axis:])
    lengths = [max(n * factor, min(n, 1)) for n, factor in zip(x.shape, factors, strict=True)]
    shape = rounded_lengths("scale", scale, lengths)
    return resize(x, shape, order, mode, cval, clip, preserve_range, anti_aliasing, sigma)


def _bare(value: Any) -> Any:
    """A sequence of one number stands for that number."""
    return value[0] if is_sequence(value) and len(value) == 1 else value


def _matched(x: Array, output_shape: Any) -> tuple[Array, tuple[float, ...]]:
    """The image and its new lengths, which may be fractions, at the same rank."""
    if not np.iterable(output_shape):
        raise TypeError(f"output_shape must be a sequence of lengths, got {output_shape!r}")
    given = tuple(output_shape)
    if len(given) < x.ndim - 1:
        raise ValueError(
            f"output_shape must have a length for every axis of shape {x.shape}, "
            f"or for all but the last, got {given!r}"
        )
    named = [n if is_symbolic(n) else real("output_shape", n) for n in given]
    lengths = (*named, *x.shape[len(given) :])
    return x[(..., *[None] * (len(lengths) - x.ndim))], lengths


def _result_dtype(dtype_name: str, order: int, blurs: bool) -> str:
    if dtype_name in REAL_PART:
        raise TypeError(
            f"image must be real, got {dtype_name}; pass it to cuops.resize with "
            "like='scikit-image'"
        )
    if dtype_name == "bool" and (order or blurs):
        raise ValueError(
            f"order must be 0 and anti_aliasing False for a bool image, got {order} and {blurs}"
        )
    if dtype_name in FLOATS:
        return sum_dtype(dtype_name)
    return "float64" if order else dtype_name


def _sigmas(given: Reals | None, source: Shape, lengths: tuple[float, ...]) -> tuple[float, ...]:
    if given is None:
        return default_sigmas(source, lengths)
    sigmas = reals("anti_aliasing_sigma", _bare(given), len(source))
    if min(sigmas) < 0 or max(sigmas) >= AXIS_LIMIT:
        raise ValueError(f"anti_aliasing_sigma must be at least 0 and under 2**31, got {given!r}")
    if any(sigma and new >= old for sigma, new, old in zip(sigmas, lengths, source, strict=True)):
        warnings.warn("anti_aliasing_sigma blurs an axis that does not shrink", stacklevel=4)
    return sigmas
