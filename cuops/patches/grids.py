"""Grids of tiles that end at the edge of an axis, and so need not be evenly spaced."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import integer, real
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.core.windows import Window, dilated
from cuops.resample.spans import check_table

#: MONAI moves the last tile back to the edge, and nnU-Net spaces all of them evenly.
GRIDS = ("flush", "spread")


def tile_stride(stride: Any, patch: int, padding: str) -> float:
    """One axis's checked stride, which only "spread" lets be a fraction."""
    step = real("stride", stride) if padding == "spread" else integer("stride", stride)
    if step < 1:
        raise ValueError(
            f"stride must be at least 1, got {stride!r}; it counts elements, so multiply a "
            "share of the patch by the patch's length"
        )
    if step > patch:
        raise ValueError(
            f"stride must be at most {patch}, the length of a patch, or padding={padding!r} "
            f"would leave gaps between patches, got {stride!r}"
        )
    return step


def tile_starts(size: int, patch: int, stride: float, padding: str) -> NDArray[np.int64]:
    """Where each tile starts, in strictly ascending order, for a stride from `tile_stride`.

    An axis shorter than the patch lies in the middle of one tile, whose start is not positive.
    An empty axis has no tile.
    """
    last = size - patch
    if last <= 0:
        return np.array([-(-last // 2)] if size else [], np.int64)
    steps = math.ceil(last / stride)
    check_table(steps + 1, 1)
    index = np.arange(steps + 1, dtype=np.int64)
    if padding == "flush":
        return np.asarray(np.minimum(index * int(stride), last), np.int64)
    # Dividing first, in float64, rounds the halves as nnU-Net does.
    return np.asarray(np.rint(last / steps * index), np.int64)


class Uneven(NamedTuple):
    """A grid whose steps differ. Its `Window` has the most common one as its stride."""

    padding: str
    stride: float

    def starts(self, window: Window) -> NDArray[np.int64]:
        return tile_starts(window.size, window.extent, self.stride, self.padding)

    def most_terms(self, window: Window) -> int:
        """A bound on the windows that cover one position. It is at least 2."""
        if self.padding == "flush":
            near = ceil_div(window.extent, window.stride) + 1
        else:
            near = ceil_div(window.extent, (window.size - window.extent) // (window.grid - 1))
        return min(near, window.grid, window.taps)


#: Where each window along an axis starts, or None if its `Window` says so.
Starts: TypeAlias = NDArray[np.int64] | None


def tile_window(
    size: int, taps: int, stride: Any, dilation: int, padding: str
) -> tuple[Window, Uneven | None]:
    """The tiles of `tile_starts` without their table, since a compiler's `size` may be a symbol."""
    extent = dilated(taps, dilation)
    step, last = tile_stride(stride, extent, padding), size - extent
    if size >= AXIS_LIMIT:
        raise ValueError(f"padding={padding!r} needs an axis shorter than 2**31, got {size}")
    if last <= 0:
        return Window(size, taps, extent, dilation, -last // 2, 1 if size else 0), None
    steps = ceil_div(last, int(step)) if step == int(step) else math.ceil(last / step)
    usual = int(step) if padding == "flush" and steps > 1 else (last + steps // 2) // steps
    window = Window(size, taps, usual, dilation, 0, steps + 1)
    return window, None if usual * steps == last else Uneven(padding, step)
