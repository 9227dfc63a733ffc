"""Check the images of `preprocess`. A batch is looked at image by image only to name a fault."""

import itertools
import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.arrays import Array, as_array, element_of, is_cupy, is_plain_image
from cuops.fill import home_of
from cuops.interop.outline import is_traced
from cuops.ops.arguments import MOST_CHANNELS
from cuops.plans.base import AXIS_LIMIT, Shape
from cuops.run import check_together

_LIKELY_WIDTH = 16


class Pixel(NamedTuple):
    """What the images have in common."""

    shape: Shape  # (channels,)
    dtype: np.dtype[Any]


#: The height and width of each image, or None while they are symbolic.
Sizes = NDArray[np.int64] | None


def checked_images(images: Any) -> tuple[Array | list[Array], Sizes, Pixel]:
    """A 4-D array or a list of 3-D ones, their sizes, and what they share."""
    if isinstance(images, list | tuple):
        return _checked_list(list(images))
    batch = as_array("images", images)
    element_of("images", batch)
    if batch.ndim != 4:
        raise ValueError(
            "images must be an (N, H, W, C) array or a list of (H, W, C) arrays, "
            f"got shape {tuple(batch.shape)}{_batch_hint(batch.shape)}"
        )
    _check_size("images", batch.shape[1:3])
    sizes = None if is_traced(batch) else np.full((len(batch), 2), batch.shape[1:3], np.int64)
    return batch, sizes, Pixel(batch.shape[3:], batch.dtype)


def warn_if_channels_first(sizes: NDArray[np.int64], pixel: Pixel) -> None:
    """Any number of channels is valid, but three rows of hundreds of them are rarely meant."""
    (channels,) = pixel.shape
    if channels >= _LIKELY_WIDTH and len(sizes) and sizes[:, 0].max() <= MOST_CHANNELS:
        warnings.warn(
            f"images are taken as (H, W, C), with a height of {sizes[0, 0]} and {channels} channels"
            f"{channels_hint(channels)}",
            stacklevel=4,  # past `preprocess` and its wrapper
        )


def _batch_hint(shape: Shape) -> str:
    if len(shape) == 2:
        return "; for one image, pass [image[..., None]]"
    if len(shape) != 3:
        return ""
    hint = "; for one image, pass [image]"
    if shape[2] <= MOST_CHANNELS:
        return hint
    return f"{hint}, and for a grey batch, images[..., None]{channels_hint(shape[2])}"


def channels_hint(channels: int) -> str:
    """What to try when the images' last axis, of this length, is not what was expected."""
    if channels <= MOST_CHANNELS:
        return "; give Pillow images one mode with image.convert('RGB')"
    return (
        "; if the images are channels-first, pass moveaxis(image, -3, -1), "
        "since channels_first= describes only the result"
    )


def _checked_list(images: list[Any]) -> tuple[list[Array], Sizes, Pixel]:
    if not images:
        raise ValueError("images must hold at least one image, got an empty list")
    if not _are_alike(images):
        images = [_as_image(f"images[{index}]", x) for index, x in enumerate(images)]
        _check_each(images)
        if is_traced(images[0]):
            return images, None, Pixel(images[0].shape[2:], images[0].dtype)
    shapes = itertools.chain.from_iterable([x.shape for x in images])
    table = np.fromiter(shapes, np.int64, 3 * len(images)).reshape(-1, 3)
    first, sizes = images[0], table[:, :2].copy()
    element_of("images[0]", first)
    faults = (sizes < 1) | (sizes >= AXIS_LIMIT)
    if np.count_nonzero(faults) or np.count_nonzero(table[:, 2] != first.shape[2]):
        _check_each(images)
    return images, sizes, Pixel(first.shape[2:], first.dtype)


def _are_alike(images: list[Any]) -> bool:
    """Whether all are plain 3-D arrays of one dtype on one device."""
    first = images[0]
    if len(set(map(type, images))) > 1 or not (type(first) is np.ndarray or is_cupy(first)):
        return False
    dtype, devices = first.dtype, set(map(home_of(first).device_of, images))
    return len(devices) == 1 and not [x for x in images if x.ndim != 3 or x.dtype != dtype]


def _as_image(name: str, x: Any) -> Array:
    image = as_array(name, x)
    return image[..., None] if image.ndim == 2 and is_plain_image(name, x) else image


def _check_each(images: list[Array]) -> None:
    first = images[0]
    for index, x in enumerate(images):
        name = f"images[{index}]"
        if x.ndim != 3:
            hint = "for one channel, pass image[..., None]"
            raise ValueError(
                f"{name} must be a rectangular (H, W, C) array, got shape {tuple(x.shape)}; "
                f"{hint if x.ndim < 3 else 'pass a batch as images itself, not in a list'}"
            )
        check_together(name, x, "images[0]", first)
        element, wanted = element_of(name, x), element_of("images[0]", first)
        if element != wanted:
            raise TypeError(f"{name} must have the dtype of images[0], {wanted}, got {element}")
        if x.shape[2] != first.shape[2]:
            raise ValueError(
                f"{name} must have as many channels as images[0], {first.shape[2]}, "
                f"got {x.shape[2]}{channels_hint(max(x.shape[2], first.shape[2]))}"
            )
        _check_size(name, x.shape[:2])


def _check_size(name: str, size: Shape) -> None:
    if not all(1 <= length < AXIS_LIMIT for length in size):
        raise ValueError(
            f"{name} must not be empty, and must have a height and width under 2**31, got {size}"
        )
