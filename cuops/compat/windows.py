"""What the drop-ins on sliding windows share. Spatial axes come last unless they are named."""

import math
from collections.abc import Sequence

from cuops.core.arguments import spatial_axes
from cuops.core.arrays import Array, dtype_name_of, is_jax
from cuops.core.dispatch import run
from cuops.core.dtypes import REAL_PART
from cuops.core.shapes import Shape
from cuops.core.windows import Sliding, Window, exchanged, overlap
from cuops.patches.plan import FoldPatches
from cuops.pooling.plan import MaxPool, Scatter, has_blind_window


def last_axes(shape: Shape, count: int) -> tuple[int, ...]:
    return spatial_axes(shape, range(-count, 0))


def fitting(
    slides: Sequence[Sliding], sizes: Shape, name: str, ceil_mode: bool = False
) -> tuple[Window, ...]:
    """The windows over `sizes`, at least one on each axis. `name` gave their taps."""
    windows = tuple(map(_rounded_up if ceil_mode else Sliding.over, slides, sizes))
    if any(window.grid < 1 for window in windows):
        raise ValueError(
            f"{name} must fit the spatial size {tuple(sizes)} once it is padded, got windows that "
            f"reach across {tuple(window.extent for window in windows)}"
        )
    return windows


def _rounded_up(slide: Sliding, size: int) -> Window:
    """A last window may hang over the end, if it starts before the padding there."""
    window = slide.over(size)
    if isinstance(slide.padding, str):
        return window
    grid = (size + sum(slide.padding) - window.extent + slide.stride - 1) // slide.stride + 1
    if (grid - 1) * slide.stride >= size + window.before:
        grid -= 1
    return window._replace(grid=grid)


def pooled(
    name: str,
    x: Array,
    axes: tuple[int, ...],
    windows: tuple[Window, ...],
    index: str,
    index_dtype_name: str = "int64",
) -> tuple[Array, Array]:
    """The maxima of the argument `name`, and their indices."""
    dtype_name = dtype_name_of(name, x)
    if dtype_name in REAL_PART:
        raise TypeError(f"{name} must be real or bool, since {dtype_name} has no order")
    if all(window.grid for window in windows) and any(map(has_blind_window, windows)):
        raise ValueError(
            f"the padding must leave an element of {name} in every window, got "
            f"{tuple(w.before for w in windows)} before the spatial axes of shape {x.shape}, for "
            f"windows of {tuple(w.taps for w in windows)} taps, "
            f"{tuple(w.dilation for w in windows)} apart"
        )
    results: tuple[Array, Array] = run(
        MaxPool(axes, windows, index, dtype_name, index_dtype_name), x
    )
    return results


def unpooled(name: str, x: Array, indices: Array, kept: int, plane: Shape) -> Array:
    """The argument `name`, placed by `indices` in planes that follow its first `kept` axes."""
    dtype_name = dtype_name_of("indices", indices)
    if dtype_name != "int64" and not (
        dtype_name == "int32" and is_jax(indices)
    ):  # JAX may have no int64
        raise TypeError(f"indices must have the dtype int64, got {indices.dtype}")
    if math.prod(x.shape) and not math.prod(plane):
        raise IndexError(f"indices must name elements of the output, which is empty: {plane}")
    return run(Scatter(kept, plane, dtype_name_of(name, x)), x, indices)


def folded_columns(columns: Array, windows: tuple[Window, ...], name: str) -> Array:
    """Add up an input of shape ``(..., channels * taps, windows)``. `name` gave the taps."""
    *batch, depth, length = columns.shape
    taps, grid = [w.taps for w in windows], [w.grid for w in windows]
    if depth % math.prod(taps) or length != math.prod(grid):
        raise ValueError(
            f"input must end in an axis that is a multiple of the {math.prod(taps)} elements of "
            f"{name}, and one of {math.prod(grid)}, for a grid of {tuple(grid)} windows, "
            f"got shape {columns.shape}"
        )
    dtype_name = dtype_name_of("input", columns)
    if dtype_name == "bool" and overlap(windows):
        raise TypeError(
            "input is bool, which cannot hold the sum where windows overlap; convert it"
        )
    axes = tuple(range(len(batch) + 1, len(batch) + 1 + len(windows)))
    # Splitting axes is a view, whatever the strides.
    patches = columns.reshape(*batch, depth // math.prod(taps), *taps, *grid)
    return run(FoldPatches(axes, tuple(map(exchanged, windows)), dtype_name), patches)
