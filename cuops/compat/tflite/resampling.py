"""LiteRT's RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

from cuops.arrays import Array, element_of
from cuops.compat.images import HEIGHT_AND_WIDTH, check_one_alignment, image_batch, image_size
from cuops.ops.arguments import Ints, flag, one_of
from cuops.ops.traceable import traceable
from cuops.plans.conventions.tensorflow_ops import Nearest
from cuops.plans.conventions.tflite import QUANTIZED, VARIANTS, ByteNearest, ResizeBilinear
from cuops.plans.elements import ELEMENTS, STORAGE
from cuops.plans.resample import Resample
from cuops.run import run

_ELEMENTS = ("float32", *QUANTIZED)


@traceable()
def resize_bilinear(
    x: Array,
    size: Ints,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    *,
    variant: str = "optimized",
) -> Array:
    """Resize as LiteRT (TFLite) does: integers bit for bit, and float32 within rounding.

    Where LiteRT's fixed-point positions drift past the last pixel, it reads other memory (int8 and
    int16, as from 33 to 513 pixels). This function repeats the last pixel there.

    Args:
        x: Shape ``(batch, height, width, channels)``; float32, uint8, int8 or int16.
        size: The result's height and width.
        align_corners: Put the first and last outputs on the first and last inputs.
        half_pixel_centers: Sample at pixel centres. It excludes `align_corners`.
        variant: Which of LiteRT's kernels to follow: ``"optimized"``, ``"reference"``, or
            ``"xnnpack"``, which its Python interpreter runs by default.

    Returns:
        An array of the same dtype, with shape ``(batch, *size, channels)``.

    Example:
        >>> import numpy as np
        >>> row = np.array([0, 5], np.uint8).reshape(1, 1, 2, 1)
        >>> resize_bilinear(row, (1, 4)).ravel()
        array([0, 3, 5, 5], dtype=uint8)
    """
    x = image_batch("x", x, _ELEMENTS)
    target = image_size(size)
    rule = ResizeBilinear(
        flag("align_corners", align_corners),
        flag("half_pixel_centers", half_pixel_centers),
        one_of("variant", variant, VARIANTS),
    )
    check_one_alignment(rule.align_corners, rule.half_pixel_centers)
    return run(Resample(rule, HEIGHT_AND_WIDTH, x.shape[1:3], target, element_of("x", x)), x)


@traceable()
def resize_nearest_neighbor(
    x: Array, size: Ints, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    """Pick the pixels that LiteRT's (TFLite's) optimised kernel picks.

    With neither flag, it places 8-bit data in fixed point, and can pick other pixels than for
    wider types.

    Args:
        x: Shape ``(batch, height, width, channels)``, of any dtype.
        size: The result's height and width.
        align_corners: Step by ``(in - 1) / (out - 1)``, and round to the nearest pixel.
        half_pixel_centers: Add half a pixel to each output's position. Both flags may be set.

    Returns:
        An array of the same dtype, with shape ``(batch, *size, channels)``.

    Example:
        >>> resize_nearest_neighbor([[[[1], [2], [3], [4]]]], (1, 2)).ravel()
        array([1, 3])
    """
    x = image_batch("x", x, ELEMENTS)
    target = image_size(size)
    flags = flag("align_corners", align_corners), flag("half_pixel_centers", half_pixel_centers)
    element = element_of("x", x)
    rule = ByteNearest() if STORAGE[element].itemsize == 1 and not any(flags) else Nearest(*flags)
    return run(Resample(rule, HEIGHT_AND_WIDTH, x.shape[1:3], target, element), x)
