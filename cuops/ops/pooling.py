"""Max pooling that says where each maximum was, and unpooling that puts it back."""

from typing import Any

from cuops.arrays import Array, as_array, element_of
from cuops.ops.arguments import (
    Axes,
    Ints,
    flag,
    given_count,
    in_array_order,
    one_of,
    spatial_axes,
    wholes,
)
from cuops.ops.indices import index_convention, index_element_for, values_and_indices
from cuops.ops.pictures import image_axes
from cuops.ops.remembered import remembered
from cuops.ops.traceable import traceable
from cuops.ops.windows import Padding, Sliding, sliding
from cuops.plans.base import AXIS_LIMIT
from cuops.plans.elements import INTEGERS, REAL_PART
from cuops.plans.pooling import MaxPool, MaxUnpool, has_blind_window, index_count
from cuops.plans.windows import Window, dilated
from cuops.run import run


@traceable()
def max_pool_with_argmax(
    x: Array,
    window: Ints,
    *,
    stride: Ints | None = None,
    dilation: Ints = 1,
    padding: Padding = "valid",
    index: str = "window",
    index_dtype: Any = None,
    axes: Axes = None,
) -> tuple[Array, Array]:
    """Find the maximum of each window, and where it is.

    The first maximum in row-major order wins, and the first NaN beats it. The two zeros tie.
    Padding never wins.

    Args:
        x: An array of any dtype but complex, with 1, 2 or 3 spatial axes.
        window: The window's size: one number, or one for each spatial axis.
        stride: The step between windows. None is `window`.
        dilation: The step between the elements of a window.
        padding: "valid", "same", "cover" (at the end, until a window reaches it), an int, or
            an int or (before, after) for each axis. Every window must still hold an element
            of `x`.
        index: What the indices count, in row-major order: the elements of the "window", the
            "spatial" axes (as in torch), a "sample", which is all axes but the first (as in
            TensorFlow), or the "flat" array (as in ONNX).
        index_dtype: An integer dtype that holds every possible index. None is int32 for
            "window" and int64 for the others.
        axes: The spatial axes, such as (1, 2) for channels-last or (-2, -1) for channels-first.

    Returns:
        The maxima, with the dtype of `x`, and their indices, of the same shape.

    Example:
        >>> values, indices = max_pool_with_argmax([[1, 5, 2, 0], [3, 4, 8, 8]], 2)
        >>> values.tolist(), indices.tolist()
        ([[5, 8]], [[1, 2]])
    """
    given, x = x, as_array("x", x)
    if x is not given:
        axes = image_axes(given, x, axes, window=window, stride=stride, dilation=dilation)
    request = _pool_request(x, window, stride, dilation, padding, index, index_dtype, axes)
    results: tuple[Array, Array] = run(request, x)
    return results


@remembered
def _pool_request(
    x: Array,
    window: Ints,
    stride: Ints | None,
    dilation: Ints,
    padding: Padding,
    index: str,
    index_dtype: Any,
    axes: Axes,
) -> MaxPool:
    element = element_of("x", x)
    if element in REAL_PART:
        raise TypeError(
            f"x must be real or bool, since {element} has no order; pool abs(x) instead"
        )
    count = given_count(window=window, stride=stride, dilation=dilation, padding=padding)
    axes = spatial_axes(x.shape, axes, count)
    slides = _slides(window, stride, dilation, padding, len(axes))
    windows = in_array_order(axes, [s.over(x.shape[a]) for s, a in zip(slides, axes, strict=True)])
    axes = tuple(sorted(axes))
    if all(w.grid for w in windows) and any(map(has_blind_window, windows)):
        raise ValueError(
            f"padding must leave an element of x in every window, got {padding!r} with "
            f"window={window!r} and dilation={dilation!r} on axes {axes} of shape {x.shape}"
        )
    index = index_convention(index, axes, windows, x.shape)
    index_element = index_element_for(
        index_dtype, index, index_count(x.shape, axes, windows, index)
    )
    return MaxPool(axes, windows, index, element, index_element)


