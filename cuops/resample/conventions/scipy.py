"""SciPy's `zoom` and `shift`: B-splines, after a Gaussian blur if scikit-image asks for one."""

import functools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import INTEGERS, REAL_PART, STORAGE, middle_dtype, narrow
from cuops.core.plans import Chain, Plan, Take
from cuops.core.shapes import Shape
from cuops.core.windows import Edge
from cuops.resample.conventions.settings import Settings
from cuops.resample.filters import Floats
from cuops.resample.padding import (
    Fill,
    by_parts,
    folded_taps,
    unfolded_spans,
    unfolded_transpose,
    with_fill,
)
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic, Gather
from cuops.resample.spans import Spans, check_table, identity_spans, numbered, trimmed_spans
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
        if len(crossing):
            runs = self.first[crossing], self.weights[crossing]
            starts[crossing], weights[crossing] = folded_taps(*runs, size, edge, width)
        weights[np.abs(weights) < _NEGLIGIBLE] = 0
        return trimmed_spans(starts, weights, size)

    def within(self, size: int, edge: Edge) -> "Kernels":
        """The same runs with every tap inside, ready for a filter with an edge rule of its own."""
        spans = self.folded(size, edge)
        return Kernels(spans.starts.astype(np.int64), spans.weights)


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
        return unfolded_transpose(axes, spans, margins, source, dtype_name, result)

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
            runs = runs.within(size, edge)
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


_PREPAD = 12  # SciPy pads by this much before a prefilter that lacks the mode's edge rule
_BEYOND = _PREPAD + 4  # this far outside, no tap of any order reads even the padding

#: The modes that are padded, and the edge rule under which the padded axis is then filtered.
_PREPADDED_EDGES: dict[str, Edge] = {"nearest": "symmetric", "grid-constant": "reflect"}


@dataclass(frozen=True)
class Shift(Zoom):
    """Output o samples the spline at ``o - shift``, which may lie any way outside."""

    shifts: tuple[float, ...] = ()

    @property
    def fill(self) -> float:
        return self.cval if self.mode in ("constant", "grid-constant") else 0.0

    def span_size(self, index: int, step: float) -> float:
        order = self._order(self.shifts[index])
        return order * (1 + _PREFILTER_TAPS * (self.prefilter and order > 1)) + 1

    @property
    def wraps(self) -> bool:
        return any(map(self._overhangs, self.shifts))

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        blends = self.mode == "grid-constant" and any(map(self._order, self.shifts))
        if blends or not self.fill:
            return super().plan(axes, source, target, dtype_name, result)
        # Each output is all `cval` or none of it, and a sum would not keep its last bit.
        held = np.zeros(1, STORAGE[result])
        parts = held.view(REAL_PART[result]) if result in REAL_PART else held
        parts = parts[: 1 + (dtype_name in REAL_PART)]
        with np.errstate(all="ignore"):
            narrow(
                np.full(len(parts), self.cval), parts, REAL_PART.get(result, result), ties_away=True
            )
        plan = self.linear_part().plan(axes, source, target, dtype_name, result)
        return with_fill(plan, Fill(held.tobytes(), result))

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if self.mode == "grid-wrap" or not self.wraps:
            return super().transposed_plan(axes, source, target, dtype_name, result)
        if self.mode == "nearest":
            return self._transposed_past_the_ends(axes, source, dtype_name, result)
        edge, spans, tables = MODE_EDGES[self.mode], [], {}
        all_runs = self._all_runs(source, target)
        for axis, size, shift, runs in zip(axes, source, self.shifts, all_runs, strict=True):
            if self._overhangs(shift) and size > _MOST_DENSE_RUNS * runs.taps:
                unfolded, tables[axis] = unfolded_spans(*runs, size, edge)
                spans.append(unfolded)
            else:
                spans.append(runs.folded(size, edge))
        return unfolded_transpose(axes, spans, tables, source, dtype_name, result)

    def _transposed_past_the_ends(
        self, axes: tuple[int, ...], sizes: Shape, dtype_name: str, result: str
    ) -> Plan:
        """The outputs far past an end are all equal, so their gradients are added up first."""
        kept, tables = [], {}
        for axis, size, shift in zip(axes, sizes, self.shifts, strict=True):
            ends = math.floor(shift - _BEYOND), math.ceil(shift + size - 1 + _BEYOND)
            low, high = (min(max(end, 0), size - 1) for end in ends)
            kept.append(range(low, high + 1))
            if high - low + 1 < size:
                tables[axis] = np.arange(size).clip(low, high) - low
        middle, lengths = middle_dtype(dtype_name, result), tuple(map(len, kept))
        # A first step along every axis lets Dask cut the steps after it.
        copy = Gather(axes, tuple(map(identity_spans, sizes)))
        added = summed_back(copy, middle, tables, dict(zip(axes, lengths, strict=True)))
        spans = replace(self, kept=tuple(kept)).spans(sizes, sizes)
        plan = unfolded_transpose(axes, spans, {}, sizes, middle, result)
        return Chain(added, middle, plan, axes, lengths)

    def _overhangs(self, shift: float) -> bool:
        """Whether outputs that lie far apart read one input."""
        if self.mode in ("wrap", "grid-wrap"):
            return shift != 0 or (self.mode == "grid-wrap" and self._order(shift) > 0)
        return abs(shift) > _BEYOND + 1 and self.mode not in ("constant", "grid-constant")

    def _order(self, shift: float) -> int:
        """The order along an axis, which is 0 where the spline is sampled only at its inputs."""
        leaves_padding = self.mode in _PREPADDED_EDGES and abs(shift) > _PREPAD - self.order // 2
        hits = self.order < 2 or (self.prefilter and not leaves_padding)
        return 0 if hits and shift.is_integer() else self.order

    def _all_runs(self, source: Shape, target: Shape) -> list[Kernels]:
        return list(map(self._shifted_runs, source, self.outputs(target), self.shifts))

    def _shifted_runs(self, size: int, kept: range, shift: float) -> Kernels:
        order = self._order(shift)
        positions = _shifted_positions(numbered(kept), shift, size, self.mode, order)
        if not self.prefilter or order < 2:
            runs = spline_runs(positions, order)
        elif self.mode in _PREPADDED_EDGES:
            runs = _prepadded_runs(positions, order, size, self.mode)
        else:
            runs = interpolating_runs(positions, order)
        if self.mode == "constant":
            runs.weights[(positions < 0) | (positions > size - 1)] = 0
        return runs


