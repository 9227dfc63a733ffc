"""Where OpenCV samples along one axis, and with which weights."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.conventions.taps import clamped_spans, merged_spans
from cuops.plans.corners import TapPairs
from cuops.plans.filters import Floats
from cuops.plans.spans import Spans, check_table, picking_spans

_LEAST_OVERLAP = 1e-3
_LANCZOS_CENTRE = 1e-6  # a sample this near a pixel copies it


class Axis(NamedTuple):
    inputs: int
    outputs: int
    factor: float

    @property
    def step(self) -> float:
        """Rounded twice, so that it is not always whole where the sizes divide."""
        return 1 / self.factor

    def indices(self, taps: int) -> NDArray[np.int64]:
        """The outputs' numbers, once a table of `taps` for each is known to fit."""
        check_table(self.outputs, taps)
        return np.arange(self.outputs)

    def centres(self, taps: int) -> Floats:
        return (self.indices(taps) + 0.5) * self.step - 0.5


class Taps(NamedTuple):
    """Adjacent taps from `first` on. Those outside the axis read its ends."""

    first: NDArray[Any]
    weights: Floats  # [output, tap]
    inputs: int

    def rounded(self, bits: int) -> "Taps":
        """Each weight on its own, with ties to even, so that they need not add up to 1."""
        return self._replace(weights=np.rint(self.weights * 2.0**bits) / 2.0**bits)

    def spans(self) -> Spans:
        return clamped_spans(self.first, self.weights.astype(np.float64), self.inputs)

    def pairs(self, bits: int) -> TapPairs:
        low, high = ((self.first + tap).clip(0, self.inputs - 1) for tap in (0, 1))
        weights = self.rounded(bits).weights.T * 2**bits
        return TapPairs(*[field.astype(np.int32) for field in (low, high, *weights)])

    def held_at_ends(self) -> "Taps":
        """Two taps that read the same end pixel become one, with the whole weight."""
        outside = (self.first < 0) | (self.first >= self.inputs - 1)
        return self._replace(weights=np.where(outside[:, None], [1, 0], self.weights))


def nearest(axis: Axis) -> Spans:
    return _picks(axis.indices(1) * axis.step, axis)


def nearest_exact(axis: Axis) -> Spans:
    """The position is accumulated, and its step comes from the sizes even if a factor is given."""
    step = axis.inputs / axis.outputs
    return _picks(np.where(axis.indices(1) == 0, step / 2, step).cumsum(), axis)


def _picks(positions: Floats, axis: Axis) -> Spans:
    return picking_spans(np.minimum(positions.astype(np.int64), axis.inputs - 1), axis.inputs)


def linear(axis: Axis) -> Taps:
    return _two_taps(*_split(axis.centres(2).astype(np.float32)), axis)


def linear_exact(axis: Axis) -> Taps:
    return _two_taps(*_split(axis.centres(2).clip(0, axis.inputs - 1)), axis)


def enlarging_area(axis: Axis) -> Taps:
    """The second tap gets the part of the output that lies past the first."""
    outputs = axis.indices(2)
    pixels, _ = _split(outputs * axis.step)
    past = ((outputs + 1) - (pixels + 1) * axis.factor).astype(np.float32)
    return _two_taps(pixels, np.maximum(past, 0) % 1, axis)


def cubic(axis: Axis) -> Taps:
    """Keys's cubic with a = -0.75. Every float32 rounding can show in an 11-bit weight."""
    pixels, t = _split(axis.centres(4).astype(np.float32))
    far = ((-0.75 * (t + 1) + 3.75) * (t + 1) - 6) * (t + 1) + 3
    left, right = ((1.25 * x - 2.25) * x * x + 1 for x in (t, 1 - t))
    weights = np.stack([far, left, right, 1 - far - left - right], axis=1)
    return Taps(pixels - 1, weights, axis.inputs)


def lanczos4(axis: Axis) -> Taps:
    pixels, t = _split(axis.centres(8).astype(np.float32))
    taps = np.arange(8)
    distances = (t + 3).astype(np.float64)[:, None] - taps
    centred = np.abs(distances) < _LANCZOS_CENTRE
    # Of the kernel's two sines, the faster differs between taps only in its sign.
    angles = np.where(centred, 1, distances) * (np.pi / 4)
    raw = (np.sin(angles) * (-1) ** taps / angles**2).astype(np.float32)
    raw = np.where(centred.any(axis=1, keepdims=True), centred, raw)
    return Taps(pixels - 3, raw * (1 / raw.cumsum(axis=1)[:, -1:]), axis.inputs)


def overlaps(axis: Axis) -> Spans:
    """The mean of the inputs under each output, as far as the axis goes, without slivers."""
    width = min(math.ceil(axis.step) + 1, axis.inputs)
    starts = axis.indices(width)[:, None] * axis.step
    ends = np.minimum(starts + axis.step, axis.inputs)
    inputs = starts.astype(np.int64) + np.arange(width)
    shared = np.minimum(inputs + 1, ends) - np.maximum(inputs, starts)
    weights = np.where(shared > _LEAST_OVERLAP, shared, 0) / (ends - starts)
    return merged_spans(inputs, weights, axis.inputs)


def blocks(axis: Axis, weight: float) -> Taps:
    """Runs of a whole number of inputs, all with one weight."""
    length = round(axis.step)
    first = axis.indices(length) * length
    return Taps(first, np.full((axis.outputs, length), weight), axis.inputs)


def _split(positions: Floats) -> tuple[NDArray[np.int64], Floats]:
    pixels = np.floor(positions)
    return pixels.astype(np.int64), positions - pixels


def _two_taps(pixels: NDArray[np.int64], fractions: Floats, axis: Axis) -> Taps:
    return Taps(pixels, np.stack([1 - fractions, fractions], axis=1), axis.inputs)
