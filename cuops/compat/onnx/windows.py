"""ONNX's MaxPool, MaxUnpool and Col2Im. All lists of pads hold the befores, then the afters."""

from typing import Any

from cuops.arrays import Array, as_array
from cuops.compat.onnx.attributes import string_among
from cuops.compat.windows import fitting, folded_columns, last_axes, pooled, unpooled
from cuops.ops.arguments import Ints, flag, is_sequence, wholes
from cuops.ops.indices import values_and_indices
from cuops.ops.traceable import traceable
from cuops.ops.windows import Sliding, sliding
from cuops.plans.pooling import COLUMN_MAJOR
from cuops.plans.windows import dilated

_AUTO_PADS = ("notset", "same_upper", "same_lower", "valid")


@traceable()
def max_pool(
    X: Array,
    *,
    auto_pad: str | bytes = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    kernel_shape: Ints,
    pads: Ints | None = None,
    storage_order: int = 0,
    strides: Ints | None = None,
) -> tuple[Array, Array]:
    """Pool as ONNX's MaxPool does, except that the first NaN wins.

    Args:
        X: Shape ``(N, C, ...)`` with 1, 2 or 3 spatial axes, of any dtype but complex.
        auto_pad: ``NOTSET`` (use `pads`), ``VALID``, ``SAME_UPPER`` or ``SAME_LOWER``.
        ceil_mode: 1 lets a last window hang over the end.
        dilations: The step between the elements of a window, on each axis. None is 1.
        kernel_shape: The window's size on each axis.
        pads: The padding before each axis, then after each. No window may hold padding alone.
        storage_order: 1 counts the spatial part of the indices column-major.
        strides: The step between windows, on each axis. None is 1.

    Returns:
        ``Y``, the maxima, and ``Indices``, their int64 positions in all of `X`.

    Example:
        >>> max_pool([[[1, 5, 2], [4, 3, 6]]], kernel_shape=[2])[1].tolist()
        [[[1, 1], [3, 5]]]
    """
    x = as_array("X", X)
    count = _spatial_count(x)
    axes, sizes = last_axes(x.shape, count), x.shape[2:]
    slides = _slides("kernel_shape", kernel_shape, strides, dilations, pads, count)
    mode = string_among("auto_pad", auto_pad, _AUTO_PADS)
    if mode != "notset" and any(slide.padding != (0, 0) for slide in slides):
        raise ValueError(f"pads needs auto_pad='NOTSET', got {pads!r} with {auto_pad!r}")
    rounds_up = flag("ceil_mode", ceil_mode)
    if mode.startswith("same"):
        slides = tuple([_same(*axis, mode) for axis in zip(slides, sizes, strict=True)])
    windows = fitting(slides, sizes, "kernel_shape", rounds_up)
    index = COLUMN_MAJOR if flag("storage_order", storage_order) else "flat"
    return pooled("X", x, axes, windows, index)


@traceable(arrays=2)
def max_unpool(
    X: Array,
    I: Array,  # noqa: E741
    output_shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """Unpool as ONNX's MaxUnpool does.

    Args:
        X: Shape ``(N, C, ...)`` with any number of spatial axes, of any dtype.
        I: int64 row-major positions anywhere in the result. Of values that share one, the last
            wins. One out of range raises IndexError, so the call waits for the GPU once.
        output_shape: The whole shape of the result. None gives each spatial axis
            ``(pooled - 1) * stride + kernel - before - after``.
        kernel_shape, pads, strides: Those of the pooling. They only give the size.

    Returns:
        An array with the dtype of `X`, and zero wherever no index points.

    Example:
        >>> max_unpool([[[5, 6]]], [[[1, 2]]], kernel_shape=[2], strides=[2]).tolist()
        [[[0, 5, 6, 0]]]
    """
    x, indices = values_and_indices("X", X, I, "I")
    count = _spatial_count(x)
    taps, steps = wholes("kernel_shape", kernel_shape, count), _steps("strides", strides, count)
    axes = zip(x.shape[2:], steps, taps, _pads(pads, count), strict=True)
    sizes = [(grid - 1) * step + kernel - sum(pad) for grid, step, kernel, pad in axes]
    if output_shape is None:
        name = "the size that kernel_shape, strides and pads give"
        shape = (*x.shape[:2], *wholes(name, sizes, count, 0))
    elif _length("output_shape", output_shape) == x.ndim:
        shape = wholes("output_shape", output_shape, x.ndim, 0)
    else:
        raise ValueError(f"output_shape must have the {x.ndim} axes of X, got {output_shape!r}")
    return unpooled("X", x, indices, 0, shape)


@traceable()
def col2im(
    input: Array,
    image_shape: Ints,
    block_shape: Ints,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    """Add blocks into an image as ONNX's Col2Im does.

    Args:
        input: Shape ``(N, C * prod(block_shape), blocks)``. Sums of integers saturate.
        image_shape: The result's 1, 2 or 3 spatial sizes.
        block_shape: A block's size on each axis.
        dilations: The step between the elements of a block, on each axis. None is 1.
        pads: The padding before each axis, then after each.
        strides: The step between blocks, on each axis. None is 1.

    Returns:
        An array of shape ``(N, C, *image_shape)``, with the dtype of `input`.

    Example:
        >>> col2im([[[1.0, 2.0], [2.0, 3.0]]], [1, 3], [1, 2])
        array([[[[1., 4., 3.]]]])
    """
    columns = as_array("input", input)
    if columns.ndim != 3:
        raise ValueError(f"input must have shape (N, C * block, blocks), got {columns.shape}")
    count = _length("image_shape", image_shape)
    slides = _slides("block_shape", block_shape, strides, dilations, pads, count)
    windows = fitting(slides, wholes("image_shape", image_shape, count, 0), "block_shape")
    return folded_columns(columns, windows, "block_shape")


def _spatial_count(x: Array) -> int:
    if x.ndim < 3:
        raise ValueError(f"X must have a batch, channels and a spatial axis, got shape {x.shape}")
    return len(x.shape) - 2


def _length(name: str, value: Any) -> int:
    if not is_sequence(value) or len(value) == 0:
        raise ValueError(f"{name} must be a list with a size for each axis, got {value!r}")
    return len(value)


def _slides(
    name: str, taps: Ints, strides: Any, dilations: Any, pads: Any, count: int
) -> tuple[Sliding, ...]:
    steps = _steps("strides", strides, count), _steps("dilations", dilations, count)
    return sliding(name, taps, *steps, _pads(pads, count), count)


def _steps(name: str, value: Ints | None, count: int) -> tuple[int, ...]:
    return wholes(name, 1 if value is None else value, count)


def _pads(pads: Any, count: int) -> list[tuple[int, int]]:
    if is_sequence(pads) and len(pads) != 2 * count:
        raise ValueError(f"pads must have {count} befores and then {count} afters, got {pads!r}")
    both = wholes("pads", 0 if pads is None else pads, 2 * count, 0)
    return list(zip(both[:count], both[count:], strict=True))


def _same(slide: Sliding, size: int, mode: str) -> Sliding:
    """The total is negative where the windows fall short, and is then split as in ONNX Runtime."""
    total = dilated(slide.taps, slide.dilation) - ((size - 1) % slide.stride + 1)
    twice = total + (mode == "same_lower")
    before = twice // 2 if twice >= 0 else -(-twice // 2)
    return slide._replace(padding=(before, total - before))
