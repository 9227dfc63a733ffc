"""`identify_resize`: which library and settings made an image."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import Axes, image_axes, items_of
from cuops.core.arrays import Array, dtype_name_of, is_image, to_backend_array
from cuops.core.shapes import Shape, with_sizes
from cuops.core.transfer import to_numpy
from cuops.resample.api import resize
from cuops.resample.arguments import AmbiguousStack, resampled_axes, resampled_dtype, resize_rule
from cuops.resample.conventions.libraries import LIBRARIES
from cuops.resample.filters import METHODS
from cuops.resample.plan import Rule

#: JPEG's brightness, which it keeps far better than colour: of RGB, and of OpenCV's BGR.
_BRIGHTNESS = np.array([[0.299, 0.587, 0.114], [0.114, 0.587, 0.299]], np.float32)


@dataclass(frozen=True)
class Match:
    """One way to resize, and how far its result is from the one given to `identify_resize`.

    Attributes:
        options: The keywords that give that result as ``resize(source, size, **options)``.
        max_error: The largest absolute difference, in the units of the values.
        mean_error: The mean absolute difference.

    Example:
        >>> source, resized = [0.0, 3.0, 9.0], [0.0, 1.0, 2.0, 3.0, 5.0, 7.0, 9.0]
        >>> best = identify_resize(source, resized)[0]
        >>> np.allclose(resize(source, 7, **best.options), resized), best.max_error < 1e-6
        (True, True)
    """

    options: dict[str, Any]
    max_error: float
    mean_error: float


@np.errstate(all="ignore")
def identify_resize(source: Array, resized: Array, *, axes: Axes = None) -> list[Match]:
    """Find the library and settings that made `resized` from `source`.

    Every `like`, method, `antialias` and `align_corners` that `resize` takes for these arrays is
    tried, on copies in host memory. Libraries often agree exactly, so several may tie for first.

    Args:
        source: The array as the library got it: with the same dtype, range and channel order.
            Pass a Pillow image as it is, since Pillow weights its colours by its alpha.
        resized: The library's result, of any dtype. It may have been through JPEG since.
        axes: The spatial axes, as for `resize`.

    Returns:
        A `Match` for each way, from the least squared error to the greatest. With three channels
        the error of the brightness decides, since compression damages colour most.

    Example:
        >>> from PIL import Image
        >>> photo = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
        >>> small = Image.fromarray(photo).resize((32, 24), Image.HAMMING)
        >>> identify_resize(photo, small)[0]
        Match(options={'like': 'pillow', 'method': 'hamming'}, max_error=0.0, mean_error=0.0)
    """
    original, source, resized = source, _finite("source", source), _finite("resized", resized)
    if not any(map(is_image, items_of(original))):
        original = source
    spatial, _ = resampled_axes("source", source.shape, image_axes(original, source, axes), None)
    size = _size_of(resized.shape, source.shape, spatial)
    dtype_name, result = dtype_name_of("source", source), dtype_name_of("resized", resized)
    given: dict[str, Any] = {} if axes is None else {"axes": spatial}
    if result != dtype_name:
        given["dtype"] = _convertible(dtype_name, result)
    colours = [axis for axis, n in enumerate(source.shape) if n == 3 and axis not in spatial]

    peak = float(np.abs(resized).max()) or 1  # keeps the squares of any floats in range
    matches, scores, untried = [], [], None
    for options in _ways(source.shape, spatial, dtype_name, picks_only=result == "bool"):
        try:
            attempt = resize(original, size, **options, **given)
        except AmbiguousStack as refusal:
            untried = refusal
            continue
        error = np.subtract(attempt, resized, dtype=np.result_type(resized.dtype, np.float32))
        scores.append(_squared_errors(error / peak, colours[-1] if colours else None))
        error = np.abs(error, out=error).real
        matches.append(Match(options | given, float(error.max()), float(error.mean(dtype=float))))
    if untried and min(match.max_error for match in matches) > 1e-5 * peak:
        raise untried  # the true way may be among those
    # Of the two channel orders, the true one leaves the best match the smaller error.
    score = min(zip(*scores, strict=True), key=min)
    order = sorted(range(len(matches)), key=lambda index: (score[index], matches[index].mean_error))
    return [matches[index] for index in order]


def _finite(name: str, x: Array) -> NDArray[Any]:
    array = to_numpy(to_backend_array(name, x))
    dtype_name_of(name, array)
    if not array.size:
        raise ValueError(f"{name} must not be empty, got shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(
            f"{name} must be finite, since libraries spread NaN and infinity in their own ways; "
            "pass a part of the image without them"
        )
    return array


def _size_of(shape: Shape, source: Shape, axes: tuple[int, ...]) -> Shape:
    if len(shape) == len(source):
        size = tuple(shape[axis] for axis in axes)
        if shape == with_sizes(source, axes, size):
            return size
    raise ValueError(
        f"resized must have the shape of source, {source}, except along the spatial axes {axes}, "
        f"got {shape}; for channels-first data pass axes=(-2, -1)"
    )


def _convertible(dtype_name: str, result: str) -> str:
    try:
        return resampled_dtype("source", dtype_name, result, picks=False, rounds=True)
    except TypeError:
        raise TypeError(
            f"resized must have a dtype that a resize of {dtype_name} can give, got {result}"
        ) from None


def _ways(
    shape: Shape, axes: tuple[int, ...], dtype_name: str, *, picks_only: bool
) -> Iterator[dict[str, Any]]:
    """The keywords of each distinct rule. A flag appears only where the method has a choice."""
    offers = [(like, convention.methods) for like, convention in LIBRARIES.items()]
    for like, methods in [*offers, (None, METHODS)]:
        for method in methods:
            rules: dict[Rule, dict[str, bool]] = {}
            for blurs, aligns in itertools.product((False, True), repeat=2):
                try:
                    rule = resize_rule(
                        "source", like, method, blurs, aligns, shape, axes, dtype_name
                    )
                except (TypeError, ValueError):  # the library lacks it
                    continue
                if rule.picks or not picks_only:
                    rules.setdefault(rule, {"antialias": blurs, "align_corners": aligns})
            for flags in rules.values():
                varied = {k: v for k, v in flags.items() if any(o[k] != v for o in rules.values())}
                yield {"like": like, "method": method, **varied}


def _squared_errors(error: NDArray[Any], colour_axis: int | None) -> list[float]:
    """One for each row of `_BRIGHTNESS`, or a single one if there are no colours."""
    if colour_axis is None:
        return [np.vdot(error, error).real]
    planes = _BRIGHTNESS @ np.moveaxis(error, colour_axis, -1).reshape(-1, 3).T
    return [np.vdot(plane, plane).real for plane in planes]
