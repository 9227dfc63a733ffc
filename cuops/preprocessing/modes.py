"""Pillow images in `preprocess`: bring them to one mode, and weight their colours by alpha."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cuops.core.arguments import (
    integer,
    is_sequence,
    items,
)
from cuops.core.arrays import Array, is_image
from cuops.core.backends import HOST, named
from cuops.core.dispatch import run, stored
from cuops.preprocessing.copies import cut
from cuops.preprocessing.geometry import Geometry, Integers, whole_boxes
from cuops.preprocessing.plan import Preprocess
from cuops.preprocessing.values import Values
from cuops.resample.arguments import resize_rule
from cuops.resample.pictures import (
    Pixels,
    Resampler,
    are_opaque,
    is_pillows,
    shown,
    to_bytes,
)
from cuops.resample.plan import Rule

#: The values of `mode`, and their channels.
CHANNELS = {
    **dict.fromkeys(("1", "L", "P", "I", "I;16", "F"), 1),
    "LA": 2,
    **dict.fromkeys(("RGB", "YCbCr", "HSV", "LAB"), 3),
    **dict.fromkeys(("RGBA", "CMYK"), 4),
}

_DEEP = ("I", "I;16", "F")
_STRAIGHT = {"La": "LA", "RGBa": "RGBA"}  # of the premultiplied modes
_KEPT = ("L", "LA", "RGB", "RGBA", *_DEEP, *_STRAIGHT)

Colour = tuple[int, ...]


def checked_mode(mode: Any) -> str | None:
    if mode is None or (isinstance(mode, str) and mode in CHANNELS):
        return mode
    error = ValueError if isinstance(mode, str) else TypeError
    raise error(f"mode must be None or one of {', '.join(map(repr, CHANNELS))}, got {mode!r}")


def _checked_background(background: Any) -> Colour:
    """Red, green and blue."""
    values = items("background", background) if is_sequence(background) else [background]
    colour = tuple([integer("background", value, 0) for value in values])
    if len(colour) not in (1, 3) or max(colour) > 255:
        raise ValueError(
            f"background must be a grey or (red, green, blue), from 0 to 255, got {background!r}"
        )
    return colour * (3 // len(colour))


def in_one_mode(
    images: Sequence[Any],
    mode: str | None,
    background: Any,
    statistics: Sequence[Any],
    sampling: tuple[Any, Any, Any],
) -> list[Any]:
    """`images`, with the Pillow ones converted. `statistics` are the mean and the std."""
    colour = _checked_background(background)
    named = {f"images[{index}]": x for index, x in enumerate(images) if is_image(x)}
    if mode is None:
        wants_rgb = any(is_sequence(value) and len(value) == 3 for value in statistics)
        keeps_integers = not wants_rgb and all(x.mode == "I" for x in named.values())
        mode = (
            "I" if keeps_integers else _common_mode(set(map(_mode_of, named.values())), wants_rgb)
        )
        for name, image in named.items():
            _check_plain(name, image, mode, sampling)
    elif mode == "P":
        if not _picks(sampling) or any(x.mode not in ("P", "L") for x in named.values()):
            raise ValueError(
                "mode='P' keeps palette indices, so it needs method='nearest' and images in mode "
                "P or L; for their colours, pass mode='RGB'"
            )
        return [np.asarray(x) if is_image(x) else x for x in images]
    return [_converted(x, mode, colour) if is_image(x) else x for x in images]


def _picks(sampling: tuple[Any, Any, Any]) -> bool:
    """Whether `like`, `method` and `antialias` mean nearest."""
    like, method, antialias = sampling
    return resize_rule("images", like, method, antialias, False, (1, 1), (0, 1), "uint8").picks


def _mode_of(image: Any) -> str:
    """Without a byte order. Pillow opens some files of 16-bit grey in mode I."""
    mode: str = image.mode
    return (
        "I;16" if mode[:4] == "I;16" or (mode == "I" and image.format in ("PNG", "PPM")) else mode
    )


def _common_mode(modes: set[str], wants_rgb: bool) -> str:
    mode, *others = sorted(modes)
    if others and (deep := modes & {"I", "F"}):
        raise ValueError(
            f"mode is needed for images in modes {', '.join(sorted(modes))}, since the values of "
            f"{min(deep)} have no fixed range: pass mode='F' to keep each image's values, or "
            "mode='RGB' or mode='L' to clip them to integers from 0 to 255"
        )
    if others or wants_rgb:
        return "RGB"
    return "L" if mode == "1" else mode if mode in _KEPT else "RGB"


def _check_plain(name: str, image: Any, mode: str, sampling: tuple[Any, Any, Any]) -> None:
    """Refuse an image for which `mode`, which nobody asked for, may not be what is meant."""
    own = _mode_of(image)
    if own in ("YCbCr", "HSV", "LAB"):
        choices = f"mode='RGB' for its colours, or mode={own!r} to keep its channels"
    elif own in ("P", "PA") and _picks(sampling):
        choices = "mode='RGB' for its colours, or mode='P' for its palette indices, as for labels"
    elif own == mode in ("L", "I;16") and "transparency" in image.info and _picks(sampling):
        choices = (
            f"mode={own!r} to put its transparent value on background, or numpy.asarray(image) to "
            "keep that value, as for labels"
        )
    elif own in ("I", "F") and mode == "RGB" and not _fits_bytes(image):
        choices = (
            "one mean and std to keep its values, or mode='RGB' to clip them to integers "
            "from 0 to 255"
        )
    else:
        return
    raise ValueError(
        f"mode is needed for {name}, a Pillow image in mode {image.mode}: pass {choices}"
    )


def _fits_bytes(image: Any) -> bool:
    least, greatest = image.getextrema()
    return bool(least >= 0 and greatest <= 255 and not (image.mode == "F" and 0 < greatest <= 1))


def _converted(image: Any, mode: str, colour: Colour) -> Any:
    pillow, own = sys.modules["PIL.Image"], _mode_of(image)
    key, holds_alpha = image.info.get("transparency"), mode in ("LA", "RGBA", *_STRAIGHT)
    if mode == ("I" if image.mode == "I" else own) and (key is None or holds_alpha):
        return image
    if own == "I;16":  # Pillow's `convert` would clip it
        grey = np.asarray(image)
        if mode in _DEEP:
            if key is not None:
                backdrop = pillow.new("RGB", (1, 1), colour).convert("L").getpixel((0, 0))
                grey = np.where(grey == key, 257 * backdrop, grey)
            return pillow.fromarray(grey.astype({"I": "i4", "I;16": "u2", "F": "f4"}[mode]))
        image = pillow.fromarray(((grey.astype(np.uint32) + 128) // 257).astype(np.uint8))
        if key is not None:
            image.putalpha(pillow.fromarray(grey != key))
    elif own in _STRAIGHT or own == "LAB":  # each converts to few modes
        image = image.convert(_STRAIGHT.get(own, "RGB"))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if not holds_alpha:
            backdrop = pillow.new("RGBA", image.size, colour)
            image = pillow.alpha_composite(backdrop, image).convert("RGB")
    elif image.mode == "P":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


class Picture(NamedTuple):
    """A Pillow image that is more than its channels, and the outputs that must be made again."""

    image: Any
    number: int  # in the geometry
    outputs: Integers
    outside: Pixels | None  # what their crops read past its edge


def checked_pictures(
    request: Preprocess, like: str | None, images: Iterable[tuple[int, Any]]
) -> list[Picture]:
    """Those of `images` that `show_batch` needs. Each comes with its number in the geometry."""
    geometry, in_bytes = request.geometry, is_pillows(like)
    if not (like is None or in_bytes):
        return []
    pictures = []
    for number, image in images:
        mode = image.mode if is_image(image) else None
        if mode != "LAB" and (mode not in ("LA", "RGBA") or request.rule.picks):
            continue
        chosen = geometry.image_index == number
        if in_bytes and mode != "LAB":  # Pillow copies an image that keeps its size
            sizes = geometry.input_sizes
            is_whole = (geometry.boxes == whole_boxes(sizes)).all(axis=1)
            chosen &= ~is_whole | (geometry.resized != sizes).any(axis=1)
        if chosen.any():
            outside = _outside(request, image.mode) if geometry.passes_edge[chosen].any() else None
            pictures.append(Picture(image, number, np.flatnonzero(chosen), outside))
    return pictures


def show_batch(
    request: Preprocess, like: str | None, pictures: Iterable[Picture], batch: Array
) -> None:
    """Make the pictures' outputs in `batch` again, as what they show."""
    geometry, values, in_bytes = request.geometry, request.values, is_pillows(like)
    targets = stored(batch, values.result)
    # The patches are written through a reshape, which must be a view.
    result = targets.copy() if request.patches and not targets.flags.c_contiguous else targets
    place = request.placer(named("numpy"), replace(values, resized="float32"), result)
    for picture in pictures:
        mode = picture.image.mode
        for outputs, some, pixels in _seen(request, picture):
            if are_opaque(pixels, mode, 255):
                continue
            frames = to_bytes(
                shown(_resampler(some, request.rule), pixels, mode, in_bytes, "float32"), mode
            )
            if values.result.startswith("u") and not values.normalises:
                frames %= 256
            for m, frame in zip(outputs, frames, strict=True):
                corner = geometry.corner[m].clip(0)
                inside = tuple(map(slice, corner, geometry.corner[m] + geometry.resized[m]))
                place(m, frame[inside][..., request.channel_order or slice(None)])
    if result is not targets:
        targets[...] = result


