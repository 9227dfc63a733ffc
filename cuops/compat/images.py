"""Checks for the drop-ins that resample a channels-last batch of images."""

from collections.abc import Collection
from typing import Any

from cuops.arrays import Array, as_array, element_of
from cuops.ops.arguments import Ints, is_sequence, spatial_axes, wholes
from cuops.plans.base import Shape

HEIGHT_AND_WIDTH = (1, 2)


def image_batch(name: str, value: object, elements: Collection[str]) -> Array:
    """The argument as an NHWC array of one of `elements`, with pixels to read."""
    x = as_array(name, value)
    if x.ndim != 4:
        raise ValueError(
            f"{name} must have shape (batch, height, width, channels), got {x.shape}; "
            f"for a single image, pass {name}[None]"
        )
    if element_of(name, x) not in elements:
        raise TypeError(f"the dtype of {name} must be one of {', '.join(elements)}, got {x.dtype}")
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
    return wholes("size", pair("size", size), 2)


def check_one_alignment(align_corners: bool, half_pixel_centers: bool) -> None:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers exclude each other, got both True")
