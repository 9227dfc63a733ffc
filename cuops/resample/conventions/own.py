"""Our own resampling: TensorFlow's ScaleAndTranslate geometry, with exact coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.shapes import Shape
from cuops.resample.filters import FILTERS, Floats
from cuops.resample.plan import Rule
from cuops.resample.primitives import Sampler
from cuops.resample.spans import (
    Spans,
    check_table,
    numbered,
    picking_spans,
    row_chunks,
    trimmed_spans,
)

_NARROWEST = 2.0**-40  # in pixels; a narrower output would lose its area to rounding


@dataclass(frozen=True)
class _Own(Rule):
    methods: tuple[str, ...]
    antialias: bool

    @property
    def picks(self) -> bool:
        return self.methods.count("nearest") == len(self.methods)

    def span_size(self, index: int, step: float) -> float:
        method = self.methods[index]
        if method in FILTERS:
            return 2 * FILTERS[method].radius * (max(step, 1) if self.antialias else 1) + 1
        return step + 2 if method == "area" else 1


@dataclass(frozen=True)
class Resize(_Own):
    align_corners: bool

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.outputs(target), self.methods))

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        return not self.align_corners

    def in_box(self, box: tuple[tuple[float, float], ...]) -> Rule:
        return ResizeBox(self.methods, self.antialias, box)

    def sampler(self, dtype_name: str) -> Sampler | None:
        radii = [FILTERS[method].radius if method in FILTERS else 0.5 for method in self.methods]
        return None if self.align_corners else Sampler(self.methods, tuple(radii), self.antialias)

    def _axis(self, n: int, m: int, kept: range, method: str) -> Spans:
        make = _whole_axis if len(kept) == m else _resized_axis
        return make(n, m, kept, method, self.antialias, self.align_corners)


def _resized_axis(
    n: int, m: int, kept: range, method: str, antialias: bool, align_corners: bool
) -> Spans:
    if not align_corners:
        return _sampled_spans(_Ratio(n, kept, n - m, 2 * n, 2 * m), method, antialias)
    if m == 1:
        return picking_spans(np.zeros(1, np.intp), n)
    return _sampled_spans(_Ratio(n, kept, 0, n - 1, m - 1), method, antialias)


_whole_axis = per_axis(_resized_axis)


@dataclass(frozen=True)
class ResizeBox(_Own):
    """A box becomes the whole output. The kernel reads past it, as far as the input goes."""

    edges: tuple[tuple[float, float], ...]  # of the box, along each axis

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(
            map(self._axis, source, target, self.outputs(target), self.methods, self.edges)
        )

    def _axis(self, n: int, m: int, kept: range, method: str, edges: tuple[float, float]) -> Spans:
        start, length = edges[0], max(edges[1] - edges[0], m * _NARROWEST)
        grid = _Ratio(n, kept, 2 * m * start + length - m, 2 * length, 2 * m)
        return _sampled_spans(grid, method, self.antialias)


@dataclass(frozen=True)
class ScaleAndTranslate(_Own):
    scales: tuple[float, ...]
    translations: tuple[float, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        settings = self.methods, self.scales, self.translations
        return tuple(map(self._axis, source, target, self.outputs(target), *settings))

    def span_size(self, index: int, step: float) -> float:
        return super().span_size(index, 1 / self.scales[index])

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        return self.scales[index] == outputs / inputs and self.translations[index] == 0

    def _axis(
        self, n: int, m: int, kept: range, method: str, scale: float, translation: float
    ) -> Spans:
        if scale == m / n and translation == 0:  # a resize, so the exact ratio is meant
            return Resize((method,), self.antialias, False, kept=(kept,)).spans((n,), (m,))[0]
        return _sampled_spans(_Affine(n, kept, scale, translation), method, self.antialias)


class _Samples(NamedTuple):
    """Positions ``pixel + offset / unit``, where the centre of input j is at j."""

    pixel: NDArray[np.int64]
    offset: Floats
    inside: NDArray[np.bool_] | bool


class _Ratio(NamedTuple):
    """Output o lies at ``(first + o * step) / unit``. Integers keep every distance exact."""

    inputs: int
    outputs: range
    first: float
    step: float
    unit: int

    def samples(self, outputs: NDArray[np.int64]) -> _Samples:
        pixel, offset = np.divmod(self.first + outputs * self.step, self.unit)
        return _Samples(pixel.astype(np.int64, copy=False), offset.astype(np.float64), True)


class _Affine(NamedTuple):
    inputs: int
    outputs: range
    scale: float
    translation: float
    unit: int = 1

    @property
    def step(self) -> float:
        return max(1 / self.scale, _NARROWEST)

    def samples(self, outputs: NDArray[np.int64]) -> _Samples:
        with np.errstate(over="ignore"):
            centre = (outputs + 0.5 - self.translation) / self.scale
        pixel, offset = np.divmod(np.clip(centre, 0, self.inputs) - 0.5, 1)
        return _Samples(pixel.astype(np.int64), offset, (centre >= 0) & (centre <= self.inputs))


def _sampled_spans(grid: _Ratio | _Affine, method: str, antialias: bool) -> Spans:
    if method == "nearest":
        return _nearest_spans(grid)
    unit, n = grid.unit, grid.inputs
    width = max(grid.step, unit) if antialias else unit
    reach = (grid.step + unit) / 2 if method == "area" else FILTERS[method].radius * width
    span_size = int(min(2 * reach / unit + 1, n))
    check_table(len(grid.outputs), span_size)
    starts = np.empty(len(grid.outputs), np.int32)
    weights = np.empty((len(grid.outputs), span_size))
    for rows in row_chunks(weights):
        pixel, offset, inside = grid.samples(numbered(grid.outputs[rows]))
        first = pixel + np.ceil((offset - reach) / unit)
        starts[rows] = first = np.minimum(np.maximum(first, 0), n - span_size)
        distance = (first - pixel)[:, None] + np.arange(span_size, dtype=np.float64)
        distance *= unit
        distance -= offset[:, None]
        np.abs(distance, out=distance)
        if method == "area":
            raw = np.clip(reach - distance, 0, min(grid.step, unit))
        else:
            raw = FILTERS[method].weigh(distance / width)
        total = raw.sum(axis=1)
        if inside is not True or np.count_nonzero(total) < len(total):
            total = np.where(inside & (total != 0), total, np.inf)
        np.divide(raw, total[:, None], out=weights[rows])
    return trimmed_spans(starts, weights, n)


def _nearest_spans(grid: _Ratio | _Affine) -> Spans:
    pixel, offset, inside = grid.samples(numbered(grid.outputs))
    holding = np.minimum(pixel + (2 * offset >= grid.unit), grid.inputs - 1)
    return picking_spans(np.where(inside, holding, -1), grid.inputs)
