"""Read what a processor is called with, as that processor reads it."""

from typing import Any

import numpy as np

from cuops.compat.transformers.kinds import broadcast
from cuops.compat.transformers.settings import Settings
from cuops.compat.transformers.views import View
from cuops.core.arrays import (
    Array,
    as_array,
    dtype_name_of,
    is_backend_array,
    is_image,
    is_instance,
    type_name,
)
from cuops.core.dispatch import check_together
from cuops.preprocessing.files import holds_paths, opened

#: How many images each sample has, or None if they came as a flat list.
Counts = list[int] | None

_CHANNELS = (1, 3, 4)  # the lengths of an axis that transformers takes for channels

# What Pillow and torchvision decode alike. MPO is a camera's JPEG with a preview.
_SHARED_FORMATS = ("JPEG", "MPO", "PNG")
_SHARED_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def read(s: Settings, given: Any) -> tuple[list[View], Counts]:
    """All the images in order. Errors count through the samples."""
    if not isinstance(given, list | tuple):
        given = list(given) if getattr(given, "ndim", 0) == 4 else [given]
    counts = None
    if given and all(isinstance(item, list | tuple) for item in given):
        counts, given = list(map(len, given)), [image for sample in given for image in sample]
    if not given:
        raise ValueError("images must hold at least one image, got none")
    views: list[View] = []
    for index, item in enumerate(opened(given) if holds_paths(given) else given):
        name = f"images[{index}]"
        if item is not given[index]:
            item = _of_file(s, name, item)
        pixels = _of_picture(s, name, item) if is_image(item) else _of_array(s, name, item)
        if views:
            check_together(name, pixels, "images[0]", views[0].source)
        height, width, _ = pixels.shape
        if not (height and width):
            raise ValueError(f"{name} must not be empty, got {height} by {width} pixels")
        views.append(View(name, pixels, (height, width), (height, width)))
    return views, counts


def _of_file(s: Settings, name: str, picture: Any) -> Any:
    """In RGB, since transformers drops a file's alpha."""
    if s.like == "torch":
        if picture.format not in _SHARED_FORMATS or picture.mode not in _SHARED_MODES:
            raise ValueError(
                f"{name} is a {picture.format} file of mode {picture.mode}, which torchvision may "
                "decode otherwise than Pillow; pass it as a Pillow image"
            )
        picture.info.pop("transparency", None)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _of_picture(s: Settings, name: str, picture: Any) -> Array:
    from PIL import Image

    if not s.do_convert_rgb:
        if picture.mode != "RGB":
            raise ValueError(_not_rgb(name, f"mode {picture.mode}"))
    elif "A" in picture.getbands() or picture.info.get("transparency") is not None:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _of_array(s: Settings, name: str, item: Any) -> Array:
    x: Array = item if isinstance(item, list | tuple) else as_array(name, item)
    if not (is_backend_array(x) or is_instance(x, "torch", "Tensor")):
        raise TypeError(
            f"{name} must be a path, a Pillow image, or a NumPy, CuPy or torch array, "
            f"got {type_name(x)}"
        )
    if dtype_name_of(name, x) != "uint8":
        raise TypeError(f"{name} must be uint8, got {x.dtype}; for others, call cuops.preprocess")
    shape, layout = tuple(x.shape), s.input_data_format
    if x.ndim == 2:
        x = x[:, :, None]
    elif x.ndim != 3:
        raise ValueError(f"{name} must be one (H, W, C), (C, H, W) or (H, W) image, got {shape}")
    elif layout == "channels_first" or (layout is None and shape[0] in _CHANNELS):
        x = x.swapaxes(0, 1).swapaxes(1, 2)
    if x.shape[2] == 1 and s.do_convert_rgb:
        return broadcast(x, (*x.shape[:2], 3))
    if x.shape[2] != 3:
        raise ValueError(_not_rgb(name, f"shape {shape}"))
    return x


def _not_rgb(name: str, got: str) -> str:
    return (
        f"{name} must be RGB, got {got}; convert it, or pass a Pillow image to a processor "
        "that has do_convert_rgb=True"
    )
