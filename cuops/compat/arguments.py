"""Checks that several drop-ins share: of channels-last batches, and of splines."""

import math
import numbers
from collections.abc import Collection
from typing import Any

from cuops.core.arguments import (
    Ints,
    as_float,
    integer,
    integers,
    is_sequence,
    scalar,
    spatial_axes,
)
from cuops.core.arrays import Array, as_array, dtype_name_of
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.resample.conventions.scipy import ORDERS

HEIGHT_AND_WIDTH = (1, 2)


def image_batch(name: str, value: object, dtype_names: Collection[str]) -> Array:
    """The argument as an NHWC array of one of `dtype_names`, with pixels to read."""
    x = as_array(name, value)
    if x.ndim != 4:
        raise ValueError(
            f"{name} must have shape (batch, height, width, channels), got {x.shape}; "
            f"for a single image, pass {name}[None]"
        )
    if dtype_name_of(name, x) not in dtype_names:
        raise TypeError(
            f"the dtype of {name} must be one of {', '.join(dtype_names)}, got {x.dtype}"
        )
    if x.shape[1] == 0 or x.shape[2] == 0:
        raise ValueError(f"{name} must have a height and a width of at least 1, got {x.shape}")
    spatial_axes(x.shape, HEIGHT_AND_WIDTH)  # refuses an axis that is too long
    return x


def pair(name: str, value: Any) -> Any:
    """Refuse a bare number, as the originals do."""
    if not is_sequence(value) or len(value) != 2:
        raise ValueError(f"{name} must have two values, for height and width, got {value!r}")
    return value


def image_size(size: Ints) -> Shape:
    return integers("size", pair("size", size), 2)


def check_one_alignment(align_corners: bool, half_pixel_centers: bool) -> None:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers exclude each other, got both True")


def spline_input(name: str, value: object) -> Array:
    """The argument as an array, all of whose axes may be resampled."""
    x = as_array(name, value)
    if x.ndim == 0:
        raise ValueError(f"{name} must have at least one axis, got shape ()")
    spatial_axes(x.shape, range(x.ndim))  # refuses an axis that is too long
    return x


def spline_order(order: Any) -> int:
    checked = integer("order", order, -AXIS_LIMIT)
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
