"""The resampling filters. A new one is a function and a row in `FILTERS`."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]


class Filter(NamedTuple):
    radius: float  # the weight is zero beyond it
    weigh: Callable[[Floats], Floats]  # of distances, which are not negative


def triangle(x: Floats) -> Floats:
    return np.where(x < 1, 1 - x, 0)


def keys_cubic(x: Floats, a: float = -0.5) -> Floats:
    """Keys, "Cubic convolution interpolation for digital image processing", 1981."""
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def mitchell(x: Floats) -> Floats:
    """Mitchell and Netravali's cubic with B = C = 1/3, factored so that its zeros are exact."""
    near = ((21 * x - 36) * x * x + 16) / 18
    far = (2 - x) ** 2 * (8 - 7 * x) / 18
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def lanczos(x: Floats, lobes: int) -> Floats:
    # The sine of a rounded multiple of pi is not quite zero, and would let a NaN through.
    vanishes = (x >= lobes) | ((x == np.rint(x)) & (x != 0))
    return np.where(vanishes, 0, np.sinc(x) * np.sinc(x / lobes))


def gaussian(x: Floats) -> Floats:
    """A standard deviation of half a pixel, cut off at three of them."""
    return np.where(x < 1.5, np.exp(-2 * x * x), 0)


def box(x: Floats) -> Floats:
    return np.heaviside(0.5 - x, 0.5)


FILTERS = {
    "linear": Filter(1, triangle),
    "cubic": Filter(2, keys_cubic),
    "mitchell": Filter(2, mitchell),
    "lanczos1": Filter(1, partial(lanczos, lobes=1)),
    "lanczos3": Filter(3, partial(lanczos, lobes=3)),
    "lanczos5": Filter(5, partial(lanczos, lobes=5)),
    "gaussian": Filter(1.5, gaussian),
    "box": Filter(0.5, box),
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
