"""The requests to extract patches and to fold them. Each serves as its own plan.

`axes` are the image's, ascending, with a `Window` for each. Any `before` and `grid` will do: a tap
outside the image reads the fill, and is dropped when folding. Along an axis that is `Uneven`, a
table gives the windows' starts, and they all lie inside the image.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cuops.core.dtypes import middle_dtype, sum_dtype
from cuops.core.headroom import slack_of
from cuops.core.plans import Chain, Plan
from cuops.core.request import Chunked, Request
from cuops.core.shapes import Chunks, Shape, packed_strides, with_sizes
from cuops.core.windows import (
    Edge,
    Sweep,
    Window,
    most_terms,
    padded_axis,
    reads_padding,
    whole_axis,
)
from cuops.patches.grids import Starts, Uneven
from cuops.patches.weights import Weights, outer_product, received_weights
from cuops.resample.primitives import Gather
from cuops.resample.spans import identity_spans
from cuops.resample.transposes import diagonal, summed_back, times

#: Up to this many equal terms have a float32 mean that rounds back to their value in each element.
_FLOAT32_TERMS = {
    **dict.fromkeys(("int16", "uint16"), 32),
    **dict.fromkeys(("int8", "uint8", "float16", "bfloat16"), 1024),
}


@dataclass(frozen=True)
class _Patches(Request, Plan):
    """Where the patches lie."""

    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    #: One for each axis, or empty if the windows are evenly spaced along all.
    uneven: tuple[Uneven | None, ...] = field(default=(), kw_only=True)

    def grids(self) -> list[tuple[Window, Uneven | None]]:
        return list(zip_longest(self.windows, self.uneven))

    def starts(self) -> list[Starts]:
        return [uneven.starts(window) if uneven else None for window, uneven in self.grids()]

    def padded_axes(self) -> list[int]:
        grids = zip(self.axes, self.grids(), strict=True)
        return [axis for axis, (window, uneven) in grids if not uneven and reads_padding(window)]

    @property
    def terms(self) -> int:
        """The most patches that hold one element, or on an uneven grid a bound on that."""
        return math.prod([u.most_terms(w) if u else most_terms(w) for w, u in self.grids()])

    @property
    def overlap(self) -> bool:
        return self.terms > 1


@dataclass(frozen=True)
class ExtractPatches(_Patches):
    """Each of `axes` becomes its window's grid, and the taps follow the last of them."""

    primitive: ClassVar[str] = "extract_patches"

    dtype_name: str
    fill: bytes = b"\0"  # one element, or a pattern that repeats to make one
    pad_mode: Edge = "constant"  # any other repeats the image in place of the fill

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        grid = with_sizes(shape, self.axes, [window.grid for window in self.windows])
        cut = self.axes[-1] + 1
        return (((*grid[:cut], *[w.taps for w in self.windows], *grid[cut:]), self.dtype_name),)

    def plan(self, shape: Shape, dtype_name: str) -> Self:
        return self

    def passing_axes(self, rank: int) -> dict[int, int]:
        return {place: axis for axis, place in _places_in_patches(self.axes, rank).items()}

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        if not transposed:
            return replace(self, fill=b"\0")
        patches = self.results(shape)[0][0]
        windows, tables = dict(zip(self.axes, self.windows, strict=True)), {}
        sizes = {axis: shape[axis] for axis in self.axes}
        if self.pad_mode != "constant" and 0 not in patches:
            for axis in self.padded_axes():
                tables[axis], windows[axis] = padded_axis(windows[axis], self.pad_mode)
        middle = middle_dtype(dtype_name, dtype_name) if tables else dtype_name
        fold = FoldPatches(self.axes, tuple(windows.values()), middle, uneven=self.uneven)
        return summed_back(fold.plan(patches, dtype_name), middle, tables, sizes)


