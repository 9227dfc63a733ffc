"""Where OpenCV samples along one axis, and with which weights."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.conventions.taps import clamped_spans, merged_spans, running_sums
from cuops.plans.corners import TapPairs
from cuops.plans.filters import Floats
from cuops.plans.spans import Spans, numbered, unchecked_spans

_LEAST_OVERLAP = 1e-3
_LANCZOS_CENTRE = 1e-6  # a sample this near a pixel copies it
_ON_A_PIXEL = 1e-9  # float64 positions this near one only missed it by rounding
_BOTH_TAPS = np.array([[0], [1]])
_MOST_KEPT_OUTPUTS = 512  # so that the kept pairs take at most 8 MiB


class Axis(NamedTuple):
    inputs: int
    outputs: int
    factor: float
    kept: range  # the outputs to plan

    @property
    def step(self) -> float:
        """Rounded twice, so that it is not always whole where the sizes divide."""
        return 1 / self.factor

    def indices(self, taps: int) -> NDArray[np.int64]:
        """The outputs' numbers, once a table of `taps` for each is known to fit."""
        return numbered(self.kept, taps)

    def centres(self, taps: int) -> Floats:
        return (self.indices(taps) + 0.5) * self.step - 0.5


class Taps(NamedTuple):
    """Adjacent taps from `first` on, which ascends. Those outside the axis read its ends."""

    first: NDArray[Any]
    weights: Floats  # [output, tap]
    inputs: int

    def rounded(self, bits: int) -> "Taps":
        """Each weight on its own, with ties to even, so that they need not add up to 1."""
        return self._replace(weights=np.rint(self.weights * 2.0**bits) / 2.0**bits)

    def spans(self) -> Spans:
        return clamped_spans(self.first, self.weights.astype(np.float64), self.inputs)

    def pairs(self, bits: int) -> TapPairs:
        inputs = np.minimum(np.maximum(self.first + _BOTH_TAPS, 0), self.inputs - 1).astype(
            np.int32
        )
        weights = np.rint(self.weights.T * 2.0**bits).astype(np.int32)
        return TapPairs(inputs[0], inputs[1], weights[0], weights[1])

    def held_at_ends(self) -> "Taps":
        """Two taps that read the same end pixel become one, with the whole weight."""
        start, stop = self.first.searchsorted((0, self.inputs - 1)).tolist()
        if (start, stop) == (0, len(self.first)):
            return self
        weights = self.weights.copy("K")
        weights[:start] = weights[stop:] = 1, 0
        return Taps(self.first, weights, self.inputs)


def byte_pairs(method: Callable[[Axis], Taps], axis: Axis, bits: int, is_width: bool) -> TapPairs:
    """The taps of a two-tap method for uint8. Those of short axes are kept and shared.

    A data loader's shapes are nearly all new, but their heights and widths soon recur.
    """
    find = _kept_pairs if len(axis.kept) <= _MOST_KEPT_OUTPUTS else _byte_pairs
    return find(method, axis, bits, is_width)


def _byte_pairs(method: Callable[[Axis], Taps], axis: Axis, bits: int, is_width: bool) -> TapPairs:
    taps = method(axis)
    return (taps.held_at_ends() if is_width else taps).pairs(bits)


_kept_pairs = functools.lru_cache(1024)(_byte_pairs)


def nearest(axis: Axis) -> Spans:
    return _picks(axis.indices(1) * axis.step, axis)


def nearest_exact(axis: Axis) -> Spans:
    """The position is accumulated, and its step comes from the sizes even if a factor is given."""
    step = axis.inputs / axis.outputs
    return _picks(running_sums(step / 2, step, axis.kept), axis)


def _picks(positions: Floats, axis: Axis) -> Spans:
    inputs = np.minimum(positions, axis.inputs - 1)
    return unchecked_spans(inputs, np.ones((len(inputs), 1)), axis.inputs)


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
    return _four_taps(*_split(axis.centres(4).astype(np.float32)), axis)


def ipp_linear(axis: Axis) -> Taps:
    return _two_taps(*_split(_precise_centres(axis, 2)), axis)


def ipp_cubic(axis: Axis) -> Taps:
    return _four_taps(*_split(_precise_centres(axis, 4)), axis)


def _precise_centres(axis: Axis, taps: int) -> Floats:
    """A sample on a pixel gives its neighbours no weight, through which a NaN would pass."""
    centres = axis.centres(taps)
    nearest = np.rint(centres)
    return np.where(np.abs(centres - nearest) < _ON_A_PIXEL, nearest, centres)


def _four_taps(pixels: NDArray[np.int64], t: Floats, axis: Axis) -> Taps:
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
    return Taps(first, np.full((len(first), length), weight), axis.inputs)


def _split(positions: Floats) -> tuple[NDArray[np.int64], Floats]:
    pixels = np.floor(positions)
    return pixels.astype(np.int64), positions - pixels


def _two_taps(pixels: NDArray[np.int64], fractions: Floats, axis: Axis) -> Taps:
    return Taps(pixels, np.array([1 - fractions, fractions]).T, axis.inputs)
