"""B-splines and Gaussians as runs of weights along an endless axis, and how its ends fold."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.filters import Floats
from cuops.plans.padding import Edge, inputs_at
from cuops.plans.spans import Spans, check_table, trimmed_spans

ORDERS = {"nearest": 0, "linear": 1, "quadratic": 2, "cubic": 3, "quartic": 4, "quintic": 5}

_GAUSSIAN_REACH = 4  # standard deviations
_NEGLIGIBLE = 1e-30  # a smaller weight would only keep a gradient from being summed in float32


class Runs(NamedTuple):
    """Like spans, but the taps from `first` on may lie outside the axis."""

    first: NDArray[np.int64]
    weights: Floats  # [output, tap]

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    def filtered(self, kernel: Floats) -> "Runs":
        """The same runs over an input that a symmetric `kernel` has filtered first."""
        check_table(len(self.first), self.taps + len(kernel) - 1)
        weights = np.zeros((len(self.first), self.taps + len(kernel) - 1))
        for tap in range(self.taps):
            weights[:, tap : tap + len(kernel)] += self.weights[:, tap, None] * kernel
        return Runs(self.first - len(kernel) // 2, weights)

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


def spline_runs(positions: Floats, order: int) -> Runs:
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
    return Runs(whole.astype(np.int64) - order // 2, weights)


def interpolating_runs(positions: Floats, order: int) -> Runs:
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
