"""Our own resampling: TensorFlow's ScaleAndTranslate geometry, with exact coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.core.windows import Edge, inputs_at
from cuops.resample.filters import FILTERS, Floats
from cuops.resample.motion import Movable, Place
from cuops.resample.padding import (
    Fill,
    filled_plan,
    folded_taps,
    unfolded_spans,
    unfolded_transpose,
)
from cuops.resample.plan import Rule
from cuops.resample.primitives import Sampler
from cuops.resample.slopes import KINK, Rates, area_slopes, filter_slopes, rates, share_slopes
from cuops.resample.spans import (
    Spans,
    check_table,
    numbered,
    picking_spans,
    row_chunks,
    trimmed_spans,
)

_NARROWEST = 2.0**-40  # in pixels; a narrower output would lose its area to rounding
_FARTHEST = 2.0**52  # in pixels; float64 has no fractions past it
_PLAIN_TRANSLATION = 2.0**20  # a larger one would cost the positions some of their digits
_WIDEST_RADIUS = 10  # more than any filter's, with room to spare
_SHORT_OVERHANG = 8  # this many outputs past an end lengthen a transposed span too little to matter
_SMALL_TABLE = 2**24  # weights
_BLOCK_TAPS = 2**16  # of a filter that is wider than its axis, weighed at a time
_MOST_OUTSIDE_TAPS = 2**26  # of such filters along one axis, which take seconds to weigh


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
class ScaleAndTranslate(_Own, Movable):
    scales: tuple[float, ...]
    translations: tuple[float, ...]
    pad_mode: Edge | None = None
    fill: Fill | None = None
    #: The axes, by their index, along which many outputs lie past the ends and read inputs there.
    overhanging: tuple[int, ...] = ()

    def padded(
        self, pad_mode: Edge | None, fill: Fill | None, source: Shape, target: Shape
    ) -> "ScaleAndTranslate":
        """The same rule over an input of the sizes `source` that goes on past its ends."""
        if pad_mode is None:
            return self
        overhanging = []
        for index, (n, m) in enumerate(zip(source, target, strict=True)):
            scale, translation = self.scales[index], self.translations[index]
            taps = self.span_size(index, n / m)
            if taps > max(16 * n, 1024) and m * taps > _MOST_OUTSIDE_TAPS:
                raise ValueError(
                    f"scale must not make the filter so much wider than its axis under a pad_mode, "
                    f"got {scale}, which gives each of {m} outputs {taps:.3g} taps over {n} inputs"
                )
            outside = min(max(translation, m - translation - n * scale), m)
            # Under a tiny scale the padded axis is longer than a dense transpose is large.
            sparse = m * min(1 / scale, taps) <= 4 * max(n, m) or n * m > _SMALL_TABLE
            if pad_mode != "constant" and outside > _SHORT_OVERHANG * max(scale, 1) and sparse:
                overhanging.append(index)
        return replace(self, pad_mode=pad_mode, fill=fill, overhanging=tuple(overhanging))

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple([self._axis(index, source, target) for index in range(len(source))])

    def moved(
        self, places: Sequence[Place], values: Sequence[float], source: Shape, target: Shape
    ) -> Movable:
        rule = super().moved(places, values, source, target)
        assert isinstance(rule, ScaleAndTranslate)
        return rule.padded(self.pad_mode, self.fill, source, target)

    def slope_spans(self, place: Place, source: Shape, target: Shape) -> Spans:
        name, i = place
        moving = partial(rates, name, scale=self.scales[i], translation=self.translations[i])
        return _slope_spans(self.grid(i, source, target), self.methods[i], self.antialias, moving)

    def span_size(self, index: int, step: float) -> float:
        return super().span_size(index, 1 / self.scales[index])

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        return self.scales[index] == outputs / inputs and self.translations[index] == 0

    @property
    def wraps(self) -> bool:
        return bool(self.overhanging)

    def linear_part(self) -> Rule:
        return replace(self, fill=None)

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if self.fill is None:
            return super().plan(axes, source, target, dtype_name, result)
        spans = self.spans(source, target)
        return filled_plan(axes, spans, dtype_name, result, self.fill, self.picks)

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        spans, tables = [], {}
        for index, axis in enumerate(axes):
            if index in self.overhanging:
                grid = self.grid(index, source, target)
                unfolded, tables[axis] = _unfolded(grid, self.methods[index], self.antialias)
                spans.append(unfolded)
            else:
                spans.append(self._axis(index, source, target))
        return unfolded_transpose(axes, spans, tables, source, dtype_name, result)

    def grid(self, index: int, source: Shape, target: Shape) -> "Grid":
        """Where the outputs along one axis sample it."""
        n, m, kept = source[index], target[index], self.outputs(target)[index]
        if self.repeats(index, n, m):  # a resize, so the exact ratio is meant
            return _Ratio(n, kept, n - m, 2 * n, 2 * m, self.pad_mode)
        scale, translation = self.scales[index], self.translations[index]
        if self.pad_mode and abs(translation) > _PLAIN_TRANSLATION:
            translation = _nearer(translation, scale, n, m, self.pad_mode)
        return _Affine(n, kept, scale, translation, self.pad_mode)

    def _axis(self, index: int, source: Shape, target: Shape) -> Spans:
        n, m, method = source[index], target[index], self.methods[index]
        if self.pad_mode is None and self.repeats(index, n, m):  # `resize` keeps these tables
            kept = (self.outputs(target)[index],)
            return Resize((method,), self.antialias, False, kept=kept).spans((n,), (m,))[0]
        return _sampled_spans(self.grid(index, source, target), method, self.antialias)


def _period(n: int, pad_mode: Edge) -> int:
    """After how many pixels the padded axis repeats, or 0 if it never does."""
    return {"reflect": max(2 * n - 2, 1), "symmetric": 2 * n}.get(pad_mode, 0)


def _nearer(translation: float, scale: float, n: int, m: int, pad_mode: Edge) -> float:
    """A small translation that gives the same outputs."""
    if period := _period(n, pad_mode):
        rest = Fraction(abs(translation)) % (period * Fraction(scale))
        return float(rest if translation > 0 else -rest)
    margin = _WIDEST_RADIUS * max(scale, 1)
    return min(max(translation, -n * scale - margin), m + margin)


class _Samples(NamedTuple):
    """Positions ``pixel + offset / unit``, where the centre of input j is at j."""

    pixel: NDArray[np.int64]
    offset: Floats
    inside: NDArray[np.bool_] | bool  # else the output is 0


class _Ratio(NamedTuple):
    """Output o lies at ``(first + o * step) / unit``. Integers keep every distance exact."""

    inputs: int
    outputs: range
    first: float
    step: float
    unit: int
    pad_mode: Edge | None = None

    def samples(self, outputs: NDArray[np.int64]) -> _Samples:
        pixel, offset = np.divmod(self.first + outputs * self.step, self.unit)
        return _Samples(pixel.astype(np.int64, copy=False), offset.astype(np.float64), True)


class _Affine(NamedTuple):
    inputs: int
    outputs: range
    scale: float
    translation: float
    pad_mode: Edge | None
    unit: int = 1

    @property
    def step(self) -> float:
        return max(1 / self.scale, _NARROWEST)

    def samples(self, outputs: NDArray[np.int64]) -> _Samples:
        with np.errstate(over="ignore"):
            centre = (outputs + 0.5 - self.translation) / self.scale
        inside: NDArray[np.bool_] | bool = True
        if self.pad_mode is None:
            centre, inside = (
                np.clip(centre, 0, self.inputs),
                (centre >= 0) & (centre <= self.inputs),
            )
        elif (far := np.abs(centre) >= _FARTHEST).any():
            period, finite = _period(self.inputs, self.pad_mode), np.nan_to_num(centre[far])
            centre[far] = finite % period if period else np.copysign(_FARTHEST, finite)
        pixel, offset = np.divmod(centre - 0.5, 1)
        return _Samples(pixel.astype(np.int64), offset, inside)


Grid = _Ratio | _Affine

#: Takes the numbers of some outputs, and for each of them a row of its taps' places less its own,
#: in the grid's units, which it may overwrite. It gives each tap a value.
Weigh = Callable[[NDArray[np.int64], Floats], Floats]


class Taps(NamedTuple):
    """The values of each output's taps, added up at the inputs that they read."""

    starts: NDArray[np.int32]
    values: Floats  # [output, input from its start]
    totals: Floats  # with the taps that read a constant; 0 for an output that is 0