def _seen(
    request: Preprocess, picture: Picture
) -> Iterator[tuple[Sequence[int], Geometry, Pixels]]:
    """Those of its outputs that resize the same pixels, their geometry, and the pixels."""
    image, number, outputs, outside = picture
    geometry, pixels, own = request.geometry, np.asarray(image), slice(number, number + 1)
    if geometry.crops is None:
        some = geometry.alone(outputs[0]) if request.patches else geometry.select(outputs, own)
        yield outputs.tolist(), some, pixels
        return
    for m in outputs.tolist():
        one = geometry.select([m], own)
        crop = cut(HOST, pixels, geometry.crops[m].tolist(), None, outside)
        yield [m], replace(one, image_sizes=one.input_sizes, crops=None), crop


def _outside(request: Preprocess, mode: str) -> Pixels | None:
    """`Values.outside` in the image's own channels. An alpha that the result lacks is opaque."""
    given, order = request.values.outside, request.channel_order
    if given is None or order is None:
        return given
    pixel = np.full(CHANNELS[mode], 255, np.uint8)
    pixel[list(order)] = given
    if (pixel[list(order)] != given).any():
        raise ValueError(
            f"pad_value must have one value for each channel of a Pillow image in mode {mode} that "
            f"channel_order={order} repeats, got {tuple(given.tolist())}; pass mode='RGBA' or "
            "mode='RGB', and repeat no channel"
        )
    return pixel


def _resampler(geometry: Geometry, rule: Rule) -> Resampler:
    """For the outputs of one image, without flips or normalising."""
    unflipped = replace(geometry, flip=np.zeros_like(geometry.flip))

    def resample(coded: Pixels, result: str) -> Pixels:
        zeros = np.zeros(coded.shape[-1])
        bare = Values(result, result, False, False, zeros + 1, zeros, zeros)
        return np.asarray(run(Preprocess(unflipped, rule, bare, coded.dtype.name), coded))

    return resample
