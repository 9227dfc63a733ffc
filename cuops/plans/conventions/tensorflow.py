"""TensorFlow's ScaleAndTranslate, and the op that `tf.image.resize` picks for each method."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Shape
from cuops.plans.conventions.settings import Settings
from cuops.plans.conventions.taps import clamped_inputs
from cuops.plans.conventions.tensorflow_ops import Area, Bicubic, Bilinear, Nearest
from cuops.plans.elements import FLOATS
from cuops.plans.filters import FILTERS, METHOD_ALIASES
from cuops.plans.resample import Rule
from cuops.plans.spans import Spans, check_table, numbered, trimmed_spans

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
IMAGE_ELEMENTS = (*_INTEGERS, *FLOATS)

SPELLINGS = {METHOD_ALIASES.get(method, method): method for method in METHODS}
_HALF = np.float32(0.5)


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
