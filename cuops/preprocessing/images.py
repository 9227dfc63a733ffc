"""Check the images of `preprocess`. A batch is looked at image by image only to name a fault."""

import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import MOST_CHANNELS
from cuops.core.arrays import Array, as_array, dtype_name_of, is_cupy, is_image
from cuops.core.backends import Buffer, home_of
from cuops.core.dispatch import check_together
from cuops.core.shapes import AXIS_LIMIT, Shape
from cuops.core.tracing import is_traced
from cuops.preprocessing.files import holds_paths

_LEAST_WIDTH = 7  # of the feature maps that models end with
_MANY_FEATURES = 128


class Pixel(NamedTuple):
    """What the images have in common."""

    shape: Shape  # (channels,)
    dtype: np.dtype[Any]


#: The height and width of each image, or None while they are symbolic.
Sizes = NDArray[np.int64] | None


def holds_images(images: object) -> bool:
    """Whether it is a list with a Pillow image in it."""
    if "PIL.Image" not in sys.modules or not isinstance(images, list | tuple):
        return False
    return any(map(is_image, dict(zip(map(type, images), images, strict=True)).values()))


def checked_images(
    images: Any, planar: bool, clips: bool
) -> tuple[Array | list[Array], Sizes, Pixel]:
    """A 4-D array or a list of 3-D ones, their sizes, and what they share.

    `planar` arrays come with their channels first, and leave as views with them last. With `clips`,
    an image may have an axis of frames in front.
    """
    if isinstance(images, list | tuple):
        return _checked_list(list(images), planar, clips)
    batch = as_array("images", images)
    dtype_name_of("images", batch)
    if batch.ndim not in (4, 4 + clips):
        layout = "C, H, W" if planar else "H, W, C"
        raise ValueError(
            f"images must be an (N, {layout}){f' or (N, T, {layout})' * clips} array or a list of "
            f"({layout}) arrays, got shape {tuple(batch.shape)}{_batch_hint(batch.shape, planar)}"
        )
    batch = _channels_last(batch) if planar else batch
    _check_size("images", batch.shape[1:-1])
    sizes = None if is_traced(batch) else np.full((len(batch), 2), batch.shape[-3:-1], np.int64)
    return batch, sizes, Pixel(batch.shape[-1:], batch.dtype)


def frame_counts(arrays: list[Array], is_list: bool) -> NDArray[np.int64]:
    """Of each image or clip. `arrays` has those, or else one batch of them."""
    if is_list:
        return np.array([len(x) if x.ndim == 4 else 1 for x in arrays], np.int64)
    return np.full(len(arrays[0]), math.prod(arrays[0].shape[1:-3]), np.int64)


def each_frame(arrays: Sequence[Buffer]) -> Sequence[Buffer]:
    """The images and the clips' frames, in order: one 4-D array, or a list of 3-D ones."""
    if len(arrays) == 1 and arrays[0].ndim == 4:
        return cast(Sequence[Buffer], arrays[0])
    if {x.ndim for x in arrays} == {3}:
        return list(arrays)
    return [x[at] for x in arrays for at in np.ndindex(x.shape[:-3])]


def check_channels_last(sizes: NDArray[np.int64], pixel: Pixel) -> None:
    """Any number of channels is valid, so refuse only shapes that fit (C, H, W) much better."""
    (last,) = pixel.shape
    if last < _LEAST_WIDTH and last not in (2, 4):
        return
    if not len(sizes) or (sizes[:, 0] != sizes[0, 0]).any():
        return
    first, middle = sizes[0].tolist()
    if _looks_planar(first, middle, last):
        raise ValueError(
            f"input_channels_first is needed for images of shape {(first, middle, last)}: pass "
            f"True if they have {first} channels, or False if they have {last}; "
            "channels_first describes only the result"
        )


def _looks_planar(first: int, middle: int, last: int) -> bool:
    if last < _LEAST_WIDTH:  # also LA and RGBA, so only deep and tiny feature maps
        return middle == last and first >= _MANY_FEATURES // 2 and first % 32 == 0
    # The aspect ratio of the image under each reading.
    as_last, as_first = (max(n / middle, middle / n) for n in (first, last))
    stacked = as_last >= 2 * as_first and (first < middle or first >= _MANY_FEATURES > middle)
    return first <= MOST_CHANNELS < middle or first != middle == last or stacked


