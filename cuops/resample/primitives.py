"""The plans of resampling that kernels take: sums by spans or by a filter, blends, and clips."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Backend, Layout, Program
from cuops.core.dtypes import sum_dtype
from cuops.core.headroom import REACH_THE_LIMIT, slack_of
from cuops.core.plans import Plan, prepare, shifted, together
from cuops.core.shapes import Shape
from cuops.resample.spans import Spans, shifted_rows, tables_of


class Band(NamedTuple):
    """Spans that all lie inside the input, so that no tap needs a bounds check."""

    starts: NDArray[np.int32]
    weights: NDArray[Any]  # [output, tap]
    input_size: int
    biases: NDArray[Any] | None = None  # added to each output

    @property
    def output_size(self) -> int:
        return len(self.starts)

    @property
    def taps(self) -> int:
        return int(self.weights.shape[1])

    def windows(self, outputs: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The first input, and the one past the last, of each run of this many outputs."""
        firsts = np.arange(0, self.output_size, outputs)
        low = np.minimum.reduceat(self.starts, firsts).astype(np.int64)
        return low, np.maximum.reduceat(self.starts, firsts).astype(np.int64) + self.taps

    def part(self, outputs: slice, low: int, high: int) -> "Band":
        """Some outputs' spans over the inputs from `low` to `high`, which must hold them."""
        biases = None if self.biases is None else self.biases[outputs]
        return Band(self.starts[outputs] - low, self.weights[outputs], high - low, biases)

    def blocks(self, outputs: int, origins: NDArray[Any], width: int) -> NDArray[Any]:
        """Dense ``[block, output, input]`` weights, block b's from input ``origins[b]`` on.

        The last block is filled up with outputs of zero weight.
        """
        dense = np.zeros((len(origins) * outputs, width), self.weights.dtype)
        self.spread_into(dense, origins.repeat(outputs)[: self.output_size])
        return dense.reshape(len(origins), outputs, width)

    def spread_into(self, dense: NDArray[Any], origins: NDArray[Any]) -> None:
        """Write output o's weights into row o of a packed table, which begins at ``origins[o]``."""
        width, item = dense.shape[1], dense.itemsize
        places = np.arange(0, self.output_size * width, width) + (self.starts - origins)
        # As one element each, spans move many times faster than by their taps.
        span = np.dtype((np.void, self.taps * item))
        anywhere = np.ndarray(dense.size - self.taps + 1, span, dense.data, 0, item)
        anywhere[places] = np.ascontiguousarray(self.weights).view(span)[:, 0]


@per_axis
def band_of(spans: Spans, dtype_name: str, unit: int = 1) -> Band:
    """The same map as `spans`, with weights of this dtype in which `unit` stands for 1."""
    given, exact = tables_of(spans)
    taps = min(spans.span_size, spans.input_size)
    weights = (exact[:, :taps] if unit == 1 else exact[:, :taps] * unit).astype(dtype_name)
    all_live = np.count_nonzero(weights[:, 0]) == len(weights)
    starts = np.minimum(given, spans.input_size - taps)
    (moved,) = (starts != given).nonzero()
    if len(moved):
        weights[moved] = shifted_rows(weights[moved], (given - starts)[moved], taps)
    if not all_live and (live := weights.any(axis=1)).any():
        # An output without weights can start anywhere; beside its neighbour it widens no window.
        nearest_live = np.where(live, np.arange(len(starts)), live.argmax())
        starts = starts[np.maximum.accumulate(nearest_live)]
    starts.flags.writeable = weights.flags.writeable = False  # other plans may share them
    return Band(starts, weights, spans.input_size)


#: Rounding errors pile up along a sum, and past this many taps float32's would show.
LONGEST_FLOAT32_SUM = 512

_FLOAT32 = np.finfo(np.float32)
_WHOLE_WEIGHT = 1e-12  # a span whose weights are this close to 1 lies inside the input
_FLOAT32_EXCESS = 2.0**-20  # weights that a library made in float32 may pass a total of 1 by this


