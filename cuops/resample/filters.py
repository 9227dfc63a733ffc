"""The resampling filters. A new one is a function, its slope and a row in `FILTERS`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]


class Filter(NamedTuple):
    radius: float  # the weight is zero beyond it
    weigh: Callable[[Floats], Floats]  # of distances, which are not negative
    slope: Callable[[Floats], Floats]  # its derivative; at a kink, the mean of the two sides


def triangle(x: Floats) -> Floats:
    return np.where(x < 1, 1 - x, 0)


def triangle_slope(x: Floats) -> Floats:
    return np.asarray(-np.heaviside(1 - x, 0.5))


def keys_cubic(x: Floats, a: float = -0.5) -> Floats:
    """Keys, "Cubic convolution interpolation for digital image processing", 1981."""
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def keys_cubic_slope(x: Floats, a: float = -0.5) -> Floats:
    near, far = (3 * (a + 2) * x - 2 * (a + 3)) * x, a * (3 * x - 4) * (x - 2)
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def mitchell(x: Floats) -> Floats:
    """Mitchell and Netravali's cubic with B = C = 1/3, factored so that its zeros are exact."""
    near = ((21 * x - 36) * x * x + 16) / 18
    far = (2 - x) ** 2 * (8 - 7 * x) / 18
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def mitchell_slope(x: Floats) -> Floats:
    near, far = (7 * x - 8) * x / 2, (2 - x) * (7 * x - 10) / 6
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def lanczos(x: Floats, lobes: int) -> Floats:
    # The sine of a rounded multiple of pi is not quite zero, and would let a NaN through.
    vanishes = (x >= lobes) | ((x == np.rint(x)) & (x != 0))
    return np.where(vanishes, 0, np.sinc(x) * np.sinc(x / lobes))


def lanczos_slope(x: Floats, lobes: int) -> Floats:
    x = x.astype(np.float64, copy=False)  # the terms cancel near 0
    wave, window = np.sinc(x), np.sinc(x / lobes)
    terms = np.cos(np.pi * x) * window + np.cos(np.pi * x / lobes) * wave - 2 * wave * window
    return np.where(x < lobes, terms / np.where(x == 0, 1, x), 0)


def gaussian(x: Floats) -> Floats:
    """A standard deviation of half a pixel, cut off at three of them."""
    return np.where(x < 1.5, np.exp(-2 * x * x), 0)


def gaussian_slope(x: Floats) -> Floats:
    return np.asarray(-4 * x * gaussian(x))


def box(x: Floats) -> Floats:
    return np.heaviside(0.5 - x, 0.5)


def _lanczos_filter(lobes: int) -> Filter:
    return Filter(lobes, partial(lanczos, lobes=lobes), partial(lanczos_slope, lobes=lobes))


FILTERS = {
    "linear": Filter(1, triangle, triangle_slope),
    "cubic": Filter(2, keys_cubic, keys_cubic_slope),
    "mitchell": Filter(2, mitchell, mitchell_slope),
    "lanczos1": _lanczos_filter(1),
    "lanczos3": _lanczos_filter(3),
    "lanczos5": _lanczos_filter(5),
    "gaussian": Filter(1.5, gaussian, gaussian_slope),
    "box": Filter(0.5, box, np.zeros_like),
}

METHODS = ("nearest", *FILTERS, "area")

METHOD_ALIASES = {
    "bilinear": "linear",
    "trilinear": "linear",
    "triangle": "linear",
    "bicubic": "cubic",
    "keyscubic": "cubic",
    "mitchellcubic": "mitchell",
    "lanczos": "lanczos3",
}
