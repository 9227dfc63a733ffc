"""SciPy's `ndimage.zoom`, after a Gaussian blur if scikit-image asks for one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Plan, Shape
from cuops.plans.conventions.settings import Settings
from cuops.plans.conventions.splines import ORDERS, Runs, gaussian, interpolating_runs, spline_runs
from cuops.plans.elements import INTEGERS, REAL_PART
from cuops.plans.filters import Floats
from cuops.plans.gather import Arithmetic
from cuops.plans.padding import Edge
from cuops.plans.primitives import Chain, Piece, Piecewise, Take
from cuops.plans.resample import Rule, spans_plan
from cuops.plans.spans import Spans, numbered
from cuops.plans.transposes import middle_element, summed_back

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
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        spans, margins = self._spans_and_margins(axes, source, target)
        ties_away = self.ties_away and result in INTEGERS
        arithmetic = Arithmetic(ties_away=ties_away, precise=True, fill=self.fill)
        plan = spans_plan(axes, spans, element, result, arithmetic)
        if not margins:
            return plan
        sizes = tuple(axis.input_size for axis in spans)
        return Chain(Take(tuple(margins), tuple(margins.values())), element, plan, axes, sizes)

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        spans, margins = self._spans_and_margins(axes, source, target)
        middle = middle_element(element, result) if margins else result
        plan = spans_plan(axes, tuple(axis.transpose() for axis in spans), element, middle)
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
                spans.append(Runs(runs.first - low, runs.weights).folded(high - low, "constant"))
            else:  # where nothing wraps, only taps of no weight lie outside
                spans.append(runs.folded(size, edge if wraps or edge != "wrap" else "constant"))
        return tuple(spans), margins

    def _all_runs(self, source: Shape, target: Shape) -> list[Runs]:
        sigmas = self.sigmas or (0.0,) * len(source)
        return list(map(self._runs, source, target, self.outputs(target), sigmas))

    def _runs(self, size: int, outputs: int, kept: range, sigma: float) -> Runs:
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
            runs = Runs(spans.starts.astype(np.int64), spans.weights)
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


def _reach(runs: Runs) -> tuple[int, int]:
    """The first place that has a weight, and the one past the last."""
    used = runs.weights != 0
    lows, highs = used.argmax(axis=1), runs.taps - used[:, ::-1].argmax(axis=1)
    return int((runs.first + lows).min()), int((runs.first + highs).max())


@dataclass(frozen=True)
class _DefaultOutput(Zoom):
    """Without `output`, SciPy rounds to the input's integers."""

    def rounds(self, element: str) -> bool:
        return element in INTEGERS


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
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        reals = REAL_PART[element], REAL_PART[result]
        pieces = (
            Piece(replace(zoom, kept=self.kept).plan(axes, source, target, *reals), -1, part, part)
            for zoom, part in zip(self.parts, (slice(0, 1), slice(1, 2)), strict=True)
        )
        return Piecewise(tuple(pieces))


def like(settings: Settings) -> Rule:
    settings.require_antialias(False)
    return _DefaultOutput(settings.method_among(ORDERS, "cubic"))
