"""What the drop-ins on sliding windows share. Spatial axes come last unless they are named."""

import math
from collections.abc import Sequence

from cuops.arrays import Array, element_of
from cuops.interop import is_jax
from cuops.ops.arguments import spatial_axes
from cuops.ops.windows import Sliding
from cuops.plans.base import Shape
from cuops.plans.elements import REAL_PART
from cuops.plans.patches import FoldPatches
from cuops.plans.pooling import MaxPool, has_blind_window
from cuops.plans.scatter import Scatter
from cuops.plans.windows import Window, exchanged, overlap
from cuops.run import run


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
    index_element: str = "int64",
) -> tuple[Array, Array]:
    """The maxima of the argument `name`, and their indices."""
    element = element_of(name, x)
    if element in REAL_PART:
        raise TypeError(f"{name} must be real or bool, since {element} has no order")
    if all(window.grid for window in windows) and any(map(has_blind_window, windows)):
        raise ValueError(
            f"the padding must leave an element of {name} in every window, got "
            f"{tuple(w.before for w in windows)} before the spatial axes of shape {x.shape}, for "
            f"windows of {tuple(w.taps for w in windows)} taps, "
            f"{tuple(w.dilation for w in windows)} apart"
        )
    results: tuple[Array, Array] = run(MaxPool(axes, windows, index, element, index_element), x)
    return results


def unpooled(name: str, x: Array, indices: Array, kept: int, plane: Shape) -> Array:
    """The argument `name`, placed by `indices` in planes that follow its first `kept` axes."""
    element = element_of("indices", indices)
    if element != "int64" and not (element == "int32" and is_jax(indices)):  # JAX may have no int64
        raise TypeError(f"indices must have the dtype int64, got {indices.dtype}")
    if math.prod(x.shape) and not math.prod(plane):
        raise IndexError(f"indices must name elements of the output, which is empty: {plane}")
    return run(Scatter(kept, plane, element_of(name, x)), x, indices)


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
    element = element_of("input", columns)
    if element == "bool" and overlap(windows):
        raise TypeError(
            "input is bool, which cannot hold the sum where windows overlap; convert it"
        )
    axes = tuple(range(len(batch) + 1, len(batch) + 1 + len(windows)))
    # Splitting axes is a view, whatever the strides.
    patches = columns.reshape(*batch, depth // math.prod(taps), *taps, *grid)
    return run(FoldPatches(axes, tuple(map(exchanged, windows)), element), patches)
