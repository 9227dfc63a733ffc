"""Which windows and taps of one axis lie inside the image, as ranges."""

from collections.abc import Sequence
from typing import NamedTuple

from cuops.plans.base import ceil_div
from cuops.plans.padding import reached
from cuops.plans.windows import Window, most_terms, term_steps


class Part(NamedTuple):
    """Each of `taps` in each of `windows`."""

    windows: range
    taps: range

    def first_position(self, window: Window) -> int:
        start = self.windows.start * window.stride - window.before
        return start + self.taps.start * window.dilation


def cropped(window: Window, image: range) -> Window:
    """The same windows, over a stretch of the image."""
    return window._replace(size=len(image), before=window.before + image.start)


def span(window: Window, windows: range) -> range:
    """The stretch of the image from the start of the first of `windows` to the end of the last."""
    places = reached(window, windows)
    return range(window.size)[max(places.start, 0) : max(places.stop, 0)]


def reaching(start: int, step: int, low: int, high: int, among: range) -> range:
    """Those i in `among` for which ``low <= start + i * step < high``."""
    first = min(max(ceil_div(low - start, step), among.start), among.stop)
    return range(first, max(min(ceil_div(high - start, step), among.stop), first))


def windows_inside(window: Window, among: range, taps: range) -> range:
    """The windows in which all of `taps` are inside the image."""
    low, high = -taps[0] * window.dilation, window.size - taps[-1] * window.dilation
    return reaching(-window.before, window.stride, low, high, among)


def windows_touching(window: Window, among: range, taps: range) -> range:
    """The windows in which the stretch of `taps` meets the image."""
    low, high = -taps[-1] * window.dilation, window.size - taps[0] * window.dilation
    return reaching(-window.before, window.stride, low, high, among)


def by_window(window: Window, windows: Sequence[int], taps: range) -> list[Part]:
    """A part for each of `windows`, with those of `taps` that are inside the image."""
    parts = []
    for index in windows:
        start = index * window.stride - window.before
        inside = reaching(start, window.dilation, 0, window.size, taps)
        parts += [Part(range(index, index + 1), inside)] * bool(inside)
    return parts


def by_tap(window: Window, windows: range, taps: range) -> list[Part]:
    """A part for each of `taps`, with those of `windows` in which it is inside the image."""
    singles = (range(tap, tap + 1) for tap in taps)
    parts = (Part(windows_inside(window, windows, tap), tap) for tap in singles)
    return [part for part in parts if part.windows]


def clipped(window: Window, windows: range, taps: range) -> list[Part]:
    """Few parts that hold, once each, all of `windows` by `taps` that is inside the image."""
    touching = windows_touching(window, windows, taps)
    inside = windows_inside(window, touching, taps)
    parts = [Part(inside, taps)] * bool(inside)
    for border in (range(touching.start, inside.start), range(inside.stop, touching.stop)):
        parts += (by_window if len(border) <= len(taps) else by_tap)(window, border, taps)
    return parts


def disjoint_parts(window: Window) -> list[Part]:
    """Parts that name no position twice, and between them give each its taps in ascending order."""
    taps = range(window.taps)
    windows = windows_touching(window, range(window.grid), taps)
    if most_terms(window) == 1:
        return clipped(window, windows, taps)
    together = term_steps(window)[0]
    if len(windows) <= ceil_div(window.taps, together):
        return by_window(window, windows[::-1], taps)
    groups = (taps[first : first + together] for first in taps[::together])
    return [part for group in groups for part in clipped(window, windows, group)]
