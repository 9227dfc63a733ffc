"""TensorFlow's resize ops, ScaleAndTranslate, and which of them `tf.image.resize` picks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import FLOATS
from cuops.core.shapes import Shape
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import clamped_inputs, clamped_spans, normalised
from cuops.resample.filters import FILTERS, METHOD_ALIASES, Floats, keys_cubic
from cuops.resample.plan import Rule
from cuops.resample.spans import Spans, check_table, numbered, picking_spans, trimmed_spans

_HALF = np.float32(0.5)
_CUBIC_TABLE_STEPS = 1024


@dataclass(frozen=True)
class ResizeOp(Rule):
    """Positions are float32, in TensorFlow's order of operations."""

    align_corners: bool
    half_pixel_centers: bool

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.outputs(target)))

    @abstractmethod
    def _axis(self, size: int, outputs: int, kept: range) -> Spans: ...

    def _step(self, size: int, outputs: int) -> np.float32:
        aligned = self.align_corners and size > 1 and outputs > 1
        return np.float32(size - aligned) / np.float32(outputs - aligned)

    def _scaled(self, size: int, outputs: int, kept: range) -> Floats:
        indices = numbered(kept).astype(np.float32)
        return (indices + _HALF * self.half_pixel_centers) * self._step(size, outputs)

    def _pixels_and_fractions(self, size: int, outputs: int, kept: range) -> tuple[Floats, Floats]:
        """As columns."""
        positions = self._scaled(size, outputs, kept)[:, None] - _HALF * self.half_pixel_centers
        pixels = np.floor(positions)
        return pixels.astype(np.int64), (positions - pixels).astype(np.float64)


class Nearest(ResizeOp):
    @property
    def picks(self) -> bool:
        return True

    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        positions = self._scaled(size, outputs, kept).astype(np.float64) + 0.5 * self.align_corners
        return picking_spans(np.minimum(positions.astype(np.int64), size - 1), size)


class Bilinear(ResizeOp):
    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        check_table(len(kept), 2)
        pixels, fractions = self._pixels_and_fractions(size, outputs, kept)
        return clamped_spans(pixels[:, 0], np.hstack([1 - fractions, fractions]), size)


class Bicubic(ResizeOp):
    """`half_pixel_centers` also changes the cubic and the edge rule."""

    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        check_table(len(kept), 4)
        pixels, fractions = self._pixels_and_fractions(size, outputs, kept)
        offsets = np.arange(-1, 3)
        distances = np.abs(offsets - np.rint(fractions * _CUBIC_TABLE_STEPS) / _CUBIC_TABLE_STEPS)
        taps = pixels + offsets
        if self.half_pixel_centers:
            weights = normalised(keys_cubic(distances) * ((taps >= 0) & (taps < size)))
        else:
            weights = keys_cubic(distances, -0.75)
        return clamped_spans(taps[:, 0], weights, size)


class Area(ResizeOp):
    """Overlaps are divided by the step, not by their sum. `half_pixel_centers` plays no part."""

    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        step = self._step(size, outputs)
        edges = (numbered(range(kept.start, kept.stop + 1)).astype(np.float32) * step)[:, None]
        left, right = edges[:-1].astype(np.float64), edges[1:].astype(np.float64)
        width = int((np.ceil(right) - np.floor(left)).max())
        check_table(len(kept), width)
        taps = np.floor(left) + np.arange(width)
        overlaps = np.maximum(np.minimum(taps + 1, right) - np.maximum(taps, left), 0)
        within_one_pixel = (taps < left) & (taps + 1 > right)
        return clamped_spans(taps[:, 0], np.where(within_one_pixel, 1, overlaps / step), size)


#: The filter behind each of TensorFlow's kernel types.
KERNEL_FILTERS = {
    "lanczos1": "lanczos1",
    "lanczos3": "lanczos3",
    "lanczos5": "lanczos5",
    "gaussian": "gaussian",
    "box": "box",
    "triangle": "linear",
    "keyscubic": "cubic",
    "mitchellcubic": "mitchell",
}

#: The methods of `tf.image.resize`.
METHODS = (
    *("bilinear", "nearest", "bicubic", "area"),
    *("lanczos3", "lanczos5", "gaussian", "mitchellcubic"),
)

_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16")
IMAGE_DTYPES = (*_INTEGERS, *FLOATS)

SPELLINGS = {METHOD_ALIASES.get(method, method): method for method in METHODS}


def like(settings: Settings) -> Rule:
    method = settings.method_among(SPELLINGS, "linear")
    settings.require_axes(2)
    settings.refuse_align_corners()
    if method != "nearest":
        settings.require_integers(_INTEGERS)
    return resize_rule(method, bool(settings.antialias))


def resize_rule(method: str, antialias: bool) -> Rule:
    if method == "nearest":
        return Nearest(False, True)
    if method == "area":
        return Area(False, False)
    if method == "bilinear":
        return _ScaleToSize("triangle", True) if antialias else Bilinear(False, True)
    if method == "bicubic":
        return _ScaleToSize("keyscubic", True) if antialias else Bicubic(False, True)
    return _ScaleToSize(method, antialias)


@dataclass(frozen=True)
class _ScaleToSize(Rule):
    kernel_type: str
    antialias: bool

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        scales = tuple((np.array(target, np.float32) / np.array(source, np.float32)).tolist())
        rule = ScaleAndTranslate(scales, (0, 0), self.kernel_type, self.antialias, kept=self.kept)
        return rule.spans(source, target)


@dataclass(frozen=True)
class ScaleAndTranslate(Rule):
    """Positions are float32, in TensorFlow's order of operations.

    Their rounding moves a result by 3e-4 on an axis of 4000 pixels. That of the weights does not
    show, so the filters are the native ones.
    """

    scales: tuple[float, ...]
    translations: tuple[float, ...]
    kernel_type: str
    antialias: bool

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, self.outputs(target), self.scales, self.translations))

    def span_size(self, index: int, step: float) -> float:
        return super().span_size(index, 1 / self.scales[index])

    @np.errstate(all="ignore")  # a position that overflows is outside the input
    def _axis(self, size: int, outputs: range, scale: float, translation: float) -> Spans:
        kernel = FILTERS[KERNEL_FILTERS[self.kernel_type]]
        step = 1 / np.float32(scale)
        centres = (_floats(numbered(outputs)) + _HALF) * step + -step * np.float32(translation)
        inside = (centres >= 0) & (centres <= np.float32(size))
        centres[~inside] = 0

        stretch = max(step, np.float32(1)) if self.antialias else np.float32(1)
        # TensorFlow looks a whole pixel to each side of a box, which decides ties at its edges.
        reach = np.float32(max(kernel.radius, 1)) * stretch
        first = clamped_inputs(np.ceil(centres - reach - _HALF), size)
        last = clamped_inputs(np.floor(centres + reach - _HALF), size)
        width = int((last - first).max(initial=0, where=inside)) + 1
        check_table(len(outputs), width)

        taps = first[:, None] + np.arange(width)
        distances = np.abs((_floats(taps) + _HALF - centres[:, None]) * (1 / stretch))
        used = inside[:, None] & (taps <= last[:, None])
        weights = np.where(used, kernel.weigh(distances.astype(np.float64)), 0)
        totals = weights.sum(axis=1, keepdims=True)
        return trimmed_spans(first, np.where(totals != 0, weights / totals, 0), size)


def _floats(positions: NDArray[Any]) -> NDArray[np.float32]:
    return positions.astype(np.float32)