def _shifted_positions(
    outputs: NDArray[np.int64], shift: float, size: int, mode: str, order: int
) -> Floats:
    """Near the axis, however large the shift."""
    edge, last, x = MODE_EDGES[mode], size - 1, outputs - shift
    if mode == "constant" or edge in ("constant", "edge"):
        return x.clip(-_BEYOND, last + _BEYOND)
    if not last:
        return np.zeros(len(x))
    if mode == "wrap":  # the first and the last input are one point
        return np.where(x < 0, np.fmod(x, last) + last, np.where(x > last, np.fmod(x, last), x))
    period = {"wrap": size, "reflect": 2 * last, "symmetric": 2 * size}[edge]
    if order:  # in one ascending run, whose taps are folded later
        return outputs - math.fmod(shift, period)
    x = np.fmod(x, period)
    if edge == "wrap":
        return np.asarray(np.floor(x + 0.5) % size)
    # SciPy reflects a position before it rounds it up, which decides the ties.
    repeated = edge == "symmetric"
    below = np.where(x + repeated <= -last, x + period, -x - repeated)
    return np.asarray(np.select([x < 0, x >= size], [below, period - x - repeated], x))


def _prepadded_runs(positions: Floats, order: int, size: int, mode: str) -> Kernels:
    """As `interpolating_runs`, with what is left of the inputs at the end of SciPy's padding."""
    padded = size + 2 * _PREPAD
    runs = spline_runs(positions + _PREPAD, order).within(padded, MODE_EDGES[mode])
    first, weights = runs.filtered(_prefilter(order)).within(padded, _PREPADDED_EDGES[mode])
    first, weights = first - _PREPAD, weights.copy()
    hits = np.flatnonzero(
        (positions == np.floor(positions)) & (positions >= 0) & (positions < size)
    )
    first[hits], weights[hits] = positions[hits], np.arange(weights.shape[1]) == 0
    return Kernels(first, weights)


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
        zooms = (replace(zoom, kept=self.kept) for zoom in self.parts)
        return by_parts(*[zoom.plan(axes, source, target, *reals) for zoom in zooms])


def like(settings: Settings) -> Rule:
    settings.require_antialias(False)
    return _DefaultOutput(settings.method_among(ORDERS, "cubic"))
