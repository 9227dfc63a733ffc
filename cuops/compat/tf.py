"""Drop-ins for TensorFlow's functions."""

import math
from typing import Any, NamedTuple

import numpy as np

from cuops.compat.arguments import (
    HEIGHT_AND_WIDTH,
    check_one_alignment,
    image_batch,
    image_size,
    pair,
)
from cuops.compat.windows import pooled
from cuops.core.arguments import (
    Ints,
    Reals,
    flag,
    integers,
    is_sequence,
    is_set,
    one_of,
    reals,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, dtype_name_of, is_instance, parse_dtype
from cuops.core.dispatch import run
from cuops.core.shapes import Shape
from cuops.core.traceable import traceable
from cuops.core.windows import Window, sliding
from cuops.patches.plan import ExtractPatches
from cuops.pooling.plan import index_count
from cuops.resample.conventions.tensorflow import (
    IMAGE_DTYPES,
    KERNEL_FILTERS,
    METHODS,
    Area,
    Bicubic,
    Bilinear,
    Nearest,
    ResizeOp,
    ScaleAndTranslate,
    resize_rule,
)
from cuops.resample.plan import Resample, Rule

__all__ = [
    "extract_patches",
    "extract_volume_patches",
    "max_pool_with_argmax",
    "resize",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_nearest_neighbor",
    "scale_and_translate",
    "scale_and_translate_grad",
]


@traceable()
def resize(
    images: Array,
    size: Ints,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Array:
    """Resize as ``tf.image.resize`` does.

    Args:
        images: Shape ``(batch, height, width, channels)``, or one image without the batch axis;
            floats, signed integers, uint8 or uint16.
        size: The result's height and width.
        method: ``bilinear``, ``nearest``, ``bicubic``, ``area``, ``lanczos3``, ``lanczos5``,
            ``gaussian`` or ``mitchellcubic``, which are the values of ``tf.image.ResizeMethod``.
        preserve_aspect_ratio: Scale both axes by one factor, the largest that fits within `size`.
        antialias: Whether the filter widens when shrinking. Nearest and area have none to widen.
        name: TensorFlow's label for the graph's node, which has no effect on the result.

    Returns:
        A float32 array of the rank of `images`. Nearest keeps the dtype.

    Example:
        >>> import numpy as np
        >>> resize(np.zeros((480, 640, 3), np.uint8), (224, 224), preserve_aspect_ratio=True).shape
        (168, 224, 3)
    """
    images = as_array("images", images)
    if images.ndim == 3:
        return resize(images[None], size, method, preserve_aspect_ratio, antialias)[0]
    if images.ndim != 4:
        raise ValueError(
            f"images must have shape (batch, height, width, channels) or (height, width, "
            f"channels), got {images.shape}"
        )
    rule = resize_rule(one_of("method", method, METHODS), flag("antialias", antialias))
    return _resample(rule, images, size, flag("preserve_aspect_ratio", preserve_aspect_ratio))


@traceable()
def resize_bilinear(
    images: Array,
    size: Ints,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Array:
    """Resize as ``tf.compat.v1.image.resize_bilinear`` does.

    With neither flag, output o samples the input at ``o * in / out``, which shifts the image.

    Args:
        images: Shape ``(batch, height, width, channels)``; floats, signed integers, uint8 or
            uint16.
        size: The result's height and width.
        align_corners: Put the first and last outputs on the first and last inputs.
        name: TensorFlow's label for the graph's node, which has no effect on the result.
        half_pixel_centers: Sample at pixel centres. It excludes `align_corners`.

    Returns:
        A float32 array of shape ``(batch, *size, channels)``.

    Example:
        >>> resize_bilinear([[[[0], [4]]]], (1, 4)).ravel()
        array([0., 2., 4., 4.], dtype=float32)
    """
    return _resample(_op(Bilinear, align_corners, half_pixel_centers), images, size)


@traceable()
def resize_bicubic(
    images: Array,
    size: Ints,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Array:
    """Resize as ``tf.compat.v1.image.resize_bicubic`` does.

    Args:
        images, size, align_corners, name: As for `resize_bilinear`.
        half_pixel_centers: Sample at pixel centres, with Keys' a = -0.5 and weights renormalised
            at the edges. Without it, a = -0.75 and edge pixels repeat.

    Returns:
        A float32 array of shape ``(batch, *size, channels)``.

    Example:
        >>> resize_bicubic([[[[0], [4]]]], (1, 4)).ravel()
        array([0.   , 2.   , 4.   , 4.375], dtype=float32)
    """
    return _resample(_op(Bicubic, align_corners, half_pixel_centers), images, size)


@traceable()
def resize_nearest_neighbor(
    images: Array,
    size: Ints,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Array:
    """Resize as ``tf.compat.v1.image.resize_nearest_neighbor`` does.

    Args:
        images, size, align_corners, name, half_pixel_centers: As for `resize_bilinear`.

    Returns:
        An array of the same dtype, with shape ``(batch, *size, channels)``.

    Example:
        >>> resize_nearest_neighbor([[[[1], [2], [3], [4]]]], (1, 2)).ravel()
        array([1, 3])
    """
    return _resample(_op(Nearest, align_corners, half_pixel_centers), images, size)


@traceable()
def resize_area(
    images: Array, size: Ints, align_corners: bool = False, name: str | None = None
) -> Array:
    """Resize as ``tf.compat.v1.image.resize_area`` does: each output is the mean of what it covers.

    Args:
        images, size, name: As for `resize_bilinear`.
        align_corners: Make each output ``(in - 1) / (out - 1)`` pixels wide.

    Returns:
        A float32 array of shape ``(batch, *size, channels)``.

    Example:
        >>> resize_area([[[[1], [2], [3], [4]]]], (1, 2)).ravel()
        array([1.5, 3.5], dtype=float32)
    """
    return _resample(_op(Area, align_corners, False), images, size)


def _op(kind: type[ResizeOp], align_corners: bool | None, half_pixel_centers: bool | None) -> Rule:
    flags = is_set("align_corners", align_corners), is_set("half_pixel_centers", half_pixel_centers)
    check_one_alignment(*flags)
    return kind(*flags)


def _resample(rule: Rule, images: Array, size: Ints, keeps_aspect: bool = False) -> Array:
    images = image_batch("images", images, IMAGE_DTYPES)
    source, target = images.shape[1:3], image_size(size)
    if keeps_aspect:
        target = _fitted(source, target)
    result = dtype_name_of("images", images) if rule.picks else "float32"
    return run(Resample(rule, HEIGHT_AND_WIDTH, source, target, result), images)


def _fitted(source: Shape, bounds: Shape) -> Shape:
    lengths, limits = np.array([[int(n) for n in sizes] for sizes in (source, bounds)], np.float32)
    height, width = map(int, np.rint(lengths * (limits / lengths).min()))
    if not (height and width):
        raise ValueError(
            f"size must leave images of {source} pixels a row and a column under "
            f"preserve_aspect_ratio, got {bounds}, which gives {(height, width)}"
        )
    return height, width


_FLOAT32_UNDERFLOW = 2.0**-150  # the largest number that rounds to 0


@traceable("scale", "translation")
def scale_and_translate(
    images: Array,
    size: Ints,
    scale: Reals,
    translation: Reals,
    kernel_type: str | None = "lanczos3",
    antialias: bool | None = True,
    name: str | None = None,
) -> Array:
    """Resample images as ``tf.raw_ops.ScaleAndTranslate`` does, at its float32 positions.

    Output o samples the input at ``(o + 0.5 - translation) / scale``, and is 0 outside it.

    Args:
        images: Shape ``(batch, height, width, channels)``; floats, signed integers, uint8 or
            uint16.
        size: The result's height and width.
        scale: Two numbers above 0, for height and width.
        translation: Two numbers, in output pixels.
        kernel_type: ``lanczos1``, ``lanczos3``, ``lanczos5``, ``gaussian``, ``box``,
            ``triangle``, ``keyscubic`` or ``mitchellcubic``, in any letter case.
        antialias: Whether the kernel widens when shrinking.
        name: TensorFlow's label for the graph's node, which has no effect on the result.

    Returns:
        A float32 array of shape ``(batch, *size, channels)``.

    Example:
        >>> import numpy as np
        >>> row = np.array([0, 4, 8], np.uint8).reshape(1, 1, 3, 1)
        >>> scale_and_translate(row, (1, 6), (1, 2), (0, 0), "triangle").ravel()
        array([0., 1., 3., 5., 7., 8.], dtype=float32)
    """
    images = image_batch("images", images, IMAGE_DTYPES)
    target = image_size(size)
    rule = _rule(scale, translation, kernel_type, antialias)
    return run(Resample(rule, HEIGHT_AND_WIDTH, images.shape[1:3], target, "float32"), images)


@traceable("scale", "translation", arrays=2)
def scale_and_translate_grad(
    grads: Array,
    original_image: Array,
    scale: Reals,
    translation: Reals,
    kernel_type: str | None = "lanczos3",
    antialias: bool | None = True,
    name: str | None = None,
) -> Array:
    """The gradient of `scale_and_translate`, as ``tf.raw_ops.ScaleAndTranslateGrad``.

    Args:
        grads: float32, with the shape of the forward call's result.
        original_image: The forward call's input. Only its height and width are read.
        scale, translation, kernel_type, antialias: As in the forward call.
        name: TensorFlow's label for the graph's node, which has no effect on the result.

    Returns:
        A float32 array with the batch and channels of `grads` and the size of `original_image`.

    Example:
        >>> import numpy as np
        >>> grads, image = np.ones((1, 1, 6, 1), "f4"), np.zeros((1, 1, 3, 1), "f4")
        >>> scale_and_translate_grad(grads, image, (1, 2), (0, 0), "triangle").ravel()
        array([2., 2., 2.], dtype=float32)
    """
    grads = image_batch("grads", grads, ["float32"])
    source = image_batch("original_image", original_image, IMAGE_DTYPES).shape[1:3]
    rule = _rule(scale, translation, kernel_type, antialias)
    request = Resample(rule, HEIGHT_AND_WIDTH, source, grads.shape[1:3], "float32", transposed=True)
    return run(request, grads)


def _rule(
    scale: Reals, translation: Reals, kernel_type: str | None, antialias: bool | None
) -> ScaleAndTranslate:
    scales = reals("scale", pair("scale", scale), 2, positive=True)
    if min(scales) <= _FLOAT32_UNDERFLOW:
        raise ValueError(f"scale must be above 0 as a float32, got {scale!r}")
    return ScaleAndTranslate(
        scales,
        reals("translation", pair("translation", translation), 2),
        one_of("kernel_type", "lanczos3" if kernel_type is None else kernel_type, KERNEL_FILTERS),
        antialias is None or flag("antialias", antialias),
    )


@traceable()
def extract_patches(
    images: Array, sizes: Ints, strides: Ints, rates: Ints, padding: str, name: str | None = None
) -> Array:
    """Extract patches as ``tf.image.extract_patches`` does.

    Args:
        images: An array of shape ``(N, H, W, C)``, of any dtype.
        sizes: ``[1, rows, columns, 1]``, the size of a patch.
        strides: ``[1, rows, columns, 1]``, the distance between patches.
        rates: ``[1, rows, columns, 1]``, the distance between the taps of a patch.
        padding: ``"VALID"``, or ``"SAME"``, which pads with zeros.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        An array of shape ``(N, gh, gw, rows * columns * C)``. Under ``"VALID"``, a patch that is
        too large gives an empty grid, or an error if it is so by two strides or more.

    Example:
        >>> import numpy as np
        >>> images = np.arange(8).reshape(1, 2, 4, 1)
        >>> extract_patches(images, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
        array([[[[0, 1, 4, 5],
                 [2, 3, 6, 7]]]])
    """
    images = batch_of("images", images, 2)
    slide = spatial("sizes", sizes, 2), spatial("strides", strides, 2), spatial("rates", rates, 2)
    return _patches("images", images, windows_of(images, "sizes and rates", *slide, padding))


@traceable()
def extract_volume_patches(
    input: Array, ksizes: Ints, strides: Ints, padding: str, name: str | None = None
) -> Array:
    """Extract patches as ``tf.extract_volume_patches`` does.

    Args:
        input: An array of shape ``(N, D, H, W, C)``, of any dtype.
        ksizes: ``[1, planes, rows, columns, 1]``, the size of a patch.
        strides: ``[1, planes, rows, columns, 1]``, the distance between patches.
        padding: ``"VALID"``, or ``"SAME"``, which pads with zeros. Unlike in `extract_patches`,
            it also centres patches that do not reach across the volume.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        An array of shape ``(N, gd, gh, gw, planes * rows * columns * C)``.

    Example:
        >>> import numpy as np
        >>> line = np.arange(8).reshape(1, 1, 1, 8, 1)
        >>> extract_volume_patches(line, [1, 1, 1, 2, 1], [1, 1, 1, 4, 1], "SAME").tolist()
        [[[[[1, 2], [5, 6]]]]]
    """
    x = batch_of("input", input, 3)
    slide = spatial("ksizes", ksizes, 3), spatial("strides", strides, 3), 1
    windows = windows_of(x, "ksizes", *slide, padding)
    return _patches("input", x, tuple(map(_centred, windows)) if padding == "SAME" else windows)


def _centred(window: Window) -> Window:
    spare = window.size - (window.grid - 1) * window.stride - window.extent
    return window._replace(before=-(spare // 2)) if spare > 0 else window


def _patches(name: str, x: Array, windows: tuple[Window, ...]) -> Array:
    cut = len(windows) + 1
    if is_instance(x, "dask.array", "Array"):
        x = x.rechunk({cut: -1})  # channels become the fastest part of one axis, in unequal chunks
    patches = run(ExtractPatches(tuple(range(1, cut)), windows, dtype_name_of(name, x)), x)
    return patches.reshape(*patches.shape[:cut], math.prod(patches.shape[cut:]))


class MaxPoolWithArgmax(NamedTuple):
    output: Array
    argmax: Array


@traceable(pair=MaxPoolWithArgmax)
def max_pool_with_argmax(
    input: Array,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str = "NHWC",
    output_dtype: Any = "int64",
    include_batch_in_index: bool = False,
    name: str | None = None,
) -> MaxPoolWithArgmax:
    """Pool as ``tf.nn.max_pool_with_argmax`` does, except that the first NaN wins.

    Args:
        input: An array of shape ``(N, H, W, C)``, of any dtype but complex.
        ksize: The window's size: one number, two, or ``[1, rows, columns, 1]``.
        strides: The step between windows, in the same forms.
        padding: ``"VALID"`` or ``"SAME"``.
        data_format: Only ``"NHWC"``, as in TensorFlow.
        output_dtype: The indices' dtype, int32 or int64: NumPy's, TensorFlow's or its name.
        include_batch_in_index: Whether indices count through the batch, or within each image.
        name: TensorFlow's name for the op. It has no effect.

    Returns:
        The named pair of ``output``, the maxima, and ``argmax``, their row-major positions.

    Example:
        >>> max_pool_with_argmax([[[[1], [5]], [[3], [4]]]], 2, 2, "VALID")
        MaxPoolWithArgmax(output=array([[[[5]]]]), argmax=array([[[[1]]]]))
    """
    x = batch_of("input", input, 2)
    if not isinstance(data_format, str) or data_format != "NHWC":
        raise ValueError(f"data_format must be 'NHWC', got {data_format!r}")
    windows = windows_of(x, "ksize", _pair("ksize", ksize), _pair("strides", strides), 1, padding)
    index = "flat" if flag("include_batch_in_index", include_batch_in_index) else "sample"
    dtype_name = parse_dtype("output_dtype", getattr(output_dtype, "name", output_dtype))
    if dtype_name not in ("int32", "int64"):
        raise TypeError(f"output_dtype must be int32 or int64, got {dtype_name}")
    if dtype_name == "int32" and index_count(x.shape, (1, 2), windows, index) > 2**31:
        raise ValueError(f"output_dtype must be int64 to index shape {x.shape}, got int32")
    return MaxPoolWithArgmax(*pooled("input", x, (1, 2), windows, index, dtype_name))


def _pair(name: str, value: Any) -> tuple[int, ...]:
    length = len(value) if is_sequence(value) else 1
    if length in (1, 2):
        return integers(name, value, length) * (2 // length)
    return spatial(name, value, 2)


def batch_of(name: str, value: object, count: int) -> Array:
    """The argument as a channels-last batch with `count` spatial axes, 2 or 3."""
    x = as_array(name, value)
    if x.ndim != count + 2:
        depth = "D, " * (count - 2)
        raise ValueError(f"{name} must have shape (N, {depth}H, W, C), got {x.shape}")
    return x


def spatial(name: str, value: Any, count: int) -> tuple[int, ...]:
    """The `count` numbers in the middle of ``[1, ..., 1]``."""
    numbers = integers(name, value, len(value)) if is_sequence(value) else ()
    if len(numbers) != count + 2 or (numbers[0], numbers[-1]) != (1, 1):
        planes = "planes, " * (count - 2)
        raise ValueError(f"{name} must be [1, {planes}rows, columns, 1], got {value!r}")
    return numbers[1:-1]


def windows_of(
    x: Array, name: str, taps: tuple[int, ...], strides: Ints, rates: Ints, padding: str
) -> tuple[Window, ...]:
    """The windows over the batch `x`. `name` gave their size."""
    if not isinstance(padding, str) or padding not in ("VALID", "SAME"):
        raise ValueError(f"padding must be 'VALID' or 'SAME', got {padding!r}")
    count = len(taps)
    slides = sliding(name, taps, strides, rates, padding, count)
    axes = spatial_axes(x.shape, range(1, count + 1))
    windows = tuple([slide.over(x.shape[a]) for slide, a in zip(slides, axes, strict=True)])
    if padding == "VALID" and any(w.extent >= w.size + 2 * w.stride for w in windows):
        raise ValueError(
            f"{name} must give a patch that fits shape {x.shape} under 'VALID' padding, "
            f"got one that reaches across {tuple(w.extent for w in windows)}"
        )
    return windows
