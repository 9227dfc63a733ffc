"""`torch.nn.functional.interpolate`, as it runs on the CPU on contiguous input."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.resample.conventions.pillow import filter_sampler, filter_spans
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import fixed_point, merged_spans
from cuops.resample.filters import Floats, keys_cubic, triangle
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic, Sampler, never
from cuops.resample.spans import (
    Spans,
    check_table,
    identity_spans,
    numbered,
    picking_spans,
    trimmed_spans,
)

NEAREST = ("nearest", "nearest-exact")
FILTERED = ("linear", "cubic", "lanczos3")  # those that take uint8 and antialias, along two axes

METHODS = {name: name for name in (*NEAREST, *FILTERED, "area")}
_TAPS = {"linear": 2, "cubic": 4, "lanczos3": 6}
_MOST_WEIGHT_BITS = 22
_WEIGHTS_AT_ONCE = 2**16
_SMALL_IMAGE = 128  # up to this height plus width of the result, nearest has a kernel of its own


class _Lengths(NamedTuple):
    inputs: int
    outputs: int
    factor: float | None
    kept: range = range(0)

    def step(self, real: str) -> float:
        """The distance between samples, rounded to the type `real`."""
        exact = self.inputs / self.outputs if self.factor is None else 1 / self.factor
        return float(np.array(exact, real))


@dataclass(frozen=True)
class Interpolate(Rule):
    method: str
    antialias: bool
    align_corners: bool
    dtype_name: str  # of the input, which decides how finely positions are rounded
    #: `scale_factor` for each axis, where it places the samples instead of the ratio of sizes.
    factors: tuple[float, ...] | None = None

    @property
    def picks(self) -> bool:
        return self.method in NEAREST

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name == "uint8" and self.method in FILTERED

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        axes = self._axes(source, target)
        if self.method == "area":
            return tuple(map(_area_spans, axes))
        if not self.picks:
            return tuple(self._filter(axis)[0] for axis in axes)
        small = len(target) == 2 and _is_small(source, target)
        positions = map(self._small_nearest if small else self._nearest, axes)
        return tuple(map(picking_spans, map(_pixels, positions, source), source))

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if not self.rounds(dtype_name):
            return super().plan(axes, source, target, dtype_name, result)
        spans = tuple(map(self._integer_filter, self._axes(source, target)))
        width_first = Arithmetic(
            ties_away=True, weight_bits=_MOST_WEIGHT_BITS, stored_passes=axes[::-1]
        )
        return spans_plan(axes, spans, dtype_name, result, width_first)

    def span_size(self, index: int, step: float) -> float:
        if self.method == "area":
            return step + 2
        taps = _TAPS.get(self.method, 1)
        return taps * max(step, 1) + 1 if self.antialias else taps

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        exact = dtype_name == "uint8" and self.rounds(dtype_name)  # its weights are integers
        return not exact and super().depends_on_layout(dtype_name, result)

    def sampler(self, dtype_name: str) -> Sampler | None:
        if self.align_corners or self.factors:
            return None
        if self.rounds(dtype_name):
            return _byte_sampler(self.method, self.antialias)
        return _float_sampler(self.method, self.antialias) if self._real == "float32" else None

    @property
    def _real(self) -> str:
        """The type of positions."""
        wide = self.dtype_name in ("float64", "complex128") or self.rounds(self.dtype_name)
        return "float64" if wide else "float32"

    def _axes(self, source: Shape, target: Shape) -> list[_Lengths]:
        factors = self.factors or (None,) * len(source)
        return list(map(_Lengths, source, target, factors, self.outputs(target)))

    def _step(self, axis: _Lengths) -> float:
        if not self.align_corners:
            return axis.step(self._real)
        if axis.outputs == 1:
            return 0
        return _Lengths(axis.inputs - 1, axis.outputs - 1, None).step(self._real)

    def _positions(self, axis: _Lengths) -> Floats:
        """Where the outputs lie, with the centre of input j at j."""
        step, outputs = self._step(axis), numbered(axis.kept).astype(self._real)
        if self.align_corners:
            return np.asarray(outputs * step)
        # A fused multiply-add: with the step in two parts, only the last sum rounds.
        centres, high = (outputs + 0.5).astype(np.float64), float(np.float32(step))
        return np.asarray(high * centres - 0.5 + (step - high) * centres, self._real)

    def _nearest(self, axis: _Lengths) -> Floats:
        if self.method == "nearest":
            return np.asarray(numbered(axis.kept).astype(self._real) * self._step(axis))
        return np.maximum(self._positions(axis), 0) + 0.5

    def _small_nearest(self, axis: _Lengths) -> Floats:
        outputs = numbered(axis.kept).astype(np.float32)
        if self.method == "nearest-exact":
            return (outputs + 0.5) * axis.step("float32")
        if axis.outputs in (axis.inputs, 2 * axis.inputs):
            return outputs * (axis.inputs / axis.outputs)
        return outputs * axis.step("float32")

    def _integer_filter(self, axis: _Lengths) -> Spans:
        """The spans for uint8, whose precision depends on the largest weight of the whole axis."""
        spans, peak = self._filter(axis)
        if len(axis.kept) < axis.outputs:
            peak = _peak(replace(self, kept=None), axis._replace(kept=range(axis.outputs)))
        return fixed_point(spans, _weight_bits(peak))

    def _filter(self, axis: _Lengths) -> tuple[Spans, float]:
        """The spans, and the largest weight that torch meets while it builds them."""
        n, m, _, kept = axis
        float_cubic = self.method == "cubic" and not (self.antialias or self.dtype_name == "uint8")
        if n == m and not float_cubic:
            return identity_spans(n, kept), 1
        if self.antialias:
            spans = filter_spans(n, kept, self.method, self._step(axis), centres_in=self._real)
            return spans, spans.weights.max()
        inputs, weights = self._taps(axis)
        return merged_spans(inputs, weights, n), _largest_running_sum(inputs, weights)

    def _taps(self, axis: _Lengths) -> tuple[NDArray[np.int64], Floats]:
        cubic = self.method == "cubic"
        offsets = np.arange(-1, 3) if cubic else np.arange(2)
        check_table(len(axis.kept), len(offsets))
        positions = self._positions(axis) if cubic else np.maximum(self._positions(axis), 0)
        pixels = _pixels(positions, axis.inputs)[:, None]
        distances = np.abs(offsets - np.clip(positions[:, None] - pixels, 0, 1))
        weights = keys_cubic(distances, -0.75) if cubic else triangle(distances)
        return np.clip(pixels + offsets, 0, axis.inputs - 1), weights


def _is_small(source: Any, target: Any) -> Any:
    return target[0] + target[1] <= _SMALL_IMAGE


@functools.cache
def _byte_sampler(method: str, antialias: bool) -> Sampler:
    taps = filter_sampler(method) if antialias else Sampler.of_taps(method, _TAPS[method], "fused")
    return taps._replace(weights="short", rows_first=never)


@functools.cache
def _float_sampler(method: str, antialias: bool) -> Sampler:
    if antialias:
        return filter_sampler(method)._replace(positions="edges32")
    if method in FILTERED:
        return Sampler.of_taps(method, _TAPS[method], "fused32")
    if method == "nearest-exact":
        small = _is_small, Sampler.of_taps("nearest", 1, "middles32")
        return Sampler.of_taps("nearest", 1, "fused32")._replace(exceptions=(small,))
    return Sampler.of_taps("mean" if method == "area" else method, 1, "starts32")


@functools.lru_cache(256)
def _peak(rule: Interpolate, axis: _Lengths) -> float:
    """A weight that takes as many bits as the largest along the axis, found a run at a time."""
    step = rule._step(axis)
    if step <= 1:  # the first output has a weight of 1 or more, and none reaches 2
        return 1
    count = max(int(_WEIGHTS_AT_ONCE / rule.span_size(0, step)), 1)
    runs = (axis.kept[first : first + count] for first in axis.kept[::count])
    return max(rule._filter(axis._replace(kept=run))[1] for run in runs)


def _pixels(positions: Floats, size: int) -> NDArray[np.int64]:
    """torch takes the floor in float32, even of float64 positions."""
    return np.minimum(np.floor(positions.astype(np.float32)).astype(np.int64), size - 1)


def _largest_running_sum(inputs: NDArray[Any], weights: Floats) -> float:
    """Taps outside the axis are added to the one at its end, from left to right."""
    sums = weights.copy()
    for tap in range(1, sums.shape[1]):
        sums[:, tap] += sums[:, tap - 1] * (inputs[:, tap] == inputs[:, tap - 1])
    return float(sums.max())


def _weight_bits(peak: float) -> int:
    """As many fraction bits as leave the largest weight in an int16."""
    full = (bits for bits in range(_MOST_WEIGHT_BITS) if 0.5 + peak * 2 ** (bits + 1) >= 2**15)
    return next(full, _MOST_WEIGHT_BITS)


def _area_spans(axis: _Lengths) -> Spans:
    """The plain mean of every input that an output touches."""
    n, m, _, kept = axis
    edges = numbered(range(kept.start, kept.stop + 1)) * n
    starts = edges[:-1] // m
    counts = -(-edges[1:, None] // m) - starts[:, None]
    check_table(len(kept), int(counts.max()))
    return trimmed_spans(starts, (np.arange(counts.max()) < counts) / counts, n)


def like(settings: Settings) -> Interpolate:
    method = settings.method_among(METHODS, "nearest")
    settings.require_axes(*((2,) if method in ("cubic", "lanczos3") else (1, 2, 3)))
    filters_image = method in FILTERED and len(settings.axes) == 2
    if method == "lanczos3" or not filters_image:
        settings.require_antialias(method == "lanczos3")
    if method not in ("linear", "cubic"):
        settings.refuse_align_corners()
    if method not in NEAREST:
        settings.require_integers(("uint8",) if filters_image else ())
    antialias = bool(settings.antialias) or method == "lanczos3"
    return Interpolate(method, antialias, settings.align_corners, settings.dtype_name)