@traceable(arrays=2)
def max_unpool(
    values: Array,
    indices: Array,
    window: Ints,
    *,
    stride: Ints | None = None,
    dilation: Ints = 1,
    padding: Padding = "valid",
    size: Ints | None = None,
    index: str = "window",
    reduce: str = "last",
    check: bool = True,
    axes: Axes = None,
    out: Array | None = None,
) -> Array:
    """Put each value where its index says, and zero everywhere else.

    Args:
        values: An array of any dtype.
        indices: Integers, in the same shape and kind of array as `values`.
        window, stride, dilation, padding, index, axes: As given to `max_pool_with_argmax`.
        size: The spatial size to restore. None is the least that the windows cover without the
            padding, or ``pooled * stride`` under "same". Pass it if pooling dropped a remainder,
            and under "cover".
        reduce: Where windows name one element, "last" keeps the last window's value, and "sum"
            adds them all, which is the gradient of pooling.
        check: True raises IndexError for an index outside its own window or outside the result,
            which waits for the GPU once. False drops that value, and never waits.
        out: An array to fill and return.

    Returns:
        An array with the dtype of `values`, and `size` on the spatial axes.

    Example:
        >>> max_unpool([[5, 8]], [[1, 2]], 2)
        array([[0, 5, 0, 0],
               [0, 0, 8, 0]])
    """
    values, indices = values_and_indices("values", values, indices)
    element_of("values", values)
    if element_of("indices", indices) not in INTEGERS:
        raise TypeError(f"indices must have an integer dtype, got {indices.dtype}")
    request = _unpool_request(
        values, window, stride, dilation, padding, size, index, reduce, check, axes
    )
    return run(request, values, indices, out=out)


@remembered
def _unpool_request(
    values: Array,
    window: Ints,
    stride: Ints | None,
    dilation: Ints,
    padding: Padding,
    size: Ints | None,
    index: str,
    reduce: str,
    check: bool,
    axes: Axes,
) -> MaxUnpool:
    element, reduce = element_of("values", values), one_of("reduce", reduce, ("last", "sum"))
    if reduce == "sum" and element == "bool":
        raise TypeError("values is bool, which cannot hold a sum; convert it, or use reduce='last'")
    count = given_count(window=window, stride=stride, dilation=dilation, padding=padding, size=size)
    axes = spatial_axes(values.shape, axes, count)
    slides = _slides(window, stride, dilation, padding, len(axes))
    sizes = (None,) * len(axes) if size is None else wholes("size", size, len(axes), 0)
    grids = [values.shape[axis] for axis in axes]
    windows = in_array_order(axes, list(map(_restored, slides, grids, sizes)))
    axes = tuple(sorted(axes))
    index = index_convention(index, axes, windows, values.shape)
    return MaxUnpool(axes, windows, element, index, reduce, flag("check", check))


def _slides(
    window: Ints, stride: Ints | None, dilation: Ints, padding: Padding, count: int
) -> tuple[Sliding, ...]:
    return sliding("window", window, window if stride is None else stride, dilation, padding, count)


def _restored(slide: Sliding, grid: int, size: int | None) -> Window:
    """The `grid` windows of one axis, laid over a result of length `size`."""
    reach = (grid - 1) * slide.stride + dilated(slide.taps, slide.dilation)
    padding = slide.padding
    if size is None:
        if padding == "cover":
            raise ValueError(
                "size is needed under padding='cover', got None; pass the spatial size that was "
                "pooled"
            )
        size = grid * slide.stride if isinstance(padding, str) else max(reach - sum(padding), 0)
    if size >= AXIS_LIMIT or reach >= AXIS_LIMIT:
        raise ValueError(
            f"size, stride and window must keep an axis shorter than 2**31, got {max(size, reach)}"
        )
    if grid and not size:
        raise ValueError(f"size and padding must leave room for {grid} values on an axis, got 0")
    window = slide.over(size)
    if isinstance(padding, str) and window.grid != grid:
        raise ValueError(
            f"size must pool to the {grid} values of its axis under padding={padding!r}, "
            f"got {size}, which pools to {window.grid}"
        )
    return window if window.grid == grid else window._replace(grid=grid)
