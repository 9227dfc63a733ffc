"""Drop-ins for TFLite's operators."""

import math

from cuops.compat.arguments import HEIGHT_AND_WIDTH, check_one_alignment, image_batch, image_size
from cuops.core.arguments import Ints, flag, integers, one_of
from cuops.core.arrays import Array, dtype_name_of
from cuops.core.dispatch import run
from cuops.core.dtypes import DTYPE_NAMES, FLOATS, INTEGERS, STORAGE
from cuops.core.shapes import AXIS_LIMIT
from cuops.core.traceable import traceable
from cuops.core.windows import Padding, Window, explicit_paddings
from cuops.pooling.api import values_and_indices
from cuops.pooling.plan import CellUnpool
from cuops.resample.conventions.tensorflow import Nearest
from cuops.resample.conventions.tflite import QUANTIZED, VARIANTS, ByteNearest, ResizeBilinear
from cuops.resample.plan import Resample

__all__ = ["max_unpooling", "resize_bilinear", "resize_nearest_neighbor"]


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
    return run(Resample(rule, HEIGHT_AND_WIDTH, x.shape[1:3], target, dtype_name_of("x", x)), x)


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
    x = image_batch("x", x, DTYPE_NAMES)
    target = image_size(size)
    flags = flag("align_corners", align_corners), flag("half_pixel_centers", half_pixel_centers)
    dtype_name = dtype_name_of("x", x)
    rule = (
        ByteNearest() if STORAGE[dtype_name].itemsize == 1 and not any(flags) else Nearest(*flags)
    )
    return run(Resample(rule, HEIGHT_AND_WIDTH, x.shape[1:3], target, dtype_name), x)


@traceable(arrays=2)
def max_unpooling(
    x: Array,
    indices: Array,
    kernel: Ints,
    strides: Ints,
    padding: Padding = 0,
    output_size: Ints | None = None,
) -> Array:
    """Unpool as TFLite's GPU delegate does, which is not as `cuops.max_unpool` does.

    Along each axis, output X reads only source ``(X + after) // stride``, and is 0 unless that
    source's index names X. So where the kernel is larger than the stride, some maxima are lost.

    Args:
        x: An array of shape (N, H, W, C) or (N, H, W, D, C), of any dtype.
        indices: Positions in the kernel, depth fastest, in the shape of `x`. Floats are truncated
            toward zero. An index that names no output drops its value.
        kernel: The pooling window: one number, or one for each spatial axis.
        strides: The step between windows.
        padding: An int, or an int or (before, after) for each axis.
        output_size: The spatial size of the result. None is ``in * stride - before - after``.

    Returns:
        An array with the dtype of `x`.

    Example:
        >>> max_unpooling([[[[5], [8]]]], [[[[1.1], [2.1]]]], 2, 2)[0, :, :, 0]
        array([[0, 5, 0, 0],
               [0, 0, 8, 0]])
    """
    x, indices = values_and_indices("x", x, indices)
    if x.ndim not in (4, 5):
        raise ValueError(f"x must have shape (N, H, W, C) or (N, H, W, D, C), got {x.shape}")
    if dtype_name_of("indices", indices) not in INTEGERS + FLOATS:
        raise TypeError(f"indices must have an integer or float dtype, got {indices.dtype}")
    count = x.ndim - 2
    kernel = integers("kernel", kernel, count)
    if math.prod(kernel) >= AXIS_LIMIT:
        raise ValueError(f"kernel must hold fewer than 2**31 elements, got {kernel}")
    sizes = (
        (None,) * count if output_size is None else integers("output_size", output_size, count, 0)
    )
    strides, paddings = integers("strides", strides, count), explicit_paddings(padding, count)
    cells = tuple(map(_cells, x.shape[1:-1], strides, paddings, sizes))
    return run(
        CellUnpool(tuple(range(1, count + 1)), cells, dtype_name_of("x", x), kernel), x, indices
    )


def _cells(grid: int, stride: int, padding: tuple[int, int], size: int | None) -> Window:
    """Windows as wide as the stride. The delegate shifts them by the padding at the far end."""
    before, after = padding
    if size is None:
        size = grid * stride - before - after
    if size < 0:
        raise ValueError(f"padding must total at most in * stride, {grid * stride}, got {padding}")
    if size + after >= AXIS_LIMIT or grid * stride >= AXIS_LIMIT:
        padded = max(size + after, grid * stride)
        raise ValueError(
            f"strides, padding and output_size must keep an axis shorter than 2**31, got {padded}"
        )
    return Window(size, stride, stride, 1, after, grid)
