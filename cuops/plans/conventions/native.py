"""Our own resampling: TensorFlow's ScaleAndTranslate geometry, with exact coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Shape
from cuops.plans.filters import FILTERS, Floats
from cuops.plans.resample import Rule
from cuops.plans.sampler import Sampler
from cuops.plans.spans import Spans, check_table, picking_spans, row_chunks, trimmed_spans

_NARROWEST = 2.0**-40  # in pixels; a narrower output would lose its area to rounding


@dataclass(frozen=True)
class _Native(Rule):
    methods: tuple[str, ...]
    antialias: bool

    @property
    def picks(self) -> bool:
        return self.methods.count("nearest") == len(self.methods)


@dataclass(frozen=True)
class Resize(_Native):
    align_corners: bool

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.methods))

    def sampler(self, element: str) -> Sampler | None:
        radii = [FILTERS[method].radius if method in FILTERS else 0.5 for method in self.methods]
        return None if self.align_corners else Sampler(self.methods, tuple(radii), self.antialias)

    def _axis(self, n: int, m: int, method: str) -> Spans:
        if not self.align_corners:
            return _sampled_spans(_Ratio(n, m, n - m, 2 * n, 2 * m), method, self.antialias)
        if m == 1:
            return picking_spans(np.zeros(1, np.intp), n)
        return _sampled_spans(_Ratio(n, m, 0, n - 1, m - 1), method, self.antialias)


@dataclass(frozen=True)
class ResizeBox(_Native):
    """A box becomes the whole output. The kernel reads past it, as far as the input goes."""

    edges: tuple[tuple[float, float], ...]  # of the box, along each axis
    kept: tuple[range, ...]  # the outputs that get spans; the rest are left out of the result

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.methods, self.edges, self.kept))

    def _axis(self, n: int, m: int, method: str, edges: tuple[float, float], kept: range) -> Spans:
        start, length = edges[0], max(edges[1] - edges[0], m * _NARROWEST)
        grid = _Ratio(n, len(kept), 2 * m * start + length - m, 2 * length, 2 * m, kept.start)
        return _sampled_spans(grid, method, self.antialias)


@dataclass(frozen=True)
class ScaleAndTranslate(_Native):
    scales: tuple[float, ...]
    translations: tuple[float, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(self._axis, source, target, self.methods, self.scales, self.translations))

    def _axis(self, n: int, m: int, method: str, scale: float, translation: float) -> Spans:
        if scale == m / n and translation == 0:  # a resize, so the exact ratio is meant
            return Resize((method,), self.antialias, False).spans((n,), (m,))[0]
        return _sampled_spans(_Affine(n, m, scale, translation), method, self.antialias)


class _Samples(NamedTuple):
    """Positions ``pixel + offset / unit``, where the centre of input j is at j."""

    pixel: NDArray[np.int64]
    offset: Floats
    inside: NDArray[np.bool_]


class _Ratio(NamedTuple):
    """Output o lies at ``(first + o * step) / unit``. Whole numbers keep every distance exact."""

    inputs: int
    outputs: int
    first: float
    step: float
    unit: int
    skipped: int = 0  # how many come before `outputs`; folding it into `first` would round

    def samples(self, outputs: NDArray[np.int64]) -> _Samples:
        pixel, offset = np.divmod(self.first + (self.skipped + outputs) * self.step, self.unit)
        inside = np.ones(len(outputs), bool)
        return _Samples(pixel.astype(np.int64), offset.astype(np.float64), inside)


class _Affine(NamedTuple):
    inputs: int
    outputs: int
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
    check_table(grid.outputs, span_size)
    starts = np.empty(grid.outputs, np.int32)
    weights = np.empty((grid.outputs, span_size))
    for rows in row_chunks(weights):
        pixel, offset, inside = grid.samples(np.arange(rows.start, rows.stop))
        starts[rows] = np.clip(pixel + np.ceil((offset - reach) / unit), 0, n - span_size)
        taps = (starts[rows] - pixel)[:, None] + np.arange(span_size)
        distance = np.abs(taps * unit - offset[:, None])
        if method == "area":
            raw = np.clip(reach - distance, 0, min(grid.step, unit))
        else:
            raw = FILTERS[method].weigh(distance / width)
        total = raw.sum(axis=1)
        weights[rows] = raw / np.where(inside & (total != 0), total, np.inf)[:, None]
    return trimmed_spans(starts, weights, n)


def _nearest_spans(grid: _Ratio | _Affine) -> Spans:
    check_table(grid.outputs, 1)
    pixel, offset, inside = grid.samples(np.arange(grid.outputs))
    holding = np.minimum(pixel + (2 * offset >= grid.unit), grid.inputs - 1)
    return picking_spans(np.where(inside, holding, -1), grid.inputs)