def summed_taps(grid: Grid, reach: float, weigh: Weigh) -> Taps:
    """Weigh the taps within `reach` of each sample. Without a pad mode, only those inside."""
    n, unit, count = grid.inputs, grid.unit, len(grid.outputs)
    span_size = int(min(2 * reach / unit + 1, n))
    check_table(count, span_size)
    starts, values, totals = (
        np.empty(count, np.int32),
        np.empty((count, span_size)),
        np.zeros(count),
    )
    taps = int(2 * reach / unit + 1) if grid.pad_mode else span_size
    block = min(taps, max(n, _BLOCK_TAPS))  # if it is less than `taps`, every span is the axis
    for rows in row_chunks(np.broadcast_to(0, (count, block))):
        outputs = numbered(grid.outputs[rows])
        samples = grid.samples(outputs)
        first = _first_taps(samples, reach, unit)
        if grid.pad_mode is None:
            starts[rows] = first = np.minimum(np.maximum(first, 0), n - span_size)
            values[rows] = raw = weigh(outputs, _distances(samples, first, taps, unit))
            totals[rows] = raw.sum(axis=1) * samples.inside
            continue
        values[rows] = 0
        for tap in range(0, taps, block):
            run = first.astype(np.int64) + tap
            raw = weigh(outputs, _distances(samples, run, min(block, taps - tap), unit))
            starts[rows], folded = folded_taps(run, raw, n, grid.pad_mode, span_size)
            values[rows] += folded
            # Where all the taps read one input, its weight is then exactly 1.
            totals[rows] += (raw if grid.pad_mode == "constant" else folded).sum(axis=1)
    return Taps(starts, values, totals)


