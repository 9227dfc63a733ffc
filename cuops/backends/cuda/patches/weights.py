"""The weights of a fold as tables for blend.cu."""

import numpy as np

from cuops.backends.cuda import driver
from cuops.plans.blending import Weights, outer_product
from cuops.plans.patches import Axis, axes_of
from cuops.plans.windows import Sweep


def weight_tables(weights: Weights, row_length: int, sums: str) -> list[driver.DeviceArray]:
    """The kernel's `weights` and `row_weights`, for patch rows of `row_length` elements."""
    *rows, last = weights.arrays()
    tables = np.repeat(last, row_length // weights.shape[-1], -1), outer_product(rows)
    return [driver.upload(table.astype(sums).ravel()) for table in tables]


def weight_axes(words: Sweep, separable: bool) -> list[Axis]:
    """The axes with the steps of `weight_tables`, which patches and a pixel's words share."""
    *rows, column, channels = (axis._replace(grid_step=0) for axis in axes_of(words))
    unit = words.inner * (column.window.taps if separable else 1)
    rows = [axis._replace(tap_step=axis.tap_step // unit) for axis in rows]
    return [*rows, column._replace(tap_step=1), channels]
