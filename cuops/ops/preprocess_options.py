"""Check the arguments of `preprocess` that hold for the whole batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.arrays import element_of
from cuops.ops.arguments import Ints, flag, is_sequence, items, one_of, real, whole, wholes
from cuops.ops.preprocess_images import Pixel, channels_hint
from cuops.ops.remembered import remembered
from cuops.ops.resize_rule import resize_rule
from cuops.ops.sampling import resampled_element
from cuops.plans.conventions import native, pillow
from cuops.plans.elements import REAL_PART, sum_element
from cuops.plans.resample import Rule

_FITS = ("stretch", "crop", "pad")
_UNROUNDED = ("tensorflow", "jax")  # their resize returns floats


@remembered
def checked_options(
    pixel: Pixel,
    size: Ints,
    fit: str,
    shortest_edge: int | None,
    has_boxes: bool,
    sampling: tuple[Any, Any, Any],
    values: tuple[Any, Any, Any, Any],
    channels_first: bool,
    dtype: Any,
) -> tuple[str, int | None, dict[str, Any]]:
    """`fit`, `shortest_edge`, and the fields of `Preprocess` that are not tables of outputs."""
    fit = one_of("fit", fit, _FITS)
    if shortest_edge is not None:
        shortest_edge = whole("shortest_edge", shortest_edge)
        if fit != "crop":
            raise ValueError(
                f"shortest_edge must be None unless fit='crop', got {shortest_edge} "
                f"with fit={fit!r}"
            )
    (channels,), element = pixel.shape, element_of("images", pixel)
    fields = {
        "size": wholes("size", size, 2),
        "channels": channels,
        "element": element,
        "channels_first": flag("channels_first", channels_first),
        "has_boxes": has_boxes,
    }
    sampled = _sampling(channels, element, has_boxes, *sampling)
    normalised = _normalisation(channels, *values)
    elements = _elements(element, dtype, sampled["rule"], sampled["like"], normalised["normalises"])
    return fit, shortest_edge, fields | sampled | normalised | elements


def _sampling(
    channels: int, element: str, has_boxes: bool, like: Any, method: Any, antialias: Any
) -> dict[str, Any]:
    rule = resize_rule("images", like, method, antialias, False, (1, 1, channels), (0, 1), element)
    like = like and like.lower()
    if like is None and isinstance(rule, native.Resize):
        method, antialias = ",".join(dict.fromkeys(rule.methods)), rule.antialias
    elif isinstance(rule, pillow.Resize):
        method, antialias = rule.method, not rule.picks
    elif has_boxes:
        raise ValueError(f"like must be None, 'pillow' or 'pillow-12' with boxes, got {like!r}")
    return {"rule": rule, "like": like, "method": method or "", "antialias": bool(antialias)}


def _normalisation(
    channels: int, rescale: Any, mean: Any, std: Any, pad_value: Any
) -> dict[str, Any]:
    factors = _per_channel("rescale", 1 if rescale is None else rescale, channels)
    means = _per_channel("mean", 0 if mean is None else mean, channels)
    deviations = _per_channel("std", 1 if std is None else std, channels)
    if not deviations.all():
        name = f"std[{(deviations == 0).argmax()}]" if is_sequence(std) else "std"
        raise ValueError(f"{name} must not be zero, got std={std!r}")
    return {
        "gain": factors / deviations,
        "bias": -means / deviations,
        "normalises": not (rescale is None and mean is None and std is None),
        "pad_value": _per_channel("pad_value", pad_value, channels),
    }


def _per_channel(name: str, value: Any, channels: int) -> NDArray[np.float64]:
    if not is_sequence(value):
        return np.full(channels, real(name, value))
    if getattr(value, "ndim", 1) > 1:
        raise TypeError(
            f"{name} must be one number, or one for each channel, got shape "
            f"{tuple(value.shape)}; pass {name}.flatten()"
        )
    if len(value) != channels:
        hint = channels_hint(channels) if len(value) == 3 else ""
        raise ValueError(
            f"{name} must be one number, or one for each of the {channels} channels, got {value!r}"
            f"{hint}"
        )
    numbers = enumerate(items(name, value))
    return np.array([real(f"{name}[{c}]", item) for c, item in numbers], np.float64)


def _elements(
    element: str, dtype: Any, rule: Rule, like: str | None, normalises: bool
) -> dict[str, str]:
    if dtype is None and normalises:
        dtype = "complex64" if element in REAL_PART else "float32"
    picks = rule.picks and not normalises
    result = resampled_element("images", element, dtype, picks=picks, rounds=True)
    unrounded = not rule.picks and (like in _UNROUNDED or element == "bool")
    resized = sum_element(element, result) if unrounded else REAL_PART.get(element, element)
    return {"result": result, "resized_element": resized}
