"""Paths among the images of `preprocess`, which Pillow decodes on threads."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from cuops.core import host

_PATHS = (str, os.PathLike)


def holds_paths(images: object) -> bool:
    if isinstance(images, _PATHS):
        raise TypeError(
            f"images must be a list, got the path {images!r}; for one file, pass [path]"
        )
    if not isinstance(images, list | tuple):
        return False
    return any(issubclass(kind, _PATHS) for kind in set(map(type, images)))


def opened(images: Sequence[Any]) -> list[Any]:
    """`images`, with each path replaced by its picture, turned upright."""
    from PIL import Image

    pictures = list(images)
    errors: dict[int, Exception] = {}

    def decode(index: int) -> None:
        try:
            with Image.open(images[index]) as picture:
                _load_upright(picture)
            pictures[index] = picture
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            errors[index] = error

    host.for_each(decode, [i for i, x in enumerate(images) if isinstance(x, _PATHS)])
    if errors:
        index, error = min(errors.items())
        kind = ValueError if isinstance(error, SyntaxError | ValueError) else type(error)
        path = os.fspath(images[index])
        raise kind(f"images[{index}] must be an image file, got {path!r}: {error}") from error
    return pictures


def _load_upright(picture: Any) -> None:
    """A colour JPEG is decoded into an array, of which `np.asarray(picture)` then gives a view.

    Copying the pixels out of Pillow would take as long as resizing them, and on one thread.
    """
    from PIL import Image, ImageOps

    shared = None
    if picture.format in ("JPEG", "MPO") and picture.mode == "RGB":
        pixels = np.zeros((picture.height, picture.width, 4), np.uint8)  # as Pillow stores RGB
        layout = "RGB", pixels.strides[0], 1
        core = Image.core  # type: ignore[attr-defined]  # `frombuffer` would copy in this mode
        picture.im = shared = core.map_buffer(pixels, picture.size, "raw", 0, layout)
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.im is shared:  # turning it gives it other memory
        picture.__array_struct__ = pixels[..., :3].__array_struct__
