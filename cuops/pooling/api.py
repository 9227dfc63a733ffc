"""Max pooling that says where each maximum was, and unpooling that puts it back."""

from typing import Any

import numpy as np

from cuops.core.arguments import (
    Axes,
    Ints,
    flag,
    given_count,
    image_axes,
    in_array_order,
    integers,
    one_of,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, dtype_name_of, parse_dtype
from cuops.core.cache import cached_validation
from cuops.core.dispatch import check_together, run
from cuops.core.dtypes import INTEGERS, REAL_PART
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.traceable import traceable
from cuops.core.windows import Padding, Sliding, Window, dilated, sliding
from cuops.pooling.plan import INDEX_CONVENTIONS, MaxPool, MaxUnpool, has_blind_window, index_count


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


@cached_validation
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
    dtype_name = dtype_name_of("x", x)
    if dtype_name in REAL_PART:
        raise TypeError(
            f"x must be real or bool, since {dtype_name} has no order; pool abs(x) instead"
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
    index_dtype_name = index_dtype_for(
        index_dtype, index, index_count(x.shape, axes, windows, index)
    )
    return MaxPool(axes, windows, index, dtype_name, index_dtype_name)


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
    dtype_name_of("values", values)
    if dtype_name_of("indices", indices) not in INTEGERS:
        raise TypeError(f"indices must have an integer dtype, got {indices.dtype}")
    request = _unpool_request(
        values, window, stride, dilation, padding, size, index, reduce, check, axes
    )
    return run(request, values, indices, out=out)


@cached_validation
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
    dtype_name, reduce = dtype_name_of("values", values), one_of("reduce", reduce, ("last", "sum"))
    if reduce == "sum" and dtype_name == "bool":
        raise TypeError("values is bool, which cannot hold a sum; convert it, or use reduce='last'")
    count = given_count(window=window, stride=stride, dilation=dilation, padding=padding, size=size)
    axes = spatial_axes(values.shape, axes, count)
    slides = _slides(window, stride, dilation, padding, len(axes))
    sizes = (None,) * len(axes) if size is None else integers("size", size, len(axes), 0)
    grids = [values.shape[axis] for axis in axes]
    windows = in_array_order(axes, list(map(_restored, slides, grids, sizes)))
    axes = tuple(sorted(axes))
    index = index_convention(index, axes, windows, values.shape)
    return MaxUnpool(axes, windows, dtype_name, index, reduce, flag("check", check))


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


_LARGEST = {dtype_name: int(np.iinfo(dtype_name).max) for dtype_name in INTEGERS}


def values_and_indices(
    name: str, values: object, indices: object, indices_name: str = "indices"
) -> tuple[Array, Array]:
    """Both as arrays of one kind, device and shape. `name` is the argument that gave `values`."""
    first, second = as_array(name, values), as_array(indices_name, indices)
    check_together(indices_name, second, name, first)
    if second.shape != first.shape:
        raise ValueError(
            f"{indices_name} must have the shape of {name}, {first.shape}, got {second.shape}"
        )
    return first, second


def index_convention(
    index: str, axes: tuple[int, ...], windows: tuple[Window, ...], shape: Shape
) -> str:
    index = one_of("index", index, INDEX_CONVENTIONS)
    if index == "sample" and axes[0] == 0:
        raise ValueError(
            f"index='sample' needs a batch as the first axis, but that of shape {shape} is "
            "spatial; use index='flat' for a single image"
        )
    if index == "window" and index_count(shape, axes, windows, index) > _LARGEST["int64"]:
        raise ValueError(
            "window must hold fewer than 2**63 elements under index='window', got "
            f"{tuple(window.taps for window in windows)} on axes {axes}; use index='spatial'"
        )
    return index


def index_dtype_for(index_dtype: Any, index: str, count: int) -> str:
    if index_dtype is None:
        dtype_name = "int32" if index == "window" else "int64"
    elif (dtype_name := parse_dtype("index_dtype", index_dtype)) not in INTEGERS:
        raise TypeError(f"index_dtype must be an integer dtype, got {dtype_name}")
    if count - 1 > _LARGEST[dtype_name]:
        raise ValueError(
            f"index_dtype must hold {count - 1}, the largest index under index={index!r}, "
            f"got {dtype_name}"
        )
    return dtype_name
