"""Drop-ins for ``jax.image``, with JAX's default of 32-bit types."""

import enum
from collections.abc import Sequence
from typing import Any

from cuops.core.arguments import (
    Reals,
    flag,
    in_array_order,
    integers,
    is_sequence,
    one_of,
    reals,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, dtype_name_of, is_jax
from cuops.core.dispatch import run
from cuops.core.dtypes import INTEGERS, NARROWED
from cuops.core.shapes import Shape
from cuops.core.traceable import traceable
from cuops.resample.arguments import resample_request, resampled_axes
from cuops.resample.conventions.jax import METHODS, Resize, ScaleAndTranslate
from cuops.resample.motion import moves, run_moving
from cuops.resample.plan import Resample, Rule

__all__ = ["ResizeMethod", "resize", "scale_and_translate"]

_PRECISIONS = (
    *("highest", "float32"),
    *("high", "bfloat16_3x", "tensorfloat32"),
    *("default", "bfloat16", "fastest"),
)


class ResizeMethod(enum.Enum):
    """The members of ``jax.image.ResizeMethod``. JAX's own are taken too.

    Example:
        >>> resize([1, 2], (4,), ResizeMethod.NEAREST).tolist()
        [1, 1, 2, 2]
    """

    NEAREST = 0
    LINEAR = 1
    LANCZOS3 = 2
    LANCZOS5 = 3
    CUBIC = 4
    CUBIC_PYTORCH = 5
    AREA = 6

    @staticmethod
    def from_string(s: str) -> "ResizeMethod":
        """The member for one of JAX's names, such as ``"bilinear"``."""
        return ResizeMethod[_method(s).upper().replace("-", "_")]


@traceable()
def resize(
    image: Array,
    shape: Sequence[int],
    method: str | enum.Enum,
    antialias: bool = True,
    precision: Any = "highest",
) -> Array:
    """Resize as ``jax.image.resize`` does, along every axis whose length changes.

    Args:
        image: An array of any dtype and rank.
        shape: The result's whole shape, with the batch and channels.
        method: ``nearest``, ``linear``, ``cubic``, ``cubic-pytorch``, ``lanczos3``, ``lanczos5``
            or ``area``; another of JAX's names for one; or a `ResizeMethod`.
        antialias: Whether the filter widens when shrinking.
        precision: The least precision of the products: a ``jax.lax.Precision``, its name, a pair
            of them, or None. All are met, since sums never run in less than float32.

    Returns:
        An array of `shape`. Integers and bool become float32 unless `method` is nearest, and
        64-bit types narrow to 32 bits, except in JAX arrays under ``jax_enable_x64``. To keep
        them, call ``cuops.resize(..., like="jax")``.

    Example:
        >>> resize([0, 4, 8], (6,), "linear")
        array([0., 1., 3., 5., 7., 8.], dtype=float32)
    """
    image = as_array("image", image)
    target = _target(image, shape)
    rule = Resize(_method(method), flag("antialias", antialias))
    _check_precision(precision)
    changing = tuple([axis for axis, size in enumerate(target) if size != image.shape[axis]])
    return _resample(image, rule, changing, target)


@traceable(parameters=("scale", "translation"))
def scale_and_translate(
    image: Array,
    shape: Sequence[int],
    spatial_dims: Sequence[int],
    scale: Reals,
    translation: Reals,
    method: str | enum.Enum,
    antialias: bool = True,
    precision: Any = "highest",
) -> Array:
    """Resample as ``jax.image.scale_and_translate`` does, at its float32 positions.

    Output o samples the input at ``(o + 0.5 - translation) / scale``, and is 0 outside it. With
    torch and JAX, `scale` and `translation` have gradients, and may be traced or mapped.

    Args:
        image: An array of any dtype and rank.
        shape: The result's whole shape. It differs from the image's only along `spatial_dims`.
        spatial_dims: The axes to resample.
        scale: A number for each of `spatial_dims`. A negative one mirrors, with no antialiasing.
        translation: A number for each of `spatial_dims`, in output pixels.
        method: As for `resize`, but not nearest.
        antialias, precision: As for `resize`.

    Returns:
        An array of `shape`, with the dtype that `resize` gives.

    Example:
        >>> scale_and_translate([1, 2, 3], (4,), (0,), [-1], [3], "linear")
        array([3., 2., 1., 0.], dtype=float32)
    """
    given, image = image, as_array("image", image)
    target = _target(image, shape)
    count = len(_listed("spatial_dims", spatial_dims))
    axes = _spatial_dims(image.shape, spatial_dims) if count else ()
    if any(size != image.shape[axis] for axis, size in enumerate(target) if axis not in axes):
        raise ValueError(
            f"shape must equal the image's, {image.shape}, outside spatial_dims {axes}, "
            f"got {shape!r}"
        )
    if _method(method) == "nearest":
        raise ValueError(f"method must interpolate, as 'linear' does, got {method!r}")
    _check_precision(precision)

    def rule_at(scale: Reals, translation: Reals) -> Rule:
        return ScaleAndTranslate(
            _method(method),
            flag("antialias", antialias),
            in_array_order(axes, reals("scale", scale, count)),
            in_array_order(axes, reals("translation", translation, count)),
        )

    def request_at(scale: Reals, translation: Reals) -> Resample:
        return _request(image, rule_at(scale, translation), axes, target)

    if moves(_listed("scale", scale), _listed("translation", translation)) and axes:
        return run_moving(request_at, "image", given, image, scale, translation, axes)
    return _resample(image, rule_at(scale, translation), axes, target)


def _resample(image: Array, rule: Rule, axes: tuple[int, ...], target: Shape) -> Array:
    if not axes:  # a copy, which an added axis lets an array of any rank make
        copy = Resample(Resize("nearest", False), (0,), (1,), (1,), _result(image, rule))
        return run(copy, image[None])[0, ...]
    return run(_request(image, rule, axes, target), image)


def _result(image: Array, rule: Rule) -> str:
    dtype_name = dtype_name_of("image", image)
    promotes = not rule.picks and (dtype_name == "bool" or dtype_name in INTEGERS)
    result = ("float64" if dtype_name in NARROWED else "float32") if promotes else dtype_name
    return result if is_jax(image) else NARROWED.get(result, result)  # or by jax_enable_x64


def _request(image: Array, rule: Rule, axes: tuple[int, ...], target: Shape) -> Resample:
    axes, source = resampled_axes("image", image.shape, axes, None)
    sizes = tuple([target[axis] for axis in axes])
    return resample_request(rule, axes, source, sizes, _result(image, rule))


def _listed(name: str, value: Any) -> Any:
    if not is_sequence(value):
        raise TypeError(f"{name} must be a sequence or a 1-D array, got {value!r}")
    return value


def _target(image: Array, shape: Sequence[int]) -> Shape:
    if len(_listed("shape", shape)) != image.ndim:
        raise ValueError(
            f"shape must have a length for each axis of the image, {image.shape}, got {shape!r}"
        )
    return integers("shape", shape, image.ndim, 0)


def _spatial_dims(shape: Shape, spatial_dims: Sequence[int]) -> tuple[int, ...]:
    try:
        return spatial_axes(shape, spatial_dims, None)
    except (TypeError, ValueError) as error:
        raise type(error)(f"spatial_dims: {error}") from None


def _method(method: Any) -> str:
    name = method.name.replace("_", "-") if isinstance(method, enum.Enum) else method
    return METHODS[one_of("method", name, METHODS)]


def _check_precision(precision: Any) -> None:
    is_pair = isinstance(precision, tuple | list) and len(precision) == 2
    for item in precision if is_pair else [precision]:
        if item is not None:
            one_of("precision", item.name if isinstance(item, enum.Enum) else item, _PRECISIONS)