@dataclass(frozen=True)
class FoldPatches(_Patches):
    """The transpose of extraction. Each element adds its terms in ascending order of taps."""

    primitive: ClassVar[str] = "fold_patches"
    argument: ClassVar[str] = "patches"

    result: str  # element
    mean: bool = False
    weights: Weights | None = None  # in the order of `axes`, and not negative for a mean
    least_sums: str = "float32"  # element; planning widens it where that would lose a value

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        cut = self.axes[-1] + 1
        grid = (*shape[:cut], *shape[cut + len(self.axes) :])
        return ((with_sizes(grid, self.axes, [w.size for w in self.windows]), self.result),)

    def plan(self, shape: Shape, dtype_name: str) -> Self:
        weights = self.weights.centred() if self.weights and self.mean else self.weights
        drifts = self.mean and self.terms > _FLOAT32_TERMS.get(self.result, self.terms)
        wide = drifts or (weights is not None and not weights.fit_float32())
        return replace(self, weights=weights, least_sums="float64" if wide else "float32")

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        plan = self.plan(shape, dtype_name)
        return plan._transposed(self.results(shape)[0][0], dtype_name) if transposed else plan

    @property
    def is_real(self) -> bool:
        return True

    def passing_axes(self, rank: int) -> dict[int, int]:
        return _places_in_patches(self.axes, rank - len(self.axes))

    def chunked(self, inputs: Sequence[Chunks]) -> Chunked:
        try:
            return super().chunked(inputs)
        except ValueError as error:  # the drop-ins split their input's axes before they fold it
            advice = "or for the columns of fold and col2im, input.rechunk({-2: -1, -1: -1})"
            raise ValueError(f"{error}, {advice}") from None

    def _transposed(self, image: Shape, dtype_name: str) -> Plan:
        """Divide the image by the weight that it received, extract, and weigh the patches."""
        extract = ExtractPatches(self.axes, self.windows, dtype_name, uneven=self.uneven)
        if 0 in image:
            return extract  # of zeros: nothing is read
        middle = (
            middle_dtype(self.result, dtype_name, self.least_sums) if self.weights else dtype_name
        )
        plan: Plan = replace(extract, dtype_name=middle)
        if self.weights:
            plan = Chain(
                plan, middle, times(self.axes[-1] + 1, outer_product(self.weights.arrays()))
            )
        if self.mean and (self.weights or self.overlap):
            return Chain(self._division(image), middle, plan, like_source=True)
        if middle == self.result:
            return plan
        convert = Gather(self.axes[:1], (identity_spans(self.windows[0].size),))
        return Chain(convert, middle, plan, like_source=True)

    def _division(self, image: Shape) -> Plan:
        """By the weight that each element receives. One that receives none becomes zero."""
        received = received_weights(self.weights, self.windows, self.starts())
        shares = [1 / np.where(total > 0, total, np.inf) for total in received]
        if len(shares) == len(self.axes):
            return Gather(self.axes, tuple(map(diagonal, shares)))
        first, stop = self.axes[0], self.axes[-1] + 1
        between = tuple(axis - first for axis in range(first, stop) if axis not in self.axes)
        return times(first, np.broadcast_to(np.expand_dims(shares[0], between), image[first:stop]))

    def sums(self, dtype_name: str, result: str) -> str:
        return sum_dtype(dtype_name, result, self.least_sums)

    def slack(self, sums: str) -> float:
        """The share by which rounding errors, in a sum and in a mean's divisor, can raise it."""
        return slack_of(self.terms * (1 + self.mean), sums)

    def only_moves(self, dtype_name: str, result: str) -> bool:
        """Whether no element needs a sum or a conversion, so that every bit is kept."""
        return dtype_name == result and not self.weights and not self.overlap


def _places_in_patches(axes: tuple[int, ...], rank: int) -> dict[int, int]:
    """For each batch or channel axis of an image, that of its patches."""
    return {a: a + len(axes) * (a > axes[-1]) for a in range(rank) if a not in axes}


class PatchAxis(NamedTuple):
    """A window, and the elements between its positions, its windows and its taps."""

    window: Window
    image_step: int
    grid_step: int
    tap_step: int


def axes_of(sweep: Sweep) -> list[PatchAxis]:
    """The sweep's axes, the outer and the inner one included."""
    windows = (whole_axis(sweep.outer), *sweep.windows)
    taps = tuple(window.taps for window in windows)
    image_steps = packed_strides(tuple(window.size for window in windows), sweep.inner)
    grid_steps = packed_strides(tuple(w.grid for w in windows), math.prod(taps) * sweep.inner)
    axes = map(PatchAxis, windows, image_steps, grid_steps, packed_strides(taps, sweep.inner))
    return [*axes, PatchAxis(whole_axis(sweep.inner), 1, 1, 0)]
