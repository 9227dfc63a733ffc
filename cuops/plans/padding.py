"""Which element of an axis each position of its padding repeats."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cuops.plans.windows import Window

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
