"""``torch.nn.functional.max_pool1d``, ``max_pool2d`` and ``max_pool3d``."""

import math
from typing import Any

from cuops.arrays import Array
from cuops.compat.torch.dispatch import torch_function
from cuops.compat.torch.windows import channels_first, slides
from cuops.compat.windows import fitting, last_axes, pooled
from cuops.ops.arguments import Ints, flag


@torch_function()
def max_pool1d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` along one axis.

    Args:
        input: An array of shape ``(N, C, L)`` or ``(C, L)``.
        kernel_size, stride, padding, dilation, ceil_mode, return_indices: As for `max_pool2d`.

    Example:
        >>> max_pool1d([[1, 5, 2]], 2, ceil_mode=True).tolist()
        [[5, 2]]
    """
    return _max_pool(1, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


@torch_function()
def max_pool2d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Pool as ``torch.nn.functional.max_pool2d`` does, except that the first NaN wins.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype but complex.
        kernel_size: The window's size: one number, or one for each axis, like the next three.
        stride: The step between windows. None is `kernel_size`.
        padding: Added on both sides. It never wins, and no window may hold padding alone.
        dilation: The step between the elements of a window.
        ceil_mode: Whether a last window may hang over the end.
        return_indices: Whether to return the indices too.

    Returns:
        The maxima, or those and their int64 positions, row-major within each channel.

    Example:
        >>> max_pool2d([[[1, 5], [3, 4]]], 2, return_indices=True)
        (array([[[5]]]), array([[[1]]]))
    """
    return _max_pool(2, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def _in_float32(device: str, given: dict[str, Any]) -> bool:
    return device == "cpu" and not given.get("return_indices")


@torch_function(_in_float32)
def max_pool3d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """`max_pool2d` along three axes.

    Args:
        input: An array of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
        kernel_size, stride, padding, dilation, ceil_mode, return_indices: As for `max_pool2d`.

    Example:
        >>> max_pool3d([[[[1, 5]], [[7, 4]]]], (2, 1, 1)).tolist()
        [[[[7, 5]]]]
    """
    return _max_pool(3, input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)


def _max_pool(
    count: int,
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    x = channels_first(input, count)
    axes = last_axes(x.shape, count)
    if stride is None or (isinstance(stride, list | tuple) and not stride):
        stride = kernel_size
    checked = slides(kernel_size, stride, padding, dilation, count)
    windows = fitting(checked, x.shape[-count:], "kernel_size", flag("ceil_mode", ceil_mode))
    if flag("return_indices", return_indices):
        return pooled("input", x, axes, windows, "spatial")
    # The indices are written anyway, so they are kept small.
    small = math.prod([window.taps for window in windows]) <= 256
    return pooled("input", x, axes, windows, *(("window", "uint8") if small else ("spatial",)))[0]
