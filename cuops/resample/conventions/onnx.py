"""ONNX's Resize (opset 19). Where the standard leaves rounding open, it is ONNX Runtime's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.resample.conventions.taps import clamped_spans, fixed_point, normalised
from cuops.resample.filters import Floats, keys_cubic, triangle
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic
from cuops.resample.spans import Spans, check_table, numbered, picking_spans

CROP = "tf_crop_and_resize"
WHOLE_AXIS = (0.0, 1.0)

_WEIGHT_BITS = 22
_TIE = 1e-6  # a position this close to a half is on it


class _Coordinates(NamedTuple):
    """Each of these is rounded to the type of positions."""

    o: Floats  # the index of each output
    n: Floats
    m: Floats
    scale: Floats
    start: Floats
    end: Floats


def _half_pixel(axis: _Coordinates) -> Floats:
    return (axis.o + 0.5) / axis.scale - 0.5


def _half_pixel_symmetric(axis: _Coordinates) -> Floats:
    offset = axis.n / 2 * (1 - axis.m / (axis.scale * axis.n))
    positions: Floats = offset + (axis.o.astype(np.float64) + 0.5) / axis.scale - 0.5
    return positions.astype(axis.o.dtype)


def _crop(axis: _Coordinates) -> Floats:
    o, n, m, _, start, end = axis
    if m == 1:
        return np.full_like(o, 0.5 * (start + end) * (n - 1))
    return np.asarray(start * (n - 1) + o * (end - start) * (n - 1) / (m - 1))


#: Where the outputs lie under each `coordinate_transformation_mode`. Input j lies at j.
COORDINATES: dict[str, Callable[[_Coordinates], Floats]] = {
    "half_pixel": _half_pixel,
    "half_pixel_symmetric": _half_pixel_symmetric,
    "pytorch_half_pixel": lambda axis: _half_pixel(axis) if axis.m > 1 else axis.o,
    "align_corners": lambda axis: axis.o * (axis.n - 1) / np.maximum(axis.m - 1, 1),
    "asymmetric": lambda axis: axis.o / axis.scale,
    CROP: _crop,
}

#: The pixel for a position under each `nearest_mode`.
NEAREST_MODES: dict[str, Callable[[Floats], Floats]] = {
    "round_prefer_floor": lambda positions: np.ceil(positions - 0.5 - _TIE),
    "round_prefer_ceil": lambda positions: np.floor(positions + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


@dataclass(frozen=True)
class Resize(Rule):
    """The operator's attributes, and a scale and a region for each axis."""

    mode: str
    coordinates: str
    nearest_mode: str
    antialias: bool
    exclude_outside: bool
    cubic_coeff_a: float
    fill: float
    dtype_name: str  # of the input, which decides how finely positions are rounded
    scales: tuple[float | None, ...]  # None stands for the ratio of the sizes
    regions: tuple[tuple[float, float], ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(
            map(self._axis, source, target, self.outputs(target), self.scales, self.regions)
        )

    def span_size(self, index: int, step: float) -> float:
        taps = {"nearest": 1, "linear": 2, "cubic": 4}[self.mode]
        return taps * (max(step, 1) + 1 if self.antialias else 1)

    def linear_part(self) -> Rule:
        return replace(self, fill=0.0)

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        spans = self.spans(source, target)
        # A float32 sum of several fills would miss the value by a rounding error.
        arithmetic = Arithmetic(fill=self.fill, precise=bool(self.fill))
        if self.antialias and dtype_name == "uint8":
            spans = tuple(fixed_point(axis, _WEIGHT_BITS) for axis in spans)
            arithmetic = Arithmetic(
                ties_away=True, weight_bits=_WEIGHT_BITS, stored_passes=axes[::-1], fill=self.fill
            )
        return spans_plan(axes, spans, dtype_name, result, arithmetic)

    @np.errstate(over="ignore", invalid="ignore")  # a position that overflows is outside the input
    def _axis(
        self, n: int, m: int, kept: range, scale: float | None, region: tuple[float, float]
    ) -> Spans:
        wide = self.mode != "nearest" and self.dtype_name in ("float64", "complex128")
        values = (numbered(kept), n, m, scale or m / n, *region)
        axis = _Coordinates(*(np.asarray(value, "f8" if wide else "f4") for value in values))
        positions = COORDINATES[self.coordinates](axis)
        if self.antialias:  # ONNX Runtime counts these from the edge, and so rounds once more
            positions = positions + 0.5 - 0.5
        positions = positions.astype(np.float64)
        inside = ((positions >= 0) & (positions <= axis.n - 1)) | (self.coordinates != CROP)
        positions[~inside] = 0
        if self.mode == "nearest":
            pixels = NEAREST_MODES[self.nearest_mode](positions).clip(0, n - 1)
            return picking_spans(np.where(inside, pixels.astype(np.int64), -1), n)
        stretch = max(1 / float(axis.scale), 1) if self.antialias else 1
        first, weights = self._taps(positions, n, stretch)
        return clamped_spans(first, weights * inside[:, None], n)

    def _taps(self, positions: Floats, size: int, stretch: float) -> tuple[Floats, Floats]:
        """The first input of each output, which may lie outside the axis, and the weights."""
        cubic = self.mode == "cubic"
        reach = math.ceil((2 if cubic else 1) * stretch)
        check_table(len(positions), 2 * reach)
        inputs = np.floor(positions)[:, None] + np.arange(1 - reach, 1 + reach)
        distances = np.abs(inputs - positions[:, None]) / stretch
        weights = keys_cubic(distances, self.cubic_coeff_a) if cubic else triangle(distances)
        weights[distances == 1] = 0  # exactly, whatever the coefficient
        if self.exclude_outside:
            weights[(inputs < 0) | (inputs >= size)] = 0
        return inputs[:, 0], normalised(weights)
