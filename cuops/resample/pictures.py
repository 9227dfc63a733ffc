"""Resample a Pillow image as the picture that it shows: by its alpha, and with signed chroma.

Alpha is a setting of the request. Pillow images are on the host, so chroma and transparent colours
are recoded before the ordinary run, and decoded after it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core import backends
from cuops.core.arguments import items_of
from cuops.core.arrays import Array, is_image
from cuops.core.dispatch import allocate, checked_out, run, stored
from cuops.core.dtypes import narrow, sum_dtype
from cuops.resample.aggregate import LARGEST_COLOUR, Aggregate, only_copies
from cuops.resample.arguments import checked_gap, resize_rule
from cuops.resample.conventions.pillow_reducing import Reduced
from cuops.resample.plan import GivenSpans, Resample

Pixels = NDArray[Any]  # with the channels last

#: Resamples pixels into the dtype that it is given.
Resampler = Callable[[Pixels, str], Pixels]

_CHROMA_ZERO = np.array([0, 128, 128], np.uint8)


def is_pillows(like: object) -> bool:
    return isinstance(like, str) and like.lower().startswith("pillow")


def image_sampling(given: Any, like: Any, method: Any, antialias: Any) -> tuple[Any, Any]:
    """`method` and `antialias`. Pillow resizes mode 1 by nearest, whatever is asked."""
    if is_pillows(like) and all(is_image(item) and item.mode == "1" for item in items_of(given)):
        resize_rule("x", like, method, antialias, False, (1, 1), (0, 1), "uint8")
        return "nearest", None
    return method, antialias


def image_gap(given: Any, like: Any, reducing_gap: Any, alpha: bool | None = None) -> Any:
    """`reducing_gap`, which Pillow 12 ignores for an image with alpha."""
    if reducing_gap is None or not (is_pillows(like) and like.endswith("12")):
        return reducing_gap
    gap = checked_gap(reducing_gap)
    has_alpha = any(is_image(item) and item.mode in ("LA", "RGBA") for item in items_of(given))
    return None if (has_alpha if alpha is None else alpha) else gap


def image_alpha(given: Any, like: Any, alpha: bool | None) -> bool | None:
    """`alpha`, or None where it asks for what `run_shown` does by itself."""
    images = list(filter(is_image, items_of(given))) if alpha else []
    for image in images:
        if image.mode not in ("LA", "RGBA"):
            raise ValueError(
                f"alpha=True needs a Pillow image of mode LA or RGBA, got {image.mode}; convert it"
            )
    return None if images and (like is None or is_pillows(like)) else alpha


def run_shown(
    request: Resample,
    given: Any,
    x: Array,
    out: Array | None,
    like: str | None = None,
    alpha: bool | None = None,
) -> Array:
    """`run`, where `x` is the array that `as_array` made of the argument `given`."""
    items, in_bytes = items_of(given), is_pillows(like)
    is_plain = not isinstance(request, Aggregate) and (like is None or in_bytes)
    if not (is_plain and any(map(is_image, items))):
        return run(request, x, out=out)
    mode = _one_mode(items)
    grey = np.ndim(items[0]) == 2 if mode is None else len(items[0].getbands()) == 1
    pixels = x[..., None] if grey else x
    keys = [item.info.get("transparency") if is_image(item) else None for item in items]
    keyed = mode in ("L", "RGB", "I", "I;16") and not in_bytes and keys.count(None) < len(keys)
    if keyed:
        pixels, hidden = _with_alpha(pixels, keys)
    if pixels.ndim - 1 in request.axes:  # the channels are then only numbers
        recodes = False
    elif mode == "LAB":
        recodes = True
    else:
        has_alpha = alpha is not False and (keyed or mode in ("LA", "RGBA"))
        recodes = has_alpha and not only_copies(request)
    if not recodes:
        return run(request, x, out=out)
    stays_opaque = not isinstance(request.rule, Reduced) or request.rule.keeps_opaque
    opaque = are_opaque(pixels, mode, 1 if keyed else 255) & stays_opaque
    if opaque.all():
        return run(request, x, out=out)
    if mode != "LAB":
        _check_averages(request)
    shape, dtype_name = request.results(x.shape)[0]
    if out is None:
        out = allocate(backends.HOST, shape, dtype_name)
    out = checked_out(out, [x], shape, dtype_name)

    def resample(coded: Pixels, result: str) -> Pixels:
        return np.asarray(run(replace(request, result=result), coded))

    sums = sum_dtype(x.dtype.name, dtype_name)
    if mode == "LAB":
        values = shown(resample, pixels, mode, in_bytes, sums)
        _store(to_bytes(values, mode) % 256 if dtype_name[0] == "u" else values, out, dtype_name)
    elif keyed:  # the result has no alpha, so what stays transparent keeps its key
        values = run(Aggregate.of(replace(request, result=sums), alpha=True), pixels)
        values = np.where(values[..., -1:] > 0, values[..., :-1], hidden)
        _store(values.reshape(shape), out, dtype_name)
    else:
        run(Aggregate.of(request, alpha=True), x, out=out)
    if opaque.any() and min(request.axes) >= opaque.ndim:  # each keeps the bits that it has alone
        out[opaque] = run(request, x)[opaque]
    return out


@np.errstate(all="ignore")
def _store(values: Pixels, out: Array, dtype_name: str) -> None:
    narrow(values, stored(out, dtype_name), dtype_name)


@np.errstate(all="ignore")
def shown(
    resample: Resampler, pixels: Pixels, mode: str | None, in_bytes: bool, sums: str
) -> Pixels:
    """The resampled picture as floats: by Pillow's steps `in_bytes`, or else never rounded."""
    if mode == "LAB":
        shifted = pixels ^ _CHROMA_ZERO
        if in_bytes:
            return np.subtract(resample(shifted, "uint8"), _CHROMA_ZERO, dtype=sums)
        return resample(np.subtract(shifted, _CHROMA_ZERO, dtype=np.int16), sums)
    wide = np.promote_types(pixels.dtype, np.uint16)  # holds each product exactly
    coded, weights = pixels.astype(np.uint8 if in_bytes else wide), pixels[..., -1].astype(wide)
    for channel in range(pixels.shape[-1] - 1):  # NumPy is slow along a short last axis
        products = pixels[..., channel] * weights
        coded[..., channel] = (products + 127) // 255 if in_bytes else products
    values = resample(coded, "uint8" if in_bytes else sums)
    values = values.astype(sums, copy=False)
    colours, alpha = values[..., :-1], values[..., -1:]
    if in_bytes:
        colours[...] = np.where(alpha > 0, np.minimum(255 * colours // alpha, 255), colours)
    else:
        # Negative weights can leave next to no alpha, and so a quotient of any size.
        limit = LARGEST_COLOUR if pixels.itemsize == 1 else np.inf
        colours[...] = np.where(alpha > 0, colours / alpha, 0).clip(-limit, limit)
    return values


def to_bytes(values: Pixels, mode: str | None) -> Pixels:
    """To what a byte of each channel holds."""
    least = -_CHROMA_ZERO.astype(values.dtype) if mode == "LAB" else 0
    return np.asarray(np.rint(values).clip(least, least + 255))


def are_opaque(pixels: Pixels, mode: str | None, solid: int) -> NDArray[np.bool_]:
    """For each image, whether its channels can be resampled as they are."""
    if mode == "LAB":
        return np.zeros(pixels.shape[:-3], bool)
    return np.asarray(pixels[..., -1].min(axis=(-2, -1)) == solid)


def _with_alpha(pixels: Pixels, keys: list[Any]) -> tuple[Pixels, Pixels]:
    """An alpha of 0 where an image has the colour that its file calls transparent, else 1."""
    channels = pixels.shape[-1]
    hidden = np.array([np.broadcast_to(np.nan if key is None else key, channels) for key in keys])
    hidden = hidden.reshape(*pixels.shape[:-3], 1, 1, channels)
    return np.concatenate([pixels, (pixels != hidden).any(-1, keepdims=True)], -1), hidden


def _one_mode(items: list[Any]) -> str | None:
    """That of all the images, or None if arrays stand beside them."""
    modes = {
        item.mode[:4] if item.mode[0] == "I" else item.mode for item in filter(is_image, items)
    }
    bare = not all(map(is_image, items))
    if len(modes) > 1 or (bare and modes & {"LA", "RGBA", "LAB"}):
        raise ValueError(
            f"x must hold Pillow images of one mode, got {', '.join(sorted(modes))}"
            f"{' and arrays' * bare}; pass them one at a time, call cuops.preprocess, which "
            "converts them, or pass numpy.asarray(image) for bare channels"
        )
    return None if bare else modes.pop()


def _check_averages(request: Resample) -> None:
    for spans in request.rule.tables if isinstance(request.rule, GivenSpans) else ():
        weights = spans.weights
        if (weights.any(axis=1) & (abs(weights.sum(axis=1) - 1) > 1e-3)).any():
            raise ValueError(
                "spans must have weights that sum to 1 to weight the colours of a transparent "
                "Pillow image by its alpha; pass numpy.asarray(x) for bare channels"
            )
