"""Resample a Pillow image as the picture that it shows: by its alpha, and with signed chroma.

Pillow images are on the host, so each is recoded before the ordinary run, and decoded after it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.arrays import Array, is_image
from cuops.backends import choice
from cuops.backends.numpy.convert import narrow
from cuops.backends.numpy.preprocess import normalise
from cuops.fill import stored
from cuops.ops.arguments import MOST_CHANNELS, Axes, given_count
from cuops.ops.resize_rule import resize_rule
from cuops.outputs import allocate
from cuops.plans.elements import sum_element
from cuops.plans.preprocess import Preprocess
from cuops.plans.resample import GivenSpans, Resample
from cuops.run import checked_out, run, run_preprocess

Pixels = NDArray[Any]  # with the channels last

#: Resamples pixels into the element that it is given.
_Resampler = Callable[[Pixels, str], Pixels]

_CHROMA_ZERO = np.array([0, 128, 128], np.uint8)
_LARGEST_COLOUR = float(np.finfo(np.float16).max)


def is_pillows(like: object) -> bool:
    return isinstance(like, str) and like.lower().startswith("pillow")


def items_of(x: object) -> list[Any]:
    """The images or arrays in a nest of lists. Rows of numbers are left whole."""
    if isinstance(x, list | tuple) and x and not np.isscalar(x[0]):
        return [item for part in x for item in items_of(part)]
    return [x]


def image_axes(given: Any, x: Array, axes: Axes, **per_axis_arguments: Any) -> Axes:
    """`axes`, or the rows and columns of Pillow images, which the shape of `x` may not show."""
    if axes is not None or ((count := given_count(**per_axis_arguments)) and count.axes != 2):
        return axes
    if image := next(filter(is_image, items_of(given)), None):
        rows = x.ndim - 2 - (len(image.getbands()) > 1)
        return rows, rows + 1
    stacks_planes = x.ndim == 3 and isinstance(given, list | tuple) and x.size
    if stacks_planes and isinstance(given[0], np.ndarray) and x.shape[2] <= MOST_CHANNELS:
        raise ValueError(
            f"axes is needed for a list of arrays of shape {x.shape[1:]}: pass axes=(1, 2) if "
            "they are grey images, or axes=(0, 1) if they are the rows of one image"
        )
    return None


def image_sampling(given: Any, like: Any, method: Any, antialias: Any) -> tuple[Any, Any]:
    """`method` and `antialias`. Pillow resizes mode 1 by nearest, whatever is asked."""
    if is_pillows(like) and all(is_image(item) and item.mode == "1" for item in items_of(given)):
        resize_rule("x", like, method, antialias, False, (1, 1), (0, 1), "uint8")
        return "nearest", None
    return method, antialias


def run_shown(
    request: Resample, given: Any, x: Array, out: Array | None, like: str | None = None
) -> Array:
    """`run`, where `x` is the array that `as_array` made of the argument `given`."""
    items, in_bytes = items_of(given), is_pillows(like)
    if not (any(map(is_image, items)) and (like is None or in_bytes)):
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
        copies = request.rule.picks or (in_bytes and request.source == request.target)
        recodes = (keyed or mode in ("LA", "RGBA")) and not copies
    if not recodes or (opaque := _opaque(pixels, mode, 1 if keyed else 255)).all():
        return run(request, x, out=out)
    if mode != "LAB":
        _check_averages(request)
    shape, element = request.results(x.shape)[0]
    if out is None:
        out = allocate(choice.HOST, shape, element)
    out = checked_out(out, [x], shape, element)

    def resample(coded: Pixels, result: str) -> Pixels:
        return np.asarray(run(replace(request, result=result), coded))

    sums = sum_element(x.dtype.name, element)
    values = _shown(resample, pixels, mode, in_bytes, sums)
    if keyed:  # the result has no alpha, so what stays transparent keeps its key
        values = np.where(values[..., -1:] > 0, values[..., :-1], hidden).reshape(shape)
    if mode == "LAB" and element.startswith("u"):
        values = _rounded(values, mode) % 256
    with np.errstate(all="ignore"):
        narrow(values, stored(out, element), element)
    if opaque.any() and min(request.axes) >= opaque.ndim:  # each keeps the bits that it has alone
        out[opaque] = run(request, x)[opaque]
    return out


def show_batch(plan: Preprocess, images: list[Any], batch: Array) -> None:
    """Make again the outputs in `batch` whose Pillow image is more than its channels."""
    in_bytes = is_pillows(plan.like)
    if not (plan.like is None or in_bytes):
        return
    targets = stored(batch, plan.result)
    targets = targets.transpose(0, 2, 3, 1) if plan.channels_first else targets
    for index, image in enumerate(images):
        mode = image.mode if is_image(image) else None
        if mode != "LAB" and (mode not in ("LA", "RGBA") or plan.rule.picks):
            continue
        chosen = plan.image_index == index
        if in_bytes and mode != "LAB":  # Pillow copies an image that keeps its size
            whole = (plan.boxes == (0, 0, *image.size)).all(axis=1)
            chosen &= ~whole | (plan.resized != image.size[::-1]).any(axis=1)
        pixels, outputs = np.asarray(image), np.flatnonzero(chosen)
        if not len(outputs) or _opaque(pixels, mode, 255):
            continue
        values = _shown(_box_resampler(plan, index, outputs), pixels, mode, in_bytes, "float32")
        values = _rounded(values, mode)
        if plan.result.startswith("u") and not plan.normalises:
            values %= 256
        for m, resized in zip(outputs, values, strict=True):
            place = tuple(map(slice, plan.corner[m].clip(0), plan.corner[m] + plan.resized[m]))
            target = targets[m, :, ::-1] if plan.flip[m] else targets[m]
            normalise(replace(plan, resized_element="float32"), resized[place], target[place])


def _box_resampler(plan: Preprocess, index: int, outputs: NDArray[np.intp]) -> _Resampler:
    """These outputs of one image, without flips or normalising."""
    zeros = np.zeros(plan.channels)
    bare = replace(
        plan,
        channels_first=False,
        image_sizes=plan.image_sizes[index : index + 1],
        image_index=np.zeros(len(outputs), np.int64),
        boxes=plan.boxes[outputs],
        resized=plan.resized[outputs],
        corner=plan.corner[outputs],
        flip=np.zeros(len(outputs), bool),
        gain=zeros + 1,
        bias=zeros,
        normalises=False,
        pad_value=zeros,
    )

    def resample(coded: Pixels, result: str) -> Pixels:
        typed = replace(bare, element=coded.dtype.name, resized_element=result, result=result)
        return np.asarray(run_preprocess(typed, [coded], None))

    return resample


@np.errstate(all="ignore")
def _shown(
    resample: _Resampler, pixels: Pixels, mode: str | None, in_bytes: bool, sums: str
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
        limit = _LARGEST_COLOUR if pixels.itemsize == 1 else np.inf
        colours[...] = np.where(alpha > 0, colours / alpha, 0).clip(-limit, limit)
    return values


def _rounded(values: Pixels, mode: str | None) -> Pixels:
    """To what a byte of each channel holds."""
    least = -_CHROMA_ZERO.astype(values.dtype) if mode == "LAB" else 0
    return np.asarray(np.rint(values).clip(least, least + 255))


def _opaque(pixels: Pixels, mode: str | None, solid: int) -> NDArray[np.bool_]:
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
