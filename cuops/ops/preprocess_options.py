"""Check the arguments of `preprocess` that hold for the whole batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.arrays import element_of
from cuops.ops.arguments import Ints, flag, is_sequence, items, one_of, real, scalar, whole, wholes
from cuops.ops.pad_value import held_as
from cuops.ops.preprocess_images import Pixel, channels_hint
from cuops.ops.remembered import remembered
from cuops.ops.resize_rule import resize_rule
from cuops.ops.sampling import resampled_element
from cuops.plans.conventions import native, pillow
from cuops.plans.elements import INTEGERS, REAL_PART, sum_element
from cuops.plans.resample import Rule

_FITS = ("stretch", "crop", "pad")
_UNROUNDED = ("tensorflow", "jax")  # their resize returns floats
_WHITE = {"uint8": 255, "uint16": 65535}
_FAR_ABOVE_ONE = 16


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
) -> tuple[str, int | None, dict[str, Any], str]:
    """`fit`, `shortest_edge`, the fields of `Preprocess` that are not tables of outputs, and what
    is wrong with the `values`, if anything.
    """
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
    fields |= sampled | normalised | elements
    fault = _units_fault(element, channels, *values[:3])
    if fit == "pad":
        fields["pad_value"], unheld = _padding(values[3], fields)
        fault = fault or unheld
    return fit, shortest_edge, fields, fault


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


@np.errstate(all="ignore")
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


def _units_fault(element: str, channels: int, rescale: Any, mean: Any, std: Any) -> str:
    """A `mean` and `std` for pixels from 0 to 1 must meet such pixels, and only those."""
    if element not in _WHITE or not channels:
        return ""
    given = [_per_channel("mean", value, channels) for value in (mean, std) if value is not None]
    levels, white = np.abs(np.ravel(given)), _WHITE[element]
    got = f"got mean={mean!r} and std={std!r}"
    if rescale is None:
        if (levels <= 1).all() and (levels % 1).any():
            return (
                f"rescale is needed for {element} images with a mean and std for pixels from 0 to "
                f"1, {got}; pass rescale=1 / {white}, or rescale=1 to keep pixels up to {white}"
            )
    elif levels.max(initial=0) > _FAR_ABOVE_ONE and (
        abs(_per_channel("rescale", rescale, channels)).max() <= 2 / white
    ):
        return (
            f"mean and std must be in the units that rescale={rescale!r} gives, {got}; leave "
            f"rescale out if they are for pixels up to {white}, or, to insist, divide both by it "
            "and pass rescale=1"
        )
    return ""


@np.errstate(all="ignore")
def _padding(given: Any, fields: dict[str, Any]) -> tuple[NDArray[Any], str]:
    """The plan's `pad_value`, and the fault if the result cannot hold it."""
    padding, result = fields["pad_value"], fields["result"]
    if not fields["normalises"]:
        numbers = items("pad_value", given) if is_sequence(given) else [given] * len(padding)
        numbers = [scalar("pad_value", number) for number in numbers]
    elif result in INTEGERS:  # quantised, so the padding rounds and saturates as pixels do
        return padding, ""
    else:
        numbers = (padding * fields["gain"] + fields["bias"]).tolist()
    held = [held_as(number, result) for number in numbers]
    if any(value is None for value in held):
        return padding, (
            f"pad_value must be a value that the result's {result} can hold, got {given!r}; "
            "pass another, or a dtype that holds it"
        )
    return np.array(held, result) if result in ("int64", "uint64") else padding, ""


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
