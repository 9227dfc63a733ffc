"""Slopes: the derivatives of one axis's weights with respect to its scale or its translation.

At a kink they are those of ``jax.image``. Where a tap enters or leaves a span that is the mean of
the two sides, so that a linear filter at rest gives the central difference.
"""

from typing import NamedTuple

import numpy as np

from cuops.resample.filters import Filter, Floats
from cuops.resample.spans import Spans, from_entries, tables_of

#: A tap this close to a kink is on it, or rounding would put its neighbours on different sides.
KINK = 1e-9
_ROUNDING = 1e-12  # slopes whose sum is a smaller share of their sizes have cancelled


class Rates(NamedTuple):
    """How fast the outputs' positions, as a column, and the step between them change, in inputs."""

    position: Floats
    step: float


@np.errstate(all="ignore")  # a position that overflows is outside the input
def rates(name: str, outputs: Floats, scale: float, translation: float) -> Rates:
    """With respect to the argument `name`, of positions ``(o + 0.5 - translation) / scale``."""
    step = 1 / np.float64(scale)
    if name == "translation":
        return Rates(np.full(outputs.shape, -step), 0.0)
    return Rates((translation - 0.5 - outputs.astype(np.float64)) * step * step, -step * step)


def filter_slopes(
    kernel: Filter, offsets: Floats, step: float, antialias: bool, moving: Rates
) -> Floats:
    """Of the weights of taps that lie `offsets` before their outputs' positions."""
    width = max(step, 1) if antialias else 1
    widening = moving.step * np.heaviside(step - 1, 0.5) if antialias else 0
    offsets = _snapped(offsets)
    distances = _snapped(np.abs(offsets) / width)
    receding = np.where(offsets < 0, -moving.position, moving.position) - distances * widening
    return np.asarray(kernel.slope(distances) * receding / width)


def area_slopes(before: Floats, after: Floats, moving: Rates) -> Floats:
    """Of each input's overlap with an output, whose edges lie this far past the input's start."""
    before, after = _snapped(before), _snapped(after)
    left, right = moving.position - moving.step / 2, moving.position + moving.step / 2
    growth = np.heaviside(1 - after, 0.5) * right - np.heaviside(before, 0.5) * left
    return np.asarray(np.heaviside(np.minimum(after, 1) - np.maximum(before, 0), 0.5) * growth)


def _snapped(x: Floats) -> Floats:
    return np.where(np.abs(x - np.rint(x)) < KINK, np.rint(x), x)


def share_slopes(weights: Floats, slopes: Floats, totals: Floats, total_slopes: Floats) -> Floats:
    """Of each weight over the total of its row. A total of 0 marks an output that is 0."""
    divisors = np.where(totals != 0, totals, 1)[:, None]
    shares = (slopes - weights / divisors * total_slopes[:, None]) / divisors
    return np.where(totals[:, None] != 0, shares, 0)


def with_outside(slopes: Spans) -> Spans:
    """Over an axis with one more input at each end, which gets what a span lacks of a sum of 0."""
    starts, table = tables_of(slopes)
    outside = -table.sum(axis=1)
    outside[np.abs(outside) <= _ROUNDING * np.abs(table).sum(axis=1)] = 0
    size, inputs = slopes.input_size, starts[:, None] + np.arange(1, slopes.span_size + 1)
    nearer_end = np.where(starts < size - inputs[:, -1], 0, size + 1)
    inputs, table = np.column_stack([inputs, nearer_end]), np.column_stack([table, outside])
    outputs, _ = np.nonzero(used := table != 0)
    return from_entries(outputs, inputs[used], table[used], len(table), size + 2)
