"""Cut pooling into bands that stay in the cache, and a band into steps of whole-array work."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Slices, cuts, slices
from cuops.backends.numpy.window_parts import (
    by_tap,
    by_window,
    cropped,
    reaching,
    span,
    windows_touching,
)
from cuops.backends.protocol import Program
from cuops.plans.base import Shape, ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.pooling import Axis
from cuops.plans.windows import Window

BAND_ELEMENTS = 1 << 19  # of the image, of up to 4 bytes; in fewer, threads wait for the GIL
_FEW_CHANNELS = 4  # NumPy loops slowly along so short a last axis, so each gets its own band
_FEW_TAPS = 8  # a reduction along this few costs more than a step for each
_BAND_BYTES = 512  # roughly what the objects of one band, or of one step, occupy


class Step(NamedTuple):
    """Pairs of a window and one of its elements, with slices that count from the band's corner.

    Along each axis that is one tap of many windows, or, along `across`, many taps of one window.
    """

    grid: Slices
    image: Slices
    code: Any  # the elements' indices less their windows' `Band.bases`: an int, or an array
    across: tuple[int, ...]


class _Stretch(NamedTuple):
    """A band's share of one axis."""

    grid: slice
    image: slice
    bases: range | None
    steps: tuple[Step, ...]


class Band(NamedTuple):
    grid: Slices
    image: Slices
    stretches: tuple[_Stretch, ...]

    def steps(self, *, backwards: bool = False) -> Iterator[Step]:
        """Every pair once. Those of one element come in the row-major order of their windows."""
        along_axes = [s.steps[::-1] if backwards else s.steps for s in self.stretches]
        for parts in itertools.product(*along_axes):
            grid, image, codes, across = zip(*parts, strict=True)
            yield Step(sum(grid, ()), sum(image, ()), sum(codes), sum(across, ()))

    def is_whole(self, steps: list[Step]) -> bool:
        """Whether each of the band's `steps` is one tap of all its windows."""
        every = tuple(slice(0, part.stop - part.start, 1) for part in self.grid)
        return all(step.grid == every and not step.across for step in steps)

    def bases(self) -> HostArray | None:
        """The index that the first tap of each window has or would have, or None if all are 0."""
        total = None
        for behind, stretch in enumerate(reversed(self.stretches)):
            if stretch.bases is not None:
                bases = _along(stretch.bases, behind)
                total = bases if total is None else total + bases
        return total


Task = tuple[Band, ...]


def grid_tasks(axes: Sequence[Axis], element: str) -> list[Task]:
    """Bands that share out the windows, each with the part of the image that its windows read."""
    per_window = math.prod(min(a.window.stride, a.window.size) or 1 for a in axes)
    budget = _band_elements(element) // per_window
    return _tasks(axes, tuple(axis.window.grid for axis in axes), budget, _of_windows)


def image_tasks(axes: Sequence[Axis], element: str) -> list[Task]:
    """Bands that share out the image, each with the windows that reach into it."""
    sizes = tuple(axis.window.size for axis in axes)
    return _tasks(axes, sizes, _band_elements(element), _of_elements)


def _band_elements(element: str) -> int:
    return BAND_ELEMENTS // ceil_div(STORAGE[element].itemsize, 4)


def banded_program(run: Callable[..., None], tasks: list[Task]) -> Program:
    steps = {id(s.steps): len(s.steps) for task in tasks for s in task[0].stretches}
    return Program(run, _BAND_BYTES * (sum(map(len, tasks)) + sum(steps.values())))


def _tasks(
    axes: Sequence[Axis],
    sizes: Shape,
    budget: int,
    ranges: Callable[[Window, range], tuple[range, range]],
) -> list[Task]:
    if 0 in sizes:
        return []
    by_channel = sizes[-1] <= _FEW_CHANNELS and axes[-1].window.taps == 1
    steps = functools.cache(_steps)  # most stretches of an axis differ only in where they are
    shares = cuts(sizes, budget)
    if by_channel:
        shares[-1] = [range(channel, channel + 1) for channel in range(sizes[-1])]
    along_axes = [
        [_stretch(axis, number, len(axes), *ranges(axis.window, share), steps) for share in own]
        for number, (axis, own) in enumerate(zip(axes, shares, strict=True))
    ]
    bands = [
        Band(tuple(s.grid for s in stretches), tuple(s.image for s in stretches), stretches)
        for stretches in itertools.product(*along_axes)
    ]
    # The channels of a pixel share a cache line, so they stay on one thread.
    together = sizes[-1] if by_channel else 1
    return [tuple(bands[i : i + together]) for i in range(0, len(bands), together)]


def _of_windows(window: Window, grid: range) -> tuple[range, range]:
    return grid, span(window, grid)


def _of_elements(window: Window, image: range) -> tuple[range, range]:
    return windows_touching(cropped(window, image), range(window.grid), range(window.taps)), image


def _stretch(
    axis: Axis, number: int, rank: int, grid: range, image: range, steps: Callable[..., Any]
) -> _Stretch:
    window = axis.window
    first = grid.start * window.stride - window.before
    own = window._replace(size=len(image), before=image.start - first, grid=len(grid))
    bases = _spaced(first * axis.step, window.stride * axis.step, len(grid)) if axis.step else None
    code_step = window.dilation * axis.step + axis.tap_step
    grid_slice, image_slice = slices([grid, image])
    return _Stretch(grid_slice, image_slice, bases, steps(own, code_step, number, rank))


def _steps(window: Window, code_step: int, number: int, rank: int) -> tuple[Step, ...]:
    """One step for each tap or for each window, whichever are fewer."""
    size, taps, stride, dilation, before, grid = window
    sweep = (grid - 1) * stride
    reached = reaching(sweep - before, dilation, 0, size + sweep, range(taps)) if grid else range(0)
    steps = []
    if len(reached) <= max(grid, _FEW_TAPS):
        for part in by_tap(window, range(grid), reached[::-1]):
            image = _spaced(part.first_position(window), stride, len(part.windows))
            code = part.taps.start * code_step
            steps.append(Step(slices([part.windows]), slices([image]), code, ()))
        return tuple(steps)
    for part in by_window(window, range(grid), range(taps)):
        image = _spaced(part.first_position(window), dilation, len(part.taps))
        codes = _along(part.taps, rank - 1 - number) * code_step
        steps.append(Step(slices([part.windows]), slices([image]), codes, (number,)))
    return tuple(steps)


def _spaced(start: int, step: int, count: int) -> range:
    return range(start, start + count * step, step)


def _along(numbers: range, axes_behind: int) -> HostArray:
    spaced = np.arange(len(numbers), dtype=np.int64) * numbers.step + numbers.start
    return spaced.reshape(-1, *[1] * axes_behind)


def raise_to(greatest: HostArray, step: Step, candidates: HostArray) -> None:
    """Raise each of the step's windows in `greatest` to the greatest of its candidates."""
    if step.across:
        candidates = candidates.max(step.across, keepdims=True)
    part = greatest[step.grid]
    np.maximum(part, candidates, out=part)


def bits_of(x: HostArray, kind: str = "u") -> HostArray:
    """A view of `x` as integers of its own size and byte order."""
    return x.view(f"{x.dtype.byteorder}{kind}{x.itemsize}")
