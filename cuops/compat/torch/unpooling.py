"""``torch.nn.functional.max_unpool1d``, ``max_unpool2d`` and ``max_unpool3d``."""

from typing import Any

from cuops.arrays import Array
from cuops.compat.torch.dispatch import torch_function
from cuops.compat.torch.windows import channels_first, numbers
from cuops.compat.windows import unpooled
from cuops.ops.arguments import Ints, is_sequence, wholes
from cuops.ops.indices import values_and_indices
from cuops.plans.base import Shape


def _in_float32(device: str, given: dict[str, Any]) -> bool:
    return device == "cpu"


@torch_function(_in_float32, arrays=2)
def max_unpool1d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """`max_unpool2d` along one axis.

    Args:
        input: An array of shape ``(N, C, L)`` or ``(C, L)``.
        indices, kernel_size, stride, padding, output_size: As for `max_unpool2d`.

    Example:
        >>> max_unpool1d([[5, 2]], [[3, 0]], 2).tolist()
        [[2, 0, 0, 5]]
    """
    return _max_unpool(1, input, indices, kernel_size, stride, padding, output_size)


@torch_function(_in_float32, arrays=2)
def max_unpool2d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """Unpool as ``torch.nn.functional.max_unpool2d`` does.

    Args:
        input: An array of shape ``(N, C, H, W)`` or ``(C, H, W)``, of any dtype.
        indices: int64 positions anywhere in a channel of the result. Of values that share one,
            the last wins. One out of range raises IndexError, so the call waits for the GPU once.
        kernel_size, stride, padding: Those of the pooling. They only give the size.
        output_size: The result's spatial size, or the shape of a batch. It must be less than a
            stride from the default, ``(pooled - 1) * stride + kernel_size - 2 * padding``.

    Returns:
        An array with the dtype of `input`, and zero wherever no index points.

    Example:
        >>> max_unpool2d([[[5]]], [[[1]]], 2).tolist()
        [[[0, 5], [0, 0]]]
    """
    return _max_unpool(2, input, indices, kernel_size, stride, padding, output_size)


@torch_function(_in_float32, arrays=2)
def max_unpool3d(
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Ints | None = None,
) -> Array:
    """`max_unpool2d` along three axes.

    Args:
        input: An array of shape ``(N, C, D, H, W)`` or ``(C, D, H, W)``.
        indices, kernel_size, stride, padding, output_size: As for `max_unpool2d`.

    Example:
        >>> max_unpool3d([[[[5]]]], [[[[1]]]], (2, 1, 1)).tolist()
        [[[[0]], [[5]]]]
    """
    return _max_unpool(3, input, indices, kernel_size, stride, padding, output_size)


def _max_unpool(
    count: int,
    input: Array,
    indices: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    output_size: Ints | None,
) -> Array:
    x, indices = values_and_indices("input", channels_first(input, count), indices)
    taps = numbers("kernel_size", kernel_size, count)
    strides = taps if stride is None else numbers("stride", stride, count)
    axes = zip(x.shape[-count:], strides, taps, numbers("padding", padding, count, 0), strict=True)
    size = tuple([(grid - 1) * step + kernel - 2 * pad for grid, step, kernel, pad in axes])
    if output_size is not None:
        size = _chosen(output_size, size, strides)
    size = wholes("the size that kernel_size, stride and padding give", size, count, 0)
    return unpooled("input", x, indices, x.ndim - count, size)


def _chosen(output_size: Any, default: Shape, strides: Shape) -> Shape:
    count = len(default)
    with_batch = is_sequence(output_size) and len(output_size) == count + 2
    size = wholes("output_size", output_size[2:] if with_batch else output_size, count, 0)
    if any(abs(a - b) >= step for a, b, step in zip(size, default, strides, strict=True)):
        raise ValueError(
            f"output_size must differ from {default} by less than the stride, {strides}, "
            f"got {output_size!r}"
        )
    return size
