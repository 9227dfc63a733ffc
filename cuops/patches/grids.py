"""Grids of tiles that end at the edge of an axis, and so need not be evenly spaced."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import integer, real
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
        return np.minimum(index * int(stride), last)
    # Dividing first, in float64, rounds the halves as nnU-Net does.
    return np.rint(last / steps * index).astype(np.int64)
