"""Sliding windows, which patches and pooling share: their geometry, padding and arguments."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import Ints, integer, integers, is_sequence, one_of, per_axis
from cuops.core.shapes import AXIS_LIMIT, Shape, ceil_div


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


#: How an axis goes on past its ends, by the names of `numpy.pad`.
Edge = Literal["constant", "edge", "reflect", "symmetric", "wrap"]

PAD_MODES: tuple[Edge, ...] = ("constant", "edge", "reflect", "symmetric")


def inputs_at(places: NDArray[np.int64], size: int, edge: Edge) -> NDArray[np.int64]:
    """The element at each of `places`, however far outside. "constant" gives the nearest."""
    if edge == "wrap":
        return places % size
    if edge in ("constant", "edge") or size == 1:
        return places.clip(0, size - 1)
    repeats_end = edge == "symmetric"
    period = 2 * (size - 1 + repeats_end)
    return np.minimum(places % period, period - repeats_end - places % period)


def reads_padding(window: Window) -> bool:
    end = (window.grid - 1) * window.stride - window.before + window.extent
    return window.grid > 0 and (window.before > 0 or end > window.size)


def padded_axis(window: Window, edge: Edge) -> tuple[NDArray[np.int64], Window]:
    """The index table of the padded axis, as far as the windows reach, and the windows over it.

    To take by the table and extract with those windows is to extract with the mode `edge`.
    """
    reach = (window.grid - 1) * window.stride + window.extent if window.grid else 0
    table = inputs_at(np.arange(reach, dtype=np.int64) - window.before, window.size, edge)
    return table, window._replace(size=reach, before=0)


Padding: TypeAlias = str | int | Sequence[int | Sequence[int]] | Any

MOST_AXES = 3

_RULES = {"same": same_padding, "cover": cover_padding}
PADDINGS = ("valid", *_RULES)


class Sliding(NamedTuple):
    """One axis's checked arguments, before they meet the axis's length."""

    taps: int
    stride: int
    dilation: int
    padding: tuple[int, int] | str  # or the name of a rule

    def around(self, size: int) -> tuple[int, int]:
        """The padding before and after an axis of length `size`."""
        if isinstance(self.padding, str):
            return _RULES[self.padding](size, dilated(self.taps, self.dilation), self.stride)
        return self.padding

    def over(self, size: int) -> Window:
        padding = self.around(size)
        if size + padding[0] + padding[1] >= AXIS_LIMIT:
            raise ValueError(
                f"padding must keep an axis shorter than 2**31, got {padding} around {size}"
            )
        return slide(size, self.taps, self.stride, self.dilation, padding)


def sliding(
    name: str, taps: Ints, stride: Ints, dilation: Ints, padding: Padding, count: int
) -> tuple[Sliding, ...]:
    """The window of each of `count` axes. `name` is the argument that gave `taps`."""
    if count > MOST_AXES:
        raise ValueError(
            f"{name} and axes must describe 1, 2 or 3 spatial axes, got {count} with {name}="
            f"{taps!r}; leave the batch and the channels out of every per-axis argument"
        )
    checked = tuple(
        map(
            Sliding,
            integers(name, taps, count),
            integers("stride", stride, count),
            integers("dilation", dilation, count),
            paddings(padding, count),
        )
    )
    for axis in checked:
        if dilated(axis.taps, axis.dilation) >= AXIS_LIMIT:
            raise ValueError(
                f"{name} and dilation must span fewer than 2**31 elements, "
                f"got {taps!r} and {dilation!r}"
            )
    return checked


def paddings(padding: Padding, count: int) -> tuple[tuple[int, int] | str, ...]:
    if isinstance(padding, str):
        name = one_of("padding", padding, PADDINGS)
        return ((0, 0) if name == "valid" else name,) * count
    return explicit_paddings(padding, count)


def explicit_paddings(padding: Padding, count: int) -> tuple[tuple[int, int], ...]:
    """(before, after) for each axis, from an int or an int or pair for each."""
    return tuple([_pair(item) for item in per_axis("padding", padding, count)])


def _pair(item: Any) -> tuple[int, int]:
    if not is_sequence(item):
        item = (item, item)
    elif len(item) != 2:
        raise ValueError(f"padding takes an int or (before, after) for each axis, got {item!r}")
    return integer("padding", item[0], 0), integer("padding", item[1], 0)
