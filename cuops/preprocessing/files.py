"""Paths among the images of `preprocess`, which Pillow decodes on threads."""

import os
from collections.abc import Sequence
from typing import Any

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
    from PIL import Image, ImageOps

    pictures = list(images)
    errors: dict[int, Exception] = {}

    def decode(index: int) -> None:
        try:
            with Image.open(images[index]) as picture:
                picture.load()
                ImageOps.exif_transpose(picture, in_place=True)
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
