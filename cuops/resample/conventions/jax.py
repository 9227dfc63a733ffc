"""`jax.image`, as it runs on a CPU with 64-bit types off."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from cuops.core.shapes import Shape
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import clamped_spans
from cuops.resample.filters import FILTERS, Filter, Floats, keys_cubic, keys_cubic_slope
from cuops.resample.motion import Movable, Place
from cuops.resample.plan import Rule
from cuops.resample.slopes import Rates, area_slopes, filter_slopes, rates, share_slopes
from cuops.resample.spans import Spans, check_table, identity_spans, numbered, picking_spans

NAMES = ("nearest", "linear", "cubic", "cubic-pytorch", "lanczos3", "lanczos5", "area")

#: The method behind each of JAX's spellings.
METHODS = {name: name for name in NAMES} | {
    **dict.fromkeys(["bilinear", "trilinear", "triangle"], "linear"),
    **dict.fromkeys(["bicubic", "tricubic"], "cubic"),
    "bicubic-pytorch": "cubic-pytorch",
}

_HALF, _ONE = np.float32(0.5), np.float32(1)
_LEAST_TOTAL = 1000 * 2.0**-23  # weights that add up to no more give 0
_PYTORCH_CUBIC = Filter(2, partial(keys_cubic, a=-0.75), partial(keys_cubic_slope, a=-0.75))


def like(settings: Settings) -> Rule:
    method = settings.method_among(METHODS, "linear")
    settings.refuse_align_corners()
    return Resize(method, settings.antialias is not False)


@dataclass(frozen=True)
class _Rule(Rule):
    """Positions are float32, with the centre of input j at j. `step` is their distance.

    Given the rates at which those are `moving`, a function makes the slopes of its weights.
    """

    method: str
    antialias: bool

    def _filtered(
        self, size: int, positions: Floats, step: np.float32, moving: Rates | None = None
    ) -> Spans:
        if self.method == "cubic-pytorch" and not self.antialias:
            # Two copies of each edge pixel lie outside, and positions there are not cut off.
            kernel, stretch, inside = _PYTORCH_CUBIC, _ONE, np.asarray(True)
            taps = _taps(positions - 2, positions + 2, -2, size + 1)
        else:
            kernel, inside = FILTERS[self.method.removesuffix("-pytorch")], _inside(positions, size)
            stretch = max(step, _ONE) if self.antialias else _ONE
            reach = np.where(inside, kernel.radius * float(stretch), np.nan)
            taps = _taps(positions - reach, positions + reach, 0, size - 1)
        offsets = positions - taps.astype(np.float32)
        weights = kernel.weigh(np.abs(offsets) / stretch) * inside
        slopes = moving and filter_slopes(kernel, offsets, float(step), self.antialias, moving)
        return _normalised_spans(taps, weights, size, slopes)


@dataclass(frozen=True)
class Resize(_Rule):
    """JAX compiles `resize` whole, so its constants are folded and a position rounds once."""

    @property
    def picks(self) -> bool:
        return self.method == "nearest"

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.outputs(target)))

    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        if size == outputs:
            return identity_spans(size, kept)
        indices = _indices(kept)
        if self.picks:
            positions = (indices[:, 0] + _HALF) * (np.float32(size) * (1 / np.float32(outputs)))
            return picking_spans(np.minimum(positions.astype(np.int64), size - 1), size)
        step = np.float32(1 / (outputs / size))
        positions = ((indices + _HALF).astype(np.float64) * step - 0.5).astype(np.float32)
        if self.method == "area":
            return _area_spans(size, positions, indices * step, indices * step + step)
        return self._filtered(size, positions, step)


@dataclass(frozen=True)
class ScaleAndTranslate(_Rule, Movable):
    """Outside `jax.jit`, where every operation rounds. A negative scale mirrors."""

    mirrors: ClassVar[bool] = True

    scales: tuple[float, ...]
    translations: tuple[float, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, self.outputs(target), self.scales, self.translations))

    def slope_spans(self, place: Place, source: Shape, target: Shape) -> Spans:
        name, i = place
        outputs = self.outputs(target)[i]
        return self._axis(source[i], outputs, self.scales[i], self.translations[i], name)

    def span_size(self, index: int, step: float) -> float:
        scale = abs(self.scales[index])
        return super().span_size(index, 1 / scale if scale else step)

    @np.errstate(all="ignore")  # a position that overflows is outside the input
    def _axis(
        self, size: int, outputs: range, scale: float, translation: float, by: str = ""
    ) -> Spans:
        """The spans, or their slopes `by` that argument."""
        indices, step = _indices(outputs), 1 / np.float32(scale)
        shift = np.float32(translation) * step
        positions = (indices + _HALF) * step - shift - _HALF
        moving = rates(by, indices, scale, translation) if by else None
        if self.method != "area":
            return self._filtered(size, positions, step, moving)
        edges = indices * step - shift
        # JAX leaves the edges of a mirrored pixel in the wrong order, and returns zeros.
        left, right = (edges + step, edges) if step < 0 else (edges, edges + step)
        if moving and step < 0:
            moving = moving._replace(step=-moving.step)
        return _area_spans(size, positions, left, right, moving)


def _indices(outputs: range) -> Floats:
    """As a column."""
    return numbered(outputs).astype(np.float32)[:, None]


def _inside(positions: Floats, size: int) -> Floats:
    return (positions >= -_HALF) & (positions <= np.float32(size - 0.5))


def _taps(low: Floats, high: Floats, least: int, most: int) -> Floats:
    """Rows of adjacent integers from `least` to `most`, which cover each `low` to `high`."""
    first, last = (
        np.nan_to_num(end.astype(np.float64)).clip(least, most).astype(np.int64)
        for end in (np.floor(low), np.ceil(high))
    )
    width = int((last - first).max(initial=0)) + 1
    check_table(len(first), width)
    return np.asarray(np.minimum(first, most + 1 - width) + np.arange(width))


def _area_spans(
    size: int, positions: Floats, left: Floats, right: Floats, moving: Rates | None = None
) -> Spans:
    # An input that only touches an output has no weight, but a slope.
    taps = _taps(left - 1, right, 0, size - 1) if moving else _taps(left, right - 1, 0, size - 1)
    overlaps = np.maximum(np.minimum(taps + 1, right) - np.maximum(taps, left), 0)
    slopes = moving and area_slopes(left - taps, right - taps, moving)
    return _normalised_spans(taps, overlaps * _inside(positions, size), size, slopes)


def _normalised_spans(taps: Floats, weights: Floats, size: int, slopes: Floats | None) -> Spans:
    totals = weights.sum(axis=1, keepdims=True, dtype=np.float64)
    counts = np.abs(totals) > _LEAST_TOTAL
    if slopes is not None:
        shares = share_slopes(
            weights, slopes, np.where(counts, totals, 0)[:, 0], slopes.sum(axis=1)
        )
    else:
        shares = np.where(counts, weights, 0) / np.where(counts, totals, 1)
    return clamped_spans(taps[:, 0], shares, size)
