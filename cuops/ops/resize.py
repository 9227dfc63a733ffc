"""`resize` and its gradient."""

from typing import Any

from cuops.arrays import Array, as_array, element_of
from cuops.ops.arguments import Axes, Ints, Reals, given_count, is_sequence, per_axis, reals, wholes
from cuops.ops.pictures import image_axes, image_sampling, run_shown
from cuops.ops.remembered import remembered
from cuops.ops.resize_rule import check_stack, resize_rule
from cuops.ops.sampling import Methods, resample_request, resampled_axes, resampled_element
from cuops.ops.traceable import traceable
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.plans.resample import Resample
from cuops.run import run


@traceable()
def resize(
    x: Array,
    size: Ints | None = None,
    *,
    scale: Reals | None = None,
    method: Methods | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    like: str | None = None,
    axes: Axes = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Resample any number of axes to new lengths.

    Pixel i covers [i, i + 1), and the output covers the same extent as the input. Weights are
    renormalised at the edges. Integers are rounded once, at the end, and saturate.

    Args:
        x: The array, of any dtype, layout and number of channels. Without `like` or under Pillow's,
            a Pillow image's colours are weighted by its alpha, and LAB's chroma is signed.
        size: The new length of each spatial axis, such as ``(height, width)``.
        scale: Instead of `size`, a factor that picks it: ``max(1, round(length * scale))``.
        method: ``"nearest"``, ``"linear"`` (the default), ``"cubic"``, ``"mitchell"``,
            ``"lanczos1"``, ``"lanczos3"``, ``"lanczos5"``, ``"gaussian"``, ``"box"`` or
            ``"area"``; or one of these for each axis.
        antialias: Whether the filter widens when shrinking. On by default.
        align_corners: Put the first and last output centres on the first and last input centres.
        like: A library whose coordinates, kernel, edge rule and rounding to follow: ``"pillow"``,
            ``"pillow-12"``, ``"opencv"``, ``"opencv-noipp"``, ``"torch"``, ``"tensorflow"``,
            ``"tflite"``, ``"jax"``, ``"scipy"`` or ``"scikit-image"``. `method` and `antialias`
            then take that library's names and defaults, and what it lacks is refused, as is
            `scale`. `size` stays ``(height, width)``.
        axes: The spatial axes. Needed unless they are all of the axes, or plainly come just before
            a last axis of at most 4 channels. Always pass it for channels-first data.
        dtype: The result's dtype, by default that of `x`. Values are never rescaled.
        out: An array to fill and return.

    Returns:
        The same kind of array as `x`, on the same device.

    Example:
        >>> resize([0.0, 4.0, 8.0], 6)
        array([0., 1., 3., 5., 7., 8.])
        >>> import numpy as np
        >>> resize(np.zeros((8, 3, 480, 640), np.uint8), (224, 224), axes=(-2, -1)).shape
        (8, 3, 224, 224)
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, size=size, scale=scale, method=method)
        method, antialias = image_sampling(given, like, method, antialias)
    request = _request(x, size, scale, method, antialias, align_corners, like, axes, dtype)
    return run(request, x, out=out) if x is given else run_shown(request, given, x, out, like)


@remembered
def _request(
    x: Array,
    size: Ints | None,
    scale: Reals | None,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    like: str | None,
    axes: Axes,
    dtype: Any,
) -> Resample:
    count = given_count(size=size, scale=scale, method=method)
    axes, source = resampled_axes("x", x.shape, axes, count)
    if like is not None and scale is not None:
        raise ValueError(
            f"scale must be None under like={like!r}, since each library rounds it its own way, "
            f"got {scale!r}; pass size, or call the library's drop-in in cuops.compat"
        )
    target, element = _target_size(source, size, scale), element_of("x", x)
    rule = resize_rule("x", like, method, antialias, align_corners, x.shape, axes, element)
    result = resampled_element("x", element, dtype, picks=rule.picks, rounds=True)
    request = resample_request(rule, axes, source, target, result)
    check_stack(request, like, x.shape, element)
    return request


@traceable()
def resize_grad(
    grad: Array,
    input_size: Ints,
    *,
    method: Methods | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    like: str | None = None,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """The gradient of `resize` with respect to its input: the transposed linear map.

    Args:
        grad: The gradient with respect to the resized array.
        input_size: The length of each spatial axis before the resize.
        method, antialias, align_corners, like, axes: As given to `resize`. Under `like`, this is
            the gradient of the library's resize of floats, without any clipping.
        out: An array to fill and return.

    Returns:
        An array of `grad`'s kind and dtype, with the shape of the resize's input.

    Example:
        >>> resize_grad([1.0, 1.0, 1.0, 1.0], 2)
        array([2., 2.])
    """
    grad = as_array("grad", grad)
    request = _grad_request(grad, input_size, method, antialias, align_corners, like, axes)
    return run(request, grad, out=out)


@remembered
def _grad_request(
    grad: Array,
    input_size: Ints,
    method: Methods | None,
    antialias: bool | None,
    align_corners: bool,
    like: str | None,
    axes: Axes,
) -> Resample:
    count = given_count(input_size=input_size, method=method)
    axes, target = resampled_axes("grad", grad.shape, axes, count)
    source = wholes("input_size", input_size, len(axes))
    element = element_of("grad", grad)
    rule = resize_rule("grad", like, method, antialias, align_corners, grad.shape, axes, element)
    result = resampled_element("grad", element, None, picks=False, rounds=True)
    return resample_request(rule, axes, source, target, result, transposed=True)


def _target_size(source: Shape, size: Ints | None, scale: Reals | None) -> Shape:
    count = len(source)
    if (size is None) == (scale is None):
        raise ValueError(f"resize takes either size or scale, got size={size!r}, scale={scale!r}")
    if size is not None:
        if count > 1 and not is_sequence(size):
            raise ValueError(
                f"size must have a length for each of the {count} spatial axes, such as "
                f"(height, width), got {size!r}; for a factor, pass scale="
            )
        lengths = per_axis("size", size, count)
        if any(isinstance(length, float) and 0 < length < 1 for length in lengths):
            raise TypeError(f"size takes whole numbers, got {size!r}; for a factor, pass scale=")
        return wholes("size", lengths, count)
    factors = reals("scale", scale, count, positive=True)
    scaled = [length * factor for length, factor in zip(source, factors, strict=True)]
    if any(length >= AXIS_LIMIT - 0.5 for length in scaled):
        raise ValueError(f"scale must keep each axis shorter than 2**31, got {scale!r}")
    return tuple([max(1, round(length)) for length in scaled])
