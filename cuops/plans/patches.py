"""The requests to extract patches and to fold them. They need no tables, so each is its own plan.

`axes` are the image's, ascending, with a `Window` for each. Any `before` and `grid` will do: a tap
outside the image reads the fill, and is dropped when folding.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from cuops.plans.base import Shape, packed_strides, with_sizes
from cuops.plans.windows import Sweep, Window, overlap, whole_axis


@dataclass(frozen=True)
class ExtractPatches:
    """Each of `axes` becomes its window's grid, and the taps follow the last of them."""

    primitive: ClassVar[str] = "extract_patches"

    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    element: str
    fill: bytes = b"\0"  # one element, or a pattern that repeats to make one

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        grid = with_sizes(shape, self.axes, [window.grid for window in self.windows])
        cut = self.axes[-1] + 1
        return (((*grid[:cut], *[w.taps for w in self.windows], *grid[cut:]), self.element),)

    def plan(self, shape: Shape, element: str) -> Self:
        return self


@dataclass(frozen=True)
class FoldPatches:
    """The transpose of extraction. Each element adds its terms in ascending order of taps."""

    primitive: ClassVar[str] = "fold_patches"

    axes: tuple[int, ...]
    windows: tuple[Window, ...]
    result: str  # element
    mean: bool = False

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        cut = self.axes[-1] + 1
        grid = (*shape[:cut], *shape[cut + len(self.axes) :])
        return ((with_sizes(grid, self.axes, [w.size for w in self.windows]), self.result),)

    def plan(self, shape: Shape, element: str) -> Self:
        return self

    def only_moves(self, element: str, result: str) -> bool:
        """Whether no element needs a sum or a conversion, so that every bit is kept."""
        return element == result and not overlap(self.windows)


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
