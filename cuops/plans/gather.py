"""The plan of a separable resampling, and the arithmetic that a library may prescribe for it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cuops.plans.bands import Band, band_of
from cuops.plans.elements import sum_element
from cuops.plans.headroom import REACH_THE_LIMIT, slack_of
from cuops.plans.spans import Spans

#: Rounding errors pile up along a sum, and past this many taps float32's would show.
LONGEST_FLOAT32_SUM = 512

_WHOLE_WEIGHT = 1e-12  # a span whose weights are this close to 1 lies inside the input
_FLOAT32_EXCESS = 2.0**-20  # weights that a library made in float32 may pass a total of 1 by this


@dataclass(frozen=True)
class Arithmetic:
    """The default is our own: any order of passes, and one rounding at the end, ties to even."""

    #: Integer results round their ties away from zero.
    ties_away: bool = False
    #: Sums run in float64, whatever the elements.
    precise: bool = False
    #: If not 0, every weight is a multiple of 2**-weight_bits, and sums of integers are exact.
    weight_bits: int = 0
    #: If given, the passes take these axes in turn, and each rounds into the target's element.
    stored_passes: tuple[int, ...] = ()
    #: Each product is rounded to float64 and then added, from the first tap on, so that a sum next
    #: to a tie always falls on one side. It needs no fill, and stored passes that keep the element:
    #: float32, or with `ties_away` an integer of up to 32 bits.
    ordered: bool = False
    #: The value outside the input, which gets the weight by which a span falls short of 1.
    fill: float = 0.0


OWN_ARITHMETIC = Arithmetic()


@dataclass(frozen=True)
class Gather:
    """Weighted sums along each of the ascending `axes`."""

    primitive: ClassVar[str] = "gather"

    axes: tuple[int, ...]
    spans: tuple[Spans, ...]
    arithmetic: Arithmetic = OWN_ARITHMETIC

    def sums(self, source: str, target: str) -> str:
        """The float in which to add, between arrays of these two elements."""
        wide = self.arithmetic.precise or self.arithmetic.ordered or self.arithmetic.weight_bits
        if wide or not all(map(_suits_float32, self.spans)):
            return "float64"
        return sum_element(source, target)

    def needs_headroom(self, source: str) -> bool:
        """Whether to guard against overflow. Stored passes overflow where their library's do."""
        return source in REACH_THE_LIMIT and not self.arithmetic.stored_passes

    def slack(self, sums: str) -> float:
        """The share by which rounding errors, the weights' too, can raise a sum."""
        return sum(slack_of(spans.span_size, sums) + excess_weight(spans) for spans in self.spans)

    def fits_int32(self, source: str, target: str) -> bool:
        """Whether whole weights and 32-bit sums give the same result."""
        bits, stored = self.arithmetic.weight_bits, self.arithmetic.stored_passes
        if not (bits and source == target == "uint8" and self.arithmetic.ties_away):
            return False
        # The largest sum has 255 under every weight of one sign, and 0 under the others.
        positive, negative = 1.0, 0.0
        for spans in self.spans:
            if stored:
                positive, negative = 1.0, 0.0
            up, down = (
                np.maximum(s * spans.weights, 0).sum(axis=1).max() * 2**bits for s in (1, -1)
            )
            positive, negative = positive * up + negative * down, positive * down + negative * up
            if 256 * max(positive, negative) >= 2**31:
                return False
        return not self.arithmetic.fill

    def bands(self, sums: str) -> dict[int, Band]:
        """Each axis's weights in the element `sums`, in the order of the stored passes if any."""
        unit = 2**self.arithmetic.weight_bits if sums == "int32" else 1
        bands = {}
        for axis, spans in zip(self.axes, self.spans, strict=True):
            bands[axis] = band_of(spans, sums, unit)
            if self.arithmetic.fill and (outside := outside_weights(spans)).any():
                with np.errstate(all="ignore"):
                    biases = np.where(outside != 0, outside * self.arithmetic.fill, 0).astype(sums)
                bands[axis] = bands[axis]._replace(biases=biases)
        order = self.arithmetic.stored_passes or self.axes
        return {axis: bands[axis] for axis in order if axis in bands}


@np.errstate(all="ignore")
def scaled_bands(bands: dict[int, Band], scales: dict[int, float]) -> dict[int, Band]:
    """Bands that each also multiply by their scale. `scales` is in the order of the passes."""
    scaled, so_far = dict(bands), 1.0
    for axis, scale in scales.items():
        band, so_far = bands[axis], so_far * scale
        biases = None if band.biases is None else band.biases * so_far
        scaled[axis] = band._replace(weights=band.weights * scale, biases=biases)
    return scaled


@np.errstate(all="ignore")
def excess_weight(spans: Spans) -> float:
    """The most by which rounding has carried the weights of one output past 1."""
    excess = np.einsum("ot->o", spans.weights) - 1
    return float(excess.max(initial=0, where=excess < _FLOAT32_EXCESS))


def outside_weights(spans: Spans) -> np.ndarray:
    """For each output, how far its weights fall short of 1."""
    missing = 1 - spans.weights.sum(axis=1)
    return np.where(np.abs(missing) > _WHOLE_WEIGHT, missing, 0)


def _suits_float32(spans: Spans) -> bool:
    if spans.span_size > LONGEST_FLOAT32_SUM:
        return False
    sizes, limits = np.abs(spans.weights), np.finfo(np.float32)
    return bool(sizes.max() <= limits.max and sizes.min(initial=1, where=sizes > 0) >= limits.tiny)