@dataclass(frozen=True)
class Arithmetic:
    """The default is our own: any order of passes, and one rounding at the end, ties to even."""

    #: Integer results round their ties away from zero.
    ties_away: bool = False
    #: Sums run in float64, whatever the dtypes.
    precise: bool = False
    #: If not 0, every weight is a multiple of 2**-weight_bits, and sums of integers are exact.
    weight_bits: int = 0
    #: If given, the passes take these axes in turn, and each rounds into the target's dtype.
    stored_passes: tuple[int, ...] = ()
    #: Each product is rounded to float64 and then added, from the first tap on, so that a sum next
    #: to a tie always falls on one side. It needs no fill, and stored passes that keep the dtype:
    #: float32, or with `ties_away` an integer of up to 32 bits.
    ordered: bool = False
    #: The value outside the input, which gets the weight by which a span falls short of 1.
    fill: float = 0.0


OWN_ARITHMETIC = Arithmetic()


@dataclass(frozen=True)
class Gather(Plan):
    """Weighted sums along each of the ascending `axes`."""

    primitive: ClassVar[str] = "gather"

    axes: tuple[int, ...]
    spans: tuple[Spans, ...]
    arithmetic: Arithmetic = OWN_ARITHMETIC

    @property
    def is_real(self) -> bool:
        return True

    def batched(self, leading: Shape) -> Plan:
        passes = shifted(self.arithmetic.stored_passes, leading)
        arithmetic = replace(self.arithmetic, stored_passes=passes)
        return replace(self, axes=shifted(self.axes, leading), arithmetic=arithmetic)

    def sums(self, source: str, target: str) -> str:
        """The float in which to add, between arrays of these two dtypes."""
        wide = self.arithmetic.precise or self.arithmetic.ordered or self.arithmetic.weight_bits
        if wide or not all(map(_suits_float32, self.spans)):
            return "float64"
        return sum_dtype(source, target)

    def needs_headroom(self, source: str) -> bool:
        """Whether to guard against overflow. Stored passes overflow where their library's do."""
        return source in REACH_THE_LIMIT and not self.arithmetic.stored_passes

    def slack(self, sums: str) -> float:
        """The share by which rounding errors, the weights' too, can raise a sum."""
        return sum(slack_of(spans.span_size, sums) + excess_weight(spans) for spans in self.spans)

    def fits_int32(self, source: str, target: str) -> bool:
        """Whether integer weights and 32-bit sums give the same result."""
        bits, stored = self.arithmetic.weight_bits, self.arithmetic.stored_passes
        if not (bits and source == target == "uint8" and self.arithmetic.ties_away):
            return False
        # The largest sum has 255 under every weight of one sign, and 0 under the others.
        positive, negative = 1.0, 0.0
        for spans in self.spans:
            if stored:
                positive, negative = 1.0, 0.0
            up, down = (gain * 2**bits for gain in _signed_gains(spans))
            positive, negative = positive * up + negative * down, positive * down + negative * up
            if 256 * max(positive, negative) >= 2**31:
                return False
        return not self.arithmetic.fill

    def bands(self, sums: str) -> dict[int, Band]:
        """Each axis's weights in the dtype `sums`, in the order of the stored passes if any."""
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


def scaled_bands(bands: dict[int, Band], scales: dict[int, float]) -> dict[int, Band]:
    """Bands that each also multiply by their scale. `scales` is in the order of the passes."""
    scaled, so_far = dict(bands), 1.0
    for axis, scale in scales.items():
        so_far *= scale
        scaled[axis] = _scaled(bands[axis], scale, so_far)
    return scaled


@per_axis
@np.errstate(all="ignore")
def _scaled(band: Band, scale: float, bias_scale: float) -> Band:
    biases = None if band.biases is None else band.biases * bias_scale
    return Band(band.starts, band.weights * scale, band.input_size, biases)


@per_axis
@np.errstate(all="ignore")
def excess_weight(spans: Spans) -> float:
    """The most by which rounding has carried the weights of one output past 1."""
    excess = np.einsum("ot->o", tables_of(spans)[1]) - 1
    return float(excess.max(initial=0, where=excess < _FLOAT32_EXCESS))


