"""Steps that several libraries' weights have in common."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.resample.spans import Spans, from_entries, tables_of, unchecked_spans


def merged_spans(inputs: NDArray[Any], weights: NDArray[Any], input_size: int) -> Spans:
    """Spans from ``[output, tap]`` tables. Taps that an edge rule sent to one input add up."""
    outputs, _ = np.nonzero(used := weights != 0)
    return from_entries(outputs, inputs[used].astype(np.intp), weights[used], len(used), input_size)


def clamped_inputs(positions: NDArray[Any], input_size: int) -> NDArray[np.int32]:
    """Integer positions, of any type, as inputs inside the axis."""
    return np.asarray(np.clip(positions.astype(np.float64), 0, input_size - 1), np.int32)


def clamped_spans(first: NDArray[Any], weights: NDArray[Any], input_size: int) -> Spans:
    """Spans of adjacent taps from `first` on, where a tap outside the axis reads its end."""
    inputs = first.astype(np.int64)[:, None] + np.arange(weights.shape[1])
    return merged_spans(inputs.clip(0, input_size - 1), weights, input_size)


def normalised(weights: NDArray[Any]) -> NDArray[Any]:
    """Each row over its sum, added from left to right. A row that sums to 0 becomes zeros."""
    totals = weights.cumsum(axis=1)[:, -1:]
    if np.count_nonzero(totals) == len(totals):
        return np.asarray(weights / totals)
    return np.asarray(np.where(totals != 0, weights, 0) / np.where(totals != 0, totals, 1))


def running_sums(first: float, step: float, counts: range) -> NDArray[np.float64]:
    """`first` after each of these numbers of additions, all of which round. Neither is negative."""
    left = counts.start
    while left:
        before, first, left = first, first + step, left - 1
        # Between two powers of two, every addition but the first adds the same rounded step.
        exponent = math.frexp(before)[1]
        room, rounded = 2.0**exponent - first, first + step - first
        if before and room > 2 * rounded:
            skipped = min(int(room / rounded) - 2, left) if rounded else left
            first, left = first + skipped * rounded, left - skipped
    return np.append(first, np.full(len(counts) - 1, step)).cumsum()


def fixed_point(spans: Spans, bits: int) -> Spans:
    """Every weight rounded to `bits` fraction bits, with ties away from zero."""
    starts, weights = tables_of(spans)
    scaled = weights * 2**bits
    whole = np.trunc(scaled + np.copysign(0.5, scaled))
    return unchecked_spans(starts, whole / 2**bits, spans.input_size)
