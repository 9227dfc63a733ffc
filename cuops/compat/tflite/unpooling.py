"""The max unpooling of TFLite's GPU delegate."""

import math

from cuops.arrays import Array, element_of
from cuops.ops.arguments import Ints, wholes
from cuops.ops.indices import values_and_indices
from cuops.ops.traceable import traceable
from cuops.ops.windows import Padding, explicit_paddings
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.elements import FLOATS, INTEGERS
from cuops.plans.pooling import CellUnpool
from cuops.plans.windows import Window
from cuops.run import run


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
    if element_of("indices", indices) not in INTEGERS + FLOATS:
        raise TypeError(f"indices must have an integer or float dtype, got {indices.dtype}")
    count = x.ndim - 2
    kernel = wholes("kernel", kernel, count)
    if math.prod(kernel) >= AXIS_LIMIT:
        raise ValueError(f"kernel must hold fewer than 2**31 elements, got {kernel}")
    sizes = (None,) * count if output_size is None else wholes("output_size", output_size, count, 0)
    strides, paddings = wholes("strides", strides, count), explicit_paddings(padding, count)
    cells = tuple(map(_cells, x.shape[1:-1], strides, paddings, sizes))
    return run(
        CellUnpool(tuple(range(1, count + 1)), cells, element_of("x", x), kernel), x, indices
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