@per_axis
def _signed_gains(spans: Spans) -> tuple[float, float]:
    """The most that one output's positive weights add up to, and the same of its negative ones."""
    weights = tables_of(spans)[1]
    up, down = (np.einsum("ot->o", bound(weights, 0)) for bound in (np.maximum, np.minimum))
    return float(up.max()), -float(down.min())


def outside_weights(spans: Spans) -> np.ndarray:
    """For each output, how far its weights fall short of 1."""
    missing = 1 - spans.weights.sum(axis=1)
    return np.where(np.abs(missing) > _WHOLE_WEIGHT, missing, 0)


@per_axis
def _suits_float32(spans: Spans) -> bool:
    if spans.span_size > LONGEST_FLOAT32_SUM:
        return False
    sizes = np.abs(tables_of(spans)[1])
    all_normal = np.count_nonzero(sizes < _FLOAT32.tiny) == np.count_nonzero(sizes == 0)
    return bool(all_normal and sizes.max() <= _FLOAT32.max)


def never(source: Any, target: Any) -> Any:
    return False


def unless_rows_grow(source: Any, target: Any) -> Any:
    """Sums of whole rows are the cheaper pass, so the other gets as few rows as it can."""
    return target[0] <= source[0]


#: Where output o of m lies among n inputs. A name that ends in 32 rounds that to float32.
#:
#: Under these, a filter is cut off at the ends of the axis, and its weights are normalised:
#:   exact      no rounding
#:   edges      start + (o + 0.5) * step in float64, from a float32 box; edges32 rounds the step
#:
#: The others take no box. Their taps outside the axis read its ends, and their cubic has a = -0.75.
#: These step by 1 / (m / n), and weigh by polynomials in a position's fraction, at its precision:
#:   centres    (o + 0.5) * step - 0.5; in float64, a sample within 1e-9 of a pixel is on it
#:   starts     o * step
#:
#: These step by n / m, which a name that ends in 32 rounds too, and weigh by float64 distances:
#:   fused      (o + 0.5) * step - 0.5, rounded once
#:   starts32   o * step
#:   middles32  (o + 0.5) * step
#:   summed     step / 2 + step + step + ...
Positions = Literal[
    "exact",
    "edges",
    "edges32",
    "centres",
    "centres32",
    "starts",
    "fused",
    "fused32",
    "starts32",
    "middles32",
    "summed",
]

#: What the weights are, and how their sums round.
#:   float      float32, in any order
#:   double     `Arithmetic.ordered`, with float32 after each pass
#:
#: The others take uint8:
#:   integer    22 fraction bits, with uint8 after each pass
#:   short      the same, with as many bits as leave the largest weight of the axis in an int16;
#:              under "edges", or for linear and cubic under "fused"
#:   fixed11    each tap on its own to 11 bits, ties to even; the exact sum rounds once, ties up
#:   fixed8     the same with 8 bits
#:   truncated  two taps of 11 bits, under the formula "truncated_rows"
#:   ones       the exact sum of a block, times the float32 nearest to 1 / area
Weights = Literal["float", "double", "integer", "short", "fixed11", "fixed8", "truncated", "ones"]

#: Takes an image's (rows, columns) before and after, or arrays of each.
SizeTest = Callable[[Any, Any], Any]


