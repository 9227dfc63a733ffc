"""The weights of a fold as a table for its pieces, and the weight that each element receives."""

import math

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Box
from cuops.backends.numpy.patches import pieces as cut
from cuops.backends.numpy.window_parts import cropped, disjoint_parts
from cuops.plans.base import Shape
from cuops.plans.blending import FEW_CHANNELS, Weights, outer_product
from cuops.plans.patches import Axis, FoldPatches
from cuops.plans.windows import Window

_KEPT_SUMS = 1 << 18  # the sums along a longer axis are worked out for each band


def weight_table(weights: Weights, axes: list[Axis], sums: str) -> tuple[HostArray, list[Axis]]:
    """A table for `Piece.weights`, and `axes` with their steps in it."""
    channels = axes[-1].window.size
    copies = channels if channels <= FEW_CHANNELS else 1
    table = np.repeat(outer_product(weights.arrays()).astype(sums), copies, -1)
    stepped = [axis._replace(weight_step=axis.tap_step // channels * copies) for axis in axes[:-1]]
    # The channels become the taps of one window, so that their loop can join a patch row's.
    one_window = Window(channels, channels, channels, 1, 0, 1)
    return table, [*stepped, Axis(one_window, 1, 0, 1, int(copies > 1))]


class SeparableSums:
    """The weight that each element receives, where that is a product of sums along the axes."""

    def __init__(self, plan: FoldPatches, shape: Shape, sums: str) -> None:
        factors = plan.weights.arrays() if plan.weights else [None] * len(plan.windows)
        self._sums, self._axes = sums, {}
        place = 0  # in the sweep, which has an axis for all that precede or part the spatial ones
        for index, (window, factor) in enumerate(zip(plan.windows, factors, strict=True)):
            between = shape[plan.axes[index - 1] + 1 : plan.axes[index]] if index else ()
            place += 1 + (math.prod(between) != 1)
            self._axes[place] = window, factor
        self._kept = {
            place: self._along(place, range(window.size))
            for place, (window, _) in self._axes.items()
            if window.size <= _KEPT_SUMS
        }
        self.nbytes = sum(kept.nbytes for kept in self._kept.values())

    def over(self, band: Box) -> HostArray:
        """An array that broadcasts to the band, and holds 1 for an axis's sum of 0."""
        product = np.ones(len(band[-1]) if len(band[-1]) <= FEW_CHANNELS else 1, self._sums)
        for place in reversed(range(len(band) - 1)):
            some = band[place]
            if place in self._kept:
                product = np.multiply.outer(self._kept[place][some.start : some.stop], product)
            elif place in self._axes:
                product = np.multiply.outer(self._along(place, some), product)
            else:
                product = product[None]
        return product

    def _along(self, place: int, some: range) -> HostArray:
        window, factor = self._axes[place]
        window, along = cropped(window, some), np.zeros(len(some))
        for piece in cut.pieces([Axis(window, 1, 0, 0, 1)], [disjoint_parts(window)]):
            piece.in_image(along)[...] += 1 if factor is None else piece.weights(factor)
        return np.where(along > 0, along, 1).astype(self._sums)
