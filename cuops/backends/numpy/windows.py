"""Sliding windows as ranges and as views."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cuops.backends.host import HostArray
from cuops.plans.base import ceil_div, with_sizes
from cuops.plans.windows import Window


def starts_of(window: Window, windows: slice) -> HostArray:
    """The position of the first tap of each of `windows`."""
    return np.asarray(np.arange(windows.start, windows.stop) * window.stride - window.before)


def landing(start: int, step: int, count: int, low: int, high: int) -> range:
    """Those i under `count` for which ``low <= start + i * step < high``."""
    first = min(max(ceil_div(low - start, step), 0), count)
    return range(first, max(min(ceil_div(high - start, step), count), first))


def touching(window: Window, image: slice) -> range:
    """The windows that reach into a stretch of the image."""
    low = image.start - window.extent + 1
    return landing(-window.before, window.stride, window.grid, low, image.stop)


def patches_view(x: HostArray, windows: Mapping[int, Window]) -> HostArray:
    """The patches of `x`, whose windows must all lie inside it, along ascending axes."""
    cut = max(windows) + 1
    x = x[tuple(slice(-windows[a].before if a in windows else 0, None) for a in range(cut))]
    grid = with_sizes(x.shape, windows, [w.grid for w in windows.values()])
    steps = with_sizes(x.strides, windows, [w.stride * x.strides[a] for a, w in windows.items()])
    taps = [w.taps for w in windows.values()]
    tap_steps = [w.dilation * x.strides[axis] for axis, w in windows.items()]
    shape, strides = (*grid[:cut], *taps, *grid[cut:]), (*steps[:cut], *tap_steps, *steps[cut:])
    return as_strided(x, shape, strides)