class Sampler(NamedTuple):
    """How a kernel computes weights, with one method and radius for each axis.

    cuda_src/samplers.cuh and cuda_src/preprocess_taps.cuh define the methods.
    """

    methods: tuple[str, ...]
    radii: tuple[float, ...]
    antialias: bool
    positions: Positions = "exact"
    weights: Weights = "float"
    #: The order of the last two passes.
    rows_first: SizeTest = unless_rows_grow
    #: Samplers that take this one's place at some sizes. The last whose test holds wins. Only a
    #: sampler that takes no box has them, and they take none either.
    exceptions: tuple[tuple[SizeTest, "Sampler"], ...] = ()

    @classmethod
    def of_taps(
        cls, method: str, taps: int, positions: Positions, weights: Weights = "float"
    ) -> "Sampler":
        """One method along two axes, without antialiasing."""
        return cls((method,) * 2, (taps / 2,) * 2, False, positions, weights)

    @property
    def from_edges(self) -> bool:
        return self.positions in ("edges", "edges32")

    def span_size(self, axis: int, step: Any) -> Any:
        """A bound on the taps of an output, where outputs are `step` inputs apart. Not rounded."""
        widens = self.antialias or self.methods[axis] == "area"
        return 2 * self.radii[axis] * (1 + (step - 1) * (widens & (step > 1))) + 3


@dataclass(frozen=True)
class Sampled(Plan):
    """Resize along the ascending `axes`, from the source's sizes to the target's."""

    primitive: ClassVar[str] = "sampled"

    axes: tuple[int, ...]
    sampler: Sampler


#: How the corners a b (top) and c d (bottom) are blended, with the weights y0, y1 of the rows and
#: x0, x1 of the columns.
#:
#: These two take uint8 and float32 weights. Every operation rounds to float32, from left to right,
#: and the result is trunc(sum + 0.5):
#:   pixel_first     a*y0*x0 + c*y1*x0 + b*y0*x1 + d*y1*x1
#:   weights_first   a*(y0*x0) + b*(y0*x1) + c*(y1*x0) + d*(y1*x1)
#:
#: These three take 8- and 16-bit integers, and int32 weights that are not negative and add up to
#: 2**weight_bits (at most 2**16; 2**11 for 8-bit data). The sum is exact and is rounded once:
#:   exact_half_up   ties toward infinity
#:   exact_half_away ties away from zero
#:   wide_half_up    ties toward infinity, with weights of up to 2**16 for 8-bit data too
#:
#: This one takes uint8, and int32 weights that add up to 2**11, give or take 1. Each row drops low
#: bits twice, so that it never needs more than a product of 16-bit numbers:
#:   truncated_rows  (row(a, b, y0) + row(c, d, y1) + 2) >> 2,
#:                   where row(p, q, y) = (((p*x0 + q*x1) >> 4) * y) >> 16
Formula = Literal[
    "pixel_first",
    "weights_first",
    "exact_half_up",
    "exact_half_away",
    "wide_half_up",
    "truncated_rows",
]


class TapPairs(NamedTuple):
    """For each output along an axis, its two inputs and their weights. The two may be the same."""

    low: NDArray[np.int32]
    high: NDArray[np.int32]
    low_weight: NDArray[Any]
    high_weight: NDArray[Any]


@dataclass(frozen=True)
class Corners(Plan):
    """Blend four inputs into each output, along two ascending `axes`. The dtype stays."""

    primitive: ClassVar[str] = "blend_corners"

    axes: tuple[int, ...]
    rows: TapPairs
    columns: TapPairs
    formula: Formula
    weight_bits: int = 0


@dataclass(frozen=True)
class Clip(Plan):
    """Clamp the target, in place, from the source's least value to its greatest.

    A NaN is no part of a range, and stays a NaN.
    """

    primitive: ClassVar[str] = "clip_to_range"

    #: How many leading axes count images, each with a range of its own.
    batch_axes: int
    #: The range is multiplied by this.
    gain: float = 1.0
    #: Neither end of the range is then below this.
    floor: float = -math.inf
    #: The range grows to hold this value, if the target's own range holds it.
    cval: float | None = None


@dataclass(frozen=True)
class Clipped(Plan):
    """`resample` from the source to the target, then `clip` on the same two arrays."""

    resample: Plan
    clip: Clip

    @property
    def is_real(self) -> bool:
        return True

    def batched(self, leading: Shape) -> Plan:
        clip = replace(self.clip, batch_axes=self.clip.batch_axes + len(leading))
        return Clipped(self.resample.batched(leading), clip)

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        steps = self.resample, self.clip
        return together([prepare(backend, step, (source, target)) for step in steps])
