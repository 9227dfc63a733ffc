"""The requests to extract patches and to fold them. Each serves as its own plan.

`axes` are the image's, ascending, with a `Window` for each. Any `before` and `grid` will do: a tap
outside the image reads the fill, and is dropped when folding.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cuops.plans.base import Plan, Shape, packed_strides, with_sizes
from cuops.plans.blending import Weights, outer_product, received_weights
from cuops.plans.elements import sum_element
from cuops.plans.gather import Gather
from cuops.plans.headroom import slack_of
from cuops.plans.padding import Edge, padded_axis, reads_padding
from cuops.plans.primitives import Chain
from cuops.plans.spans import identity_spans
from cuops.plans.transposes import diagonal, middle_element, summed_back, times
from cuops.plans.windows import Sweep, Window, most_terms, overlap, whole_axis

#: Up to this many equal terms have a float32 mean that rounds back to their value in each element.
_FLOAT32_TERMS = {
    **dict.fromkeys(("int16", "uint16"), 32),
    **dict.fromkeys(("int8", "uint8", "float16", "bfloat16"), 1024),
}


@dataclass(frozen=True)
class ExtractPatches:
    """Each of `axes` becomes its window's grid, and the taps follow the last of them."""

    primitive: ClassVar[str] = "extract_patches"

    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    element: str
    fill: bytes = b"\0"  # one element, or a pattern that repeats to make one
    pad_mode: Edge = "constant"  # any other repeats the image in place of the fill

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        grid = with_sizes(shape, self.axes, [window.grid for window in self.windows])
        cut = self.axes[-1] + 1
        return (((*grid[:cut], *[w.taps for w in self.windows], *grid[cut:]), self.element),)

    def plan(self, shape: Shape, element: str) -> Self:
        return self

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        if not transposed:
            return replace(self, fill=b"\0")
        patches = self.results(shape)[0][0]
        windows, tables = dict(zip(self.axes, self.windows, strict=True)), {}
        sizes = {axis: shape[axis] for axis in self.axes}
        if self.pad_mode != "constant" and 0 not in patches:
            for axis, window in windows.items():
                if reads_padding(window):
                    tables[axis], windows[axis] = padded_axis(window, self.pad_mode)
        middle = middle_element(element, element) if tables else element
        fold = FoldPatches(self.axes, tuple(windows.values()), middle).plan(patches, element)
        return summed_back(fold, middle, tables, sizes)


@dataclass(frozen=True)
class FoldPatches:
    """The transpose of extraction. Each element adds its terms in ascending order of taps."""

    primitive: ClassVar[str] = "fold_patches"

    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    result: str  # element
    mean: bool = False
    weights: Weights | None = None  # in the order of `axes`, and not negative for a mean
    least_sums: str = "float32"  # element; planning widens it where that would lose a value

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        cut = self.axes[-1] + 1
        grid = (*shape[:cut], *shape[cut + len(self.axes) :])
        return ((with_sizes(grid, self.axes, [w.size for w in self.windows]), self.result),)

    def plan(self, shape: Shape, element: str) -> Self:
        weights = self.weights.centred() if self.weights and self.mean else self.weights
        drifts = self.mean and self.terms > _FLOAT32_TERMS.get(self.result, self.terms)
        wide = drifts or (weights is not None and not weights.fit_float32())
        return replace(self, weights=weights, least_sums="float64" if wide else "float32")

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        plan = self.plan(shape, element)
        return plan._transposed(self.results(shape)[0][0], element) if transposed else plan

    def _transposed(self, image: Shape, element: str) -> Plan:
        """Divide the image by the weight that it received, extract, and weigh the patches."""
        if 0 in image:
            return ExtractPatches(self.axes, self.windows, element)  # of zeros: nothing is read
        middle = middle_element(self.result, element, self.least_sums) if self.weights else element
        plan: Plan = ExtractPatches(self.axes, self.windows, middle)
        if self.weights:
            plan = Chain(
                plan, middle, times(self.axes[-1] + 1, outer_product(self.weights.arrays()))
            )
        if self.mean and (self.weights or overlap(self.windows)):
            return Chain(self._division(image), middle, plan, like_source=True)
        if middle == self.result:
            return plan
        convert = Gather(self.axes[:1], (identity_spans(self.windows[0].size),))
        return Chain(convert, middle, plan, like_source=True)

    def _division(self, image: Shape) -> Plan:
        """By the weight that each element receives. One that receives none becomes zero."""
        received = received_weights(self.weights, self.windows)
        shares = [1 / np.where(total > 0, total, np.inf) for total in received]
        if len(shares) == len(self.axes):
            return Gather(self.axes, tuple(map(diagonal, shares)))
        first, stop = self.axes[0], self.axes[-1] + 1
        between = tuple(axis - first for axis in range(first, stop) if axis not in self.axes)
        return times(first, np.broadcast_to(np.expand_dims(shares[0], between), image[first:stop]))

    def sums(self, element: str, result: str) -> str:
        return sum_element(element, result, self.least_sums)

    @property
    def terms(self) -> int:
        """The most that one element receives."""
        return math.prod(map(most_terms, self.windows))

    def slack(self, sums: str) -> float:
        """The share by which rounding errors, in a sum and in a mean's divisor, can raise it."""
        return slack_of(self.terms * (1 + self.mean), sums)

    def only_moves(self, element: str, result: str) -> bool:
        """Whether no element needs a sum or a conversion, so that every bit is kept."""
        return element == result and not self.weights and not overlap(self.windows)


class Axis(NamedTuple):
    """A window, and the elements between its positions, its windows and its taps."""

    window: Window
    image_step: int
    grid_step: int
    tap_step: int


def axes_of(sweep: Sweep) -> list[Axis]:
    """The sweep's axes, the outer and the inner one included."""
    windows = (whole_axis(sweep.outer), *sweep.windows)
    taps = tuple(window.taps for window in windows)
    image_steps = packed_strides(tuple(window.size for window in windows), sweep.inner)
    grid_steps = packed_strides(tuple(w.grid for w in windows), math.prod(taps) * sweep.inner)
    axes = map(Axis, windows, image_steps, grid_steps, packed_strides(taps, sweep.inner))
    return [*axes, Axis(whole_axis(sweep.inner), 1, 1, 0)]
