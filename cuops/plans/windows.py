"""The geometry of a sliding window, shared by patches and pooling."""

import math
from typing import NamedTuple

from cuops.plans.base import Shape, ceil_div


class Window(NamedTuple):
    """One axis: tap t of window o reads ``o * stride - before + t * dilation``."""

    size: int  # of the image, without padding
    taps: int
    stride: int
    dilation: int
    before: int
    grid: int  # how many windows there are

    @property
    def extent(self) -> int:
        return dilated(self.taps, self.dilation)


def dilated(taps: int, dilation: int) -> int:
    """How many elements a window reaches across."""
    return (taps - 1) * dilation + 1


def same_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    """TensorFlow's SAME: enough for ceil(size / stride) windows, the odd element after."""
    total = max((ceil_div(size, stride) - 1) * stride + extent - size, 0) if size else 0
    return total // 2, total - total // 2


def cover_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    """The least at the end for the last window to reach it."""
    return 0, max(ceil_div(size - extent, stride), 0) * stride + extent - size


def slide(size: int, taps: int, stride: int, dilation: int, padding: tuple[int, int]) -> Window:
    """Every window that fits the padded axis."""
    before, after = padding
    grid = max((before + size + after - dilated(taps, dilation)) // stride + 1, 0)
    return Window(size, taps, stride, dilation, before, grid)


def whole_axis(size: int) -> Window:
    """An axis that passes through: a window of one tap at every position."""
    return Window(size, 1, 1, 1, 0, size)


def exchanged(window: Window) -> Window:
    """The same reads with taps and windows trading places, so that patches hold the taps first."""
    size, taps, stride, dilation, before, grid = window
    return Window(size, grid, dilation, stride, before, taps)


def term_steps(window: Window) -> tuple[int, int]:
    """From one term of an element to the next: how many taps on, and how many windows back."""
    common = math.gcd(window.stride, window.dilation)
    return window.stride // common, window.dilation // common


def most_terms(window: Window) -> int:
    """How many windows can cover one position."""
    taps_on, windows_back = term_steps(window)
    return min(ceil_div(window.taps, taps_on), ceil_div(window.grid, windows_back))


def overlap(windows: tuple[Window, ...]) -> bool:
    return math.prod(map(most_terms, windows)) > 1


class Sweep(NamedTuple):
    """An image seen as ``[outer, *(window.size for window in windows), inner]``."""

    outer: int
    windows: tuple[Window, ...]
    inner: int


def sweep(shape: Shape, axes: tuple[int, ...], windows: tuple[Window, ...]) -> Sweep:
    """Merge the axes around the ascending spatial `axes` of an image, or of its grid.

    Axes that lie between two spatial ones become one axis with a window of a single tap, so
    there are at most five windows.
    """
    merged = [windows[0]]
    for previous, axis, window in zip(axes, axes[1:], windows[1:], strict=False):
        between = math.prod(shape[previous + 1 : axis])
        if between != 1:
            merged.append(whole_axis(between))
        merged.append(window)
    return Sweep(math.prod(shape[: axes[0]]), tuple(merged), math.prod(shape[axes[-1] + 1 :]))