def _channels_last(x: Array) -> Array:
    order = (*range(x.ndim - 3), x.ndim - 2, x.ndim - 1, x.ndim - 3)
    return x.permute(order) if hasattr(x, "permute") else x.transpose(order)


def _batch_hint(shape: Shape, planar: bool) -> str:
    if len(shape) not in (2, 3):
        return ""
    hint = "; for one image, pass [image]"
    if len(shape) == 2 or shape[2] <= MOST_CHANNELS:
        return hint
    return f"{hint}, and for a grey batch, list(images){'' if planar else channels_hint(shape[2])}"


def channels_hint(channels: int) -> str:
    """What to try when the images have this many channels, which is not what was expected."""
    if channels <= MOST_CHANNELS:
        return "; for the colours that they show, pass Pillow images and mode='RGB'"
    return (
        "; if the images are channels-first, pass input_channels_first=True or "
        "moveaxis(image, -3, -1), since channels_first describes only the result"
    )


def _checked_list(images: list[Any], planar: bool, clips: bool) -> tuple[list[Array], Sizes, Pixel]:
    if not images:
        raise ValueError("images must hold at least one image, got an empty list")
    if _are_alike(images):
        images = [x.transpose(1, 2, 0) for x in images] if planar else images
    else:
        images = [_as_image(f"images[{index}]", x, planar, clips) for index, x in enumerate(images)]
        _check_each(images, clips)
        if is_traced(images[0]):
            return images, None, Pixel(images[0].shape[2:], images[0].dtype)
    shapes = itertools.chain.from_iterable([x.shape[-3:] for x in images])
    table = np.fromiter(shapes, np.int64, 3 * len(images)).reshape(-1, 3)
    first, sizes = images[0], table[:, :2].copy()
    dtype_name_of("images[0]", first)
    faults = (sizes < 1) | (sizes >= AXIS_LIMIT)
    if np.count_nonzero(faults) or np.count_nonzero(table[:, 2] != first.shape[-1]):
        _check_each(images, clips)
    return images, sizes, Pixel(first.shape[-1:], first.dtype)


def _are_alike(images: list[Any]) -> bool:
    """Whether all are plain 3-D arrays of one dtype on one device."""
    first = images[0]
    if len(set(map(type, images))) > 1 or not (type(first) is np.ndarray or is_cupy(first)):
        return False
    dtype, devices = first.dtype, set(map(home_of(first).device_of, images))
    return len(devices) == 1 and not [x for x in images if x.ndim != 3 or x.dtype != dtype]


def _as_image(name: str, x: Any, planar: bool, clips: bool) -> Array:
    if clips and (holds_images(x) or (isinstance(x, list | tuple) and holds_paths(x))):
        raise TypeError(
            f"{name} must be one image or a (T, H, W, C) array, got a list of pictures; for a "
            "clip, pass numpy.stack([frame.convert('RGB') for frame in frames]) of Pillow images"
        )
    image = as_array(name, x)
    if image.ndim == 2:
        return image[..., None]
    return (
        _channels_last(image)
        if planar and image.ndim in (3, 3 + clips) and not is_image(x)
        else image
    )


def _check_each(images: list[Array], clips: bool) -> None:
    first = images[0]
    for index, x in enumerate(images):
        name = f"images[{index}]"
        if x.ndim not in (3, 3 + clips):
            raise ValueError(
                f"{name} must be a rectangular {'(T, H, W, C), ' * clips}(H, W, C) or (H, W) "
                f"array, got shape {tuple(x.shape)}"
                f"{'; pass a batch as images itself, not in a list' * (x.ndim > 3)}"
            )
        check_together(name, x, "images[0]", first)
        dtype_name, wanted = dtype_name_of(name, x), dtype_name_of("images[0]", first)
        if dtype_name != wanted:
            raise TypeError(f"{name} must have the dtype of images[0], {wanted}, got {dtype_name}")
        if x.shape[-1] != first.shape[-1]:
            raise ValueError(
                f"{name} must have as many channels as images[0], {first.shape[-1]}, "
                f"got {x.shape[-1]}{channels_hint(max(x.shape[-1], first.shape[-1]))}"
            )
        _check_size(name, x.shape[:-1])


def _check_size(name: str, size: Shape) -> None:
    if not all(1 <= length < AXIS_LIMIT for length in size):
        raise ValueError(
            f"{name} must not be empty, and must have a height and width under 2**31, got {size}"
        )
