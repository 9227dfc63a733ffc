"""``tf.image.resize``, and the four resize ops of ``tf.compat.v1.image``."""

import numpy as np

from cuops.arrays import Array, as_array, element_of
from cuops.compat.images import HEIGHT_AND_WIDTH, check_one_alignment, image_batch, image_size
from cuops.ops.arguments import Ints, flag, is_set, one_of
from cuops.ops.traceable import traceable
from cuops.plans.base import Shape
from cuops.plans.conventions.tensorflow import IMAGE_ELEMENTS, METHODS, resize_rule
from cuops.plans.conventions.tensorflow_ops import Area, Bicubic, Bilinear, Nearest, ResizeOp
from cuops.plans.resample import Resample, Rule
from cuops.run import run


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
    images = image_batch("images", images, IMAGE_ELEMENTS)
    source, target = images.shape[1:3], image_size(size)
    if keeps_aspect:
        target = _fitted(source, target)
    result = element_of("images", images) if rule.picks else "float32"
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
