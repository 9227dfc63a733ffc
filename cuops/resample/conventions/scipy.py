"""SciPy's `ndimage.zoom`: B-splines, after a Gaussian blur if scikit-image asks for one."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import INTEGERS, REAL_PART, middle_dtype
from cuops.core.plans import Chain, Piece, Piecewise, Plan, Take
from cuops.core.shapes import Shape
from cuops.core.windows import Edge, inputs_at
from cuops.resample.conventions.settings import Settings
from cuops.resample.filters import Floats
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic
from cuops.resample.spans import Spans, check_table, numbered, trimmed_spans
from cuops.resample.transposes import summed_back

ORDERS = {"nearest": 0, "linear": 1, "quadratic": 2, "cubic": 3, "quartic": 4, "quintic": 5}

_GAUSSIAN_REACH = 4  # standard deviations
_NEGLIGIBLE = 1e-30  # a smaller weight would only keep a gradient from being summed in float32


class Kernels(NamedTuple):
    """Like spans, but the taps from `first` on may lie outside the axis."""

    first: NDArray[np.int64]
    weights: Floats  # [output, tap]

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    def filtered(self, kernel: Floats) -> "Kernels":
        """The same runs over an input that a symmetric `kernel` has filtered first."""
        check_table(len(self.first), self.taps + len(kernel) - 1)
        weights = np.zeros((len(self.first), self.taps + len(kernel) - 1))
        for tap in range(self.taps):
            weights[:, tap : tap + len(kernel)] += self.weights[:, tap, None] * kernel
        return Kernels(self.first - len(kernel) // 2, weights)

    def folded(self, size: int, edge: Edge) -> Spans:
        """Spans over `size` inputs. If they wrap, they are as long as the axis."""
        crossing = np.flatnonzero((self.first < 0) | (self.first + self.taps > size))
        width = size if edge == "wrap" and len(crossing) else min(self.taps, size)
        check_table(len(self.first), width)
        starts, weights = self.first.copy(), np.zeros((len(self.first), width))
        weights[:, : self.taps] = self.weights[:, :width]
        starts[crossing], weights[crossing] = starts[crossing].clip(0, size - width), 0

        places = self.first[crossing, None] + np.arange(self.taps)
        inputs = inputs_at(places, size, edge)
        moved = self.weights[crossing] * ((inputs == places) | (edge != "constant"))
        np.add.at(weights, (crossing[:, None], inputs - starts[crossing, None]), moved)
        weights[np.abs(weights) < _NEGLIGIBLE] = 0
        return trimmed_spans(starts, weights, size)


def spline_runs(positions: Floats, order: int) -> Kernels:
    """The B-spline around each position, by de Boor's recurrence."""
    check_table(len(positions), order + 1)
    shifted = positions if order % 2 else positions + 0.5
    whole = np.floor(shifted)
    fraction, weights = (shifted - whole)[:, None], np.ones((len(positions), 1))
    for degree in range(1, order + 1):
        rising = (fraction + np.arange(degree)[::-1]) / degree
        lower, weights = weights, np.zeros((len(positions), degree + 1))
        weights[:, 1:] = lower * rising
        weights[:, :-1] += lower * (1 - rising)
    return Kernels(whole.astype(np.int64) - order // 2, weights)


def interpolating_runs(positions: Floats, order: int) -> Kernels:
    """The spline that passes through the inputs, to the precision of float64."""
    runs = spline_runs(positions, order)
    if order < 2:
        return runs
    runs = runs.filtered(_prefilter(order))
    hits = np.flatnonzero(positions == np.floor(positions))
    runs.weights[hits] = np.arange(runs.taps) == (positions - runs.first)[hits, None]
    return runs


@functools.cache
def _prefilter(order: int) -> Floats:
    """The inverse of the sampled B-spline, which decays by each of its poles."""
    samples = np.trim_zeros(spline_runs(np.zeros(1), order).weights[0])
    poles = [root for root in np.roots(samples).real if abs(root) < 1]
    reach = math.ceil(math.log(np.finfo(np.float64).eps / 2) / math.log(-min(poles)))
    distances = np.abs(np.arange(-reach, reach + 1))
    kernel: Floats = np.asarray(distances == 0, np.float64)
    for pole in poles:
        kernel = np.convolve(kernel, pole**distances, "same")
    return np.asarray(kernel / kernel.sum())


def gaussian(sigma: float) -> Floats:
    """SciPy's kernel, which is a single 1 for a `sigma` under 1/8."""
    reach = int(_GAUSSIAN_REACH * sigma + 0.5)
    if not reach:
        return np.ones(1)
    check_table(1, 2 * reach + 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(kernel / kernel.sum())


#: What the taps read past the ends in each mode. "constant" and "wrap" act on positions alone.
MODE_EDGES: dict[str, Edge] = {
    "constant": "reflect",
    "grid-constant": "constant",
    "nearest": "edge",
    "mirror": "reflect",
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "wrap": "reflect",
    "grid-wrap": "wrap",
}

_PREFILTER_TAPS = 20  # for each order of the spline, about
_MOST_DENSE_RUNS = 4  # an axis that wraps gets margins once it is longer than this many runs


@dataclass(frozen=True)
class Zoom(Rule):
    order: int
    mode: str = "constant"
    cval: float = 0.0
    prefilter: bool = True
    grid_mode: bool = False
    sigmas: tuple[float, ...] = ()  # of the blur along each axis, if any
    ties_away: bool = True

    @property
    def picks(self) -> bool:
        return self.order == 0 and not any(self.sigmas)

    @property
    def fill(self) -> float:
        reads_cval = self.mode == "grid-constant" or (self.mode == "constant" and self.grid_mode)
        return self.cval if reads_cval else 0.0

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        edge = MODE_EDGES[self.mode]
        all_runs = self._all_runs(source, target)
        return tuple(runs.folded(n, edge) for runs, n in zip(all_runs, source, strict=True))

    def span_size(self, index: int, step: float) -> float:
        filters = self.prefilter and self.order > 1 and step != 1
        blur = 8 * self.sigmas[index] if self.sigmas else 0
        return self.order * (1 + _PREFILTER_TAPS * filters) + 1 + blur

    @property
    def wraps(self) -> bool:
        return self.mode == "grid-wrap" or (self.mode == "wrap" and self.grid_mode)

    def linear_part(self) -> Rule:
        return replace(self, cval=0.0)

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        spans, margins = self._spans_and_margins(axes, source, target)
        ties_away = self.ties_away and result in INTEGERS
        arithmetic = Arithmetic(ties_away=ties_away, precise=True, fill=self.fill)
        plan = spans_plan(axes, spans, dtype_name, result, arithmetic)
        if not margins:
            return plan
        sizes = tuple(axis.input_size for axis in spans)
        return Chain(Take(tuple(margins), tuple(margins.values())), dtype_name, plan, axes, sizes)

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        spans, margins = self._spans_and_margins(axes, source, target)
        middle = middle_dtype(dtype_name, result) if margins else result
        plan = spans_plan(axes, tuple(axis.transpose() for axis in spans), dtype_name, middle)
        return summed_back(plan, middle, margins, dict(zip(axes, source, strict=True)))

    def _spans_and_margins(
        self, axes: tuple[int, ...], source: Shape, target: Shape
    ) -> tuple[tuple[Spans, ...], dict[int, NDArray[np.int32]]]:
        """Short spans. An axis that wraps also gets the table of the longer one that they read."""
        edge, spans = MODE_EDGES[self.mode], []
        margins: dict[int, NDArray[np.int32]] = {}
        for axis, size, runs in zip(axes, source, self._all_runs(source, target), strict=True):
            low, high = _reach(runs) if edge == "wrap" else (0, size)
            wraps = low < 0 or high > size
            # Margins along one axis copy the others, so a part takes just its own inputs there too.
            if (wraps or (self.kept and edge == "wrap")) and size > _MOST_DENSE_RUNS * runs.taps:
                margins[axis] = (np.arange(low, high) % size).astype(np.int32)
                spans.append(Kernels(runs.first - low, runs.weights).folded(high - low, "constant"))
            else:  # where nothing wraps, only taps of no weight lie outside
                spans.append(runs.folded(size, edge if wraps or edge != "wrap" else "constant"))
        return tuple(spans), margins

    def _all_runs(self, source: Shape, target: Shape) -> list[Kernels]:
        sigmas = self.sigmas or (0.0,) * len(source)
        return list(map(self._runs, source, target, self.outputs(target), sigmas))

    def _runs(self, size: int, outputs: int, kept: range, sigma: float) -> Kernels:
        positions = self._positions(size, outputs, kept)
        if not self.prefilter:
            runs = spline_runs(positions, self.order)
        else:
            runs = interpolating_runs(positions, self.order * (size != outputs))
        if self.mode == "constant":
            runs.weights[(positions < 0) | (positions > size - 1)] = 0
        if not sigma:
            return runs
        if (edge := MODE_EDGES[self.mode]) != "wrap":  # it is the blurred axis that is extended
            spans = runs.folded(size, edge)
            runs = Kernels(spans.starts.astype(np.int64), spans.weights)
        return runs.filtered(gaussian(sigma))

    def _positions(self, size: int, outputs: int, kept: range) -> Floats:
        indices, last = numbered(kept).astype(np.float64), size - 1
        if not self.grid_mode:
            # SciPy's last position can round to just past the end, and then reads cval.
            return np.minimum(indices * (last / max(outputs - 1, 1)), last)
        positions = (indices + 0.5) * (size / outputs) - 0.5
        if self.mode == "wrap":  # the first and the last input are one point
            positions += last * (positions < 0) - last * (positions > last)
        return positions


def _reach(runs: Kernels) -> tuple[int, int]:
    """The first place that has a weight, and the one past the last."""
    used = runs.weights != 0
    lows, highs = used.argmax(axis=1), runs.taps - used[:, ::-1].argmax(axis=1)
    return int((runs.first + lows).min()), int((runs.first + highs).max())


@dataclass(frozen=True)
class _DefaultOutput(Zoom):
    """Without `output`, SciPy rounds to the input's integers."""

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name in INTEGERS


@dataclass(frozen=True)
class ByParts(Rule):
    """For a complex array whose real and imaginary parts each have a `cval` of their own."""

    parts: tuple[Zoom, Zoom]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return replace(self.parts[0], kept=self.kept).spans(source, target)

    def span_size(self, index: int, step: float) -> float:
        return self.parts[0].span_size(index, step)

    def linear_part(self) -> Rule:
        return self.parts[0].linear_part()

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        reals = REAL_PART[dtype_name], REAL_PART[result]
        pieces = (
            Piece(replace(zoom, kept=self.kept).plan(axes, source, target, *reals), -1, part, part)
            for zoom, part in zip(self.parts, (slice(0, 1), slice(1, 2)), strict=True)
        )
        return Piecewise(tuple(pieces))


def like(settings: Settings) -> Rule:
    settings.require_antialias(False)
    return _DefaultOutput(settings.method_among(ORDERS, "cubic"))
