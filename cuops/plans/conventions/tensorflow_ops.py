"""TensorFlow's ResizeNearestNeighbor, ResizeBilinear, ResizeBicubic and ResizeArea."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from cuops.plans.base import Shape
from cuops.plans.conventions.taps import clamped_spans, normalised
from cuops.plans.filters import Floats, keys_cubic
from cuops.plans.resample import Rule
from cuops.plans.spans import Spans, check_table, numbered, picking_spans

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
