"""``torch.nn.functional.unfold`` and ``fold``."""

import math

from cuops.arrays import Array, as_array, element_of
from cuops.compat.torch.dispatch import torch_function
from cuops.compat.torch.windows import channels_first, numbers, slides
from cuops.compat.windows import fitting, folded_columns, last_axes
from cuops.ops.arguments import Ints
from cuops.plans.patches import ExtractPatches
from cuops.plans.windows import exchanged
from cuops.run import run


@torch_function()
def unfold(
    input: Array, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Array:
    """Extract patches as ``torch.nn.functional.unfold`` does.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype.
        kernel_size: The size of a patch: one number, or one for each axis, like the next three.
        dilation: The distance between the taps of a patch.
        padding: The zeros added on both sides.
        stride: The distance between patches.

    Returns:
        An array of shape ``(N, C * kh * kw, patches)``, without ``N`` if `input` has none.

    Example:
        >>> unfold([[[1, 2, 3], [4, 5, 6]]], 2).tolist()
        [[1, 2], [2, 3], [4, 5], [5, 6]]
    """
    x = channels_first(input, 2)
    axes = last_axes(x.shape, 2)
    windows = fitting(
        slides(kernel_size, stride, padding, dilation, 2), x.shape[-2:], "kernel_size"
    )
    patches = run(ExtractPatches(axes, tuple(map(exchanged, windows)), element_of("input", x)), x)
    shape = patches.shape
    return patches.reshape(*shape[:-5], math.prod(shape[-5:-2]), math.prod(shape[-2:]))


@torch_function()
def fold(
    input: Array,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Ints = 0,
    stride: Ints = 1,
) -> Array:
    """Add patches into an image as ``torch.nn.functional.fold`` does.

    Args:
        input: An array laid out as `unfold` returns it.
        output_size: The image's height and width.
        kernel_size, dilation, padding, stride: As given to `unfold`.

    Returns:
        An array of shape ``(N, C, *output_size)``, without ``N`` if `input` has none.

    Example:
        >>> fold([[1.0, 2.0], [2.0, 3.0]], (1, 3), (1, 2))
        array([[[1., 4., 3.]]])
    """
    columns = as_array("input", input)
    if columns.ndim not in (2, 3):
        raise ValueError(
            f"input must have shape (N, C * kh * kw, L) or (C * kh * kw, L), got {columns.shape}"
        )
    sizes = numbers("output_size", output_size, 2, 0)
    windows = fitting(slides(kernel_size, stride, padding, dilation, 2), sizes, "kernel_size")
    return folded_columns(columns, windows, "kernel_size")