def _first_taps(samples: _Samples, reach: float, unit: int) -> Floats:
    return np.asarray(samples.pixel + np.ceil((samples.offset - reach) / unit))


def _distances(samples: _Samples, first: Floats, taps: int, unit: int) -> Floats:
    distance: Floats = (first - samples.pixel)[:, None] + np.arange(taps, dtype=np.float64)
    distance *= unit
    distance -= samples.offset[:, None]
    return distance


def footprint(grid: Grid, method: str, antialias: bool) -> tuple[float, Weigh]:
    """How far a filter reaches on this grid, and its weights before they are normalised."""
    unit, step = grid.unit, grid.step
    if method == "area":
        reach = (step + unit) / 2
        return reach, lambda _, x: np.clip(reach - np.abs(x, out=x), 0, min(step, unit))
    width, shape = max(step, unit) if antialias else unit, FILTERS[method]
    return shape.radius * width, lambda _, x: shape.weigh(np.abs(x, out=x) / width)


def _sampled_spans(grid: Grid, method: str, antialias: bool) -> Spans:
    if method == "nearest":
        return _nearest_spans(grid)
    starts, weights, totals = summed_taps(grid, *footprint(grid, method, antialias))
    totals[totals == 0] = np.inf
    weights /= totals[:, None]
    return trimmed_spans(starts, weights, grid.inputs)


@np.errstate(all="ignore")
def _slope_spans(
    grid: Grid, method: str, antialias: bool, moving: Callable[[Floats], Rates]
) -> Spans:
    """The derivative of `_sampled_spans`. `moving` takes a column of the outputs' numbers."""
    if method == "nearest":
        return picking_spans(np.full_like(numbered(grid.outputs), -1), grid.inputs)
    unit, step = grid.unit, grid.step / grid.unit

    def slope(outputs: NDArray[np.int64], x: Floats) -> Floats:
        offsets, speeds = -x / unit, moving(outputs[:, None])
        if method == "area":
            return unit * area_slopes(offsets + (1 - step) / 2, offsets + (1 + step) / 2, speeds)
        return filter_slopes(FILTERS[method], offsets, step, antialias, speeds)

    reach, weigh = footprint(grid, method, antialias)
    reach *= 1 + 2 * KINK  # a tap at the very end has no weight, but a slope
    weights, slopes = summed_taps(grid, reach, weigh), summed_taps(grid, reach, slope)
    shares = share_slopes(weights.values, slopes.values, weights.totals, slopes.totals)
    return trimmed_spans(weights.starts, shares, grid.inputs)


def _nearest_spans(grid: Grid) -> Spans:
    n, samples = grid.inputs, grid.samples(numbered(grid.outputs))
    places = _holding(samples, grid.unit)
    if grid.pad_mode is None:
        places = np.where(samples.inside, np.minimum(places, n - 1), -1)
    elif grid.pad_mode != "constant":
        places = inputs_at(places, n, grid.pad_mode)
    return picking_spans(places, n)


def _holding(samples: _Samples, unit: int) -> NDArray[np.int64]:
    return samples.pixel + (2 * samples.offset >= unit)


def _unfolded(grid: Grid, method: str, antialias: bool) -> tuple[Spans, NDArray[np.int32]]:
    """As `_sampled_spans`, but over the padded axis, and with the input at each place of that."""
    assert grid.pad_mode
    outputs, unit = numbered(grid.outputs), grid.unit
    samples = grid.samples(outputs)
    if method == "nearest":
        first, weights = _holding(samples, unit), np.ones((len(outputs), 1))
    else:
        reach, weigh = footprint(grid, method, antialias)
        check_table(len(outputs), taps := int(2 * reach / unit + 1))
        first = _first_taps(samples, reach, unit).astype(np.int64)
        weights = weigh(outputs, _distances(samples, first, taps, unit))
        weights /= weights.sum(axis=1, keepdims=True)
    return unfolded_spans(first, weights, grid.inputs, grid.pad_mode)
