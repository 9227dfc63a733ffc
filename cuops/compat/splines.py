"""Checks that the drop-ins for SciPy and scikit-image share."""

import math
import numbers
from typing import Any

from cuops.arrays import Array, as_array
from cuops.ops.arguments import as_float, scalar, spatial_axes, whole
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.plans.conventions.splines import ORDERS


def spline_input(name: str, value: object) -> Array:
    """The argument as an array, all of whose axes may be resampled."""
    x = as_array(name, value)
    if x.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, got shape ()")
    spatial_axes(x.shape, range(x.ndim))  # refuses an axis that is too long
    return x


def spline_order(order: Any) -> int:
    checked = whole("order", order, -AXIS_LIMIT)
    if checked not in ORDERS.values():
        raise ValueError(f"order must be from 0 to 5, got {order!r}")
    return int(checked)


def outside_value(cval: Any) -> float:
    """Any real number. Every NaN becomes the same object, so that its program is found again."""
    number = scalar("cval", cval)
    if not isinstance(number, numbers.Real):
        raise TypeError(f"cval must be a real number for real input, got {cval!r}")
    value = as_float("cval", number)
    return math.nan if math.isnan(value) else value


def rounded_lengths(name: str, value: Any, lengths: list[float]) -> Shape:
    """The result's shape, which the argument `name` gave as `lengths`."""
    if not all(0 <= n < AXIS_LIMIT - 0.5 for n in lengths):
        raise ValueError(f"{name} must give lengths of at least 0 and under 2**31, got {value!r}")
    return tuple([round(length) for length in lengths])
