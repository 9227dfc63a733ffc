"""LiteRT's (TFLite's) RESIZE_NEAREST_NEIGHBOR, and the three kernels of its RESIZE_BILINEAR."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import clamped_inputs
from cuops.resample.conventions.tensorflow import Nearest
from cuops.resample.plan import Rule
from cuops.resample.primitives import Corners, Formula, TapPairs
from cuops.resample.spans import Spans, numbered, picking_spans, trimmed_spans

VARIANTS = ("optimized", "reference", "xnnpack")

#: The dtypes that LiteRT rounds in a way of its own.
QUANTIZED = ("uint8", "int8", "int16")

_BUILTIN_BITS = 10
_XNNPACK_BITS = 11
_NEAREST_BITS = 16
_HALF = np.float32(0.5)
PICKS = {"linear": False, "nearest": True}  # by method


def like(settings: Settings) -> Rule:
    picks = settings.method_among(PICKS, "linear")
    settings.require_axes(2)
    settings.require_antialias(False)
    flags = settings.align_corners, not settings.align_corners
    if picks:
        return Nearest(*flags)
    settings.require_integers(QUANTIZED)
    return ResizeBilinear(*flags, "optimized")


@dataclass(frozen=True)
class ByteNearest(Rule):
    """The optimised kernel for 8-bit data with neither flag. The rest is as in TensorFlow."""

    @property
    def picks(self) -> bool:
        return True

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.outputs(target)))

    def _axis(self, size: int, outputs: int, kept: range) -> Spans:
        step = (size << _NEAREST_BITS) // outputs + 1
        return picking_spans(np.minimum(numbered(kept) * step >> _NEAREST_BITS, size - 1), size)


@dataclass(frozen=True)
class ResizeBilinear(Rule):
    """Along two axes, of which the first is the height. At most one of the flags is set."""

    align_corners: bool
    half_pixel_centers: bool
    variant: str

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(
            map(_as_spans, map(self._float_taps, source, target, self.outputs(target)), source)
        )

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if dtype_name != result or dtype_name not in QUANTIZED:
            return super().plan(axes, source, target, dtype_name, result)
        if self.variant == "xnnpack" and dtype_name != "int16":
            rows, columns = map(self._xnnpack_fixed_taps, source, target, self.outputs(target))
            return Corners(axes, rows, columns, "exact_half_up", _XNNPACK_BITS)
        if dtype_name == "uint8":
            rows, columns = map(self._float_taps, source, target, self.outputs(target))
            formula: Formula = "pixel_first" if self.variant == "reference" else "weights_first"
            return Corners(axes, rows, columns, formula)
        rows, columns = map(self._builtin_fixed_taps, source, target, self.outputs(target))
        return Corners(axes, rows, columns, "exact_half_away", _BUILTIN_BITS)

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name in QUANTIZED

    def _step(self, size: int, outputs: int) -> tuple[int, int]:
        """The distance between samples, as a fraction."""
        return (size - 1, outputs - 1) if self.align_corners and outputs > 1 else (size, outputs)

    def _float_taps(self, size: int, outputs: int, kept: range) -> TapPairs:
        length, count = self._step(size, outputs)
        step = np.float32(length) / np.float32(count)
        indices = numbered(kept, 2).astype(np.float32)
        if not self.half_pixel_centers:
            positions = indices * step
        elif self.variant == "xnnpack":
            positions = np.clip(indices * step + (_HALF * step - _HALF), 0, size - 1)
        else:
            positions = (indices + _HALF) * step - _HALF
        low, high = (
            clamped_inputs(np.floor(positions), size),
            clamped_inputs(np.ceil(positions), size),
        )
        fractions = positions - low.astype(np.float32)
        return TapPairs(low, high, 1 - fractions, fractions)

    def _xnnpack_fixed_taps(self, size: int, outputs: int, kept: range) -> TapPairs:
        low, high, _, fractions = self._float_taps(size, outputs, kept)
        one = 1 << _XNNPACK_BITS
        return _fixed_taps(low, high, np.rint(fractions * one), one)

    def _builtin_fixed_taps(self, size: int, outputs: int, kept: range) -> TapPairs:
        length, count = self._step(size, outputs)
        one = 1 << _BUILTIN_BITS
        step = (one * length + count // 2) // count
        positions = numbered(kept, 2) * step + (step // 2 - one // 2) * self.half_pixel_centers
        # The rounded step can carry a position past the end, where LiteRT reads out of bounds.
        low, high = (
            clamped_inputs(positions // one, size),
            clamped_inputs(-(-positions // one), size),
        )
        return _fixed_taps(low, high, positions % one, one)


def _fixed_taps(
    low: NDArray[np.int32], high: NDArray[np.int32], fractions: NDArray[Any], one: int
) -> TapPairs:
    high_weight = np.where(high > low, fractions, 0).astype(np.int32)
    return TapPairs(low, high, one - high_weight, high_weight)


def _as_spans(taps: TapPairs, size: int) -> Spans:
    fractions = np.where(taps.high > taps.low, taps.high_weight, 0).astype(np.float64)
    return trimmed_spans(taps.low, np.stack([1 - fractions, fractions], axis=1), size)
