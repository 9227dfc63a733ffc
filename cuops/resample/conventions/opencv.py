"""OpenCV 5's `resize`, with and without IPP: where it samples, and how it weighs and rounds."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import INTEGERS, sum_dtype
from cuops.core.plans import Chain, Piece, Piecewise, Plan
from cuops.core.shapes import Shape
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import clamped_spans, merged_spans, running_sums
from cuops.resample.filters import Floats
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic, Corners, Formula, Gather, Sampler, TapPairs
from cuops.resample.spans import Spans, identity_spans, numbered, unchecked_spans
from cuops.resample.transposes import diagonal

_LEAST_OVERLAP = 1e-3
_LANCZOS_CENTRE = 1e-6  # a sample this near a pixel copies it
_ON_A_PIXEL = 1e-9  # float64 positions this near one only missed it by rounding
_BOTH_TAPS = np.array([[0], [1]])
_MOST_KEPT_OUTPUTS = 512  # so that the kept pairs take at most 8 MiB


class _ScaledAxis(NamedTuple):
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


def byte_pairs(
    method: Callable[[_ScaledAxis], Taps], axis: _ScaledAxis, bits: int, is_width: bool
) -> TapPairs:
    """The taps of a two-tap method for uint8. Those of short axes are kept and shared.

    A data loader's shapes are nearly all new, but their heights and widths soon recur.
    """
    find = _kept_pairs if len(axis.kept) <= _MOST_KEPT_OUTPUTS else _byte_pairs
    return find(method, axis, bits, is_width)


def _byte_pairs(
    method: Callable[[_ScaledAxis], Taps], axis: _ScaledAxis, bits: int, is_width: bool
) -> TapPairs:
    taps = method(axis)
    return (taps.held_at_ends() if is_width else taps).pairs(bits)


_kept_pairs = functools.lru_cache(1024)(_byte_pairs)


def nearest_spans(axis: _ScaledAxis) -> Spans:
    return _picks(axis.indices(1) * axis.step, axis)


def nearest_exact_spans(axis: _ScaledAxis) -> Spans:
    """The position is accumulated, and its step comes from the sizes even if a factor is given."""
    step = axis.inputs / axis.outputs
    return _picks(running_sums(step / 2, step, axis.kept), axis)


def _picks(positions: Floats, axis: _ScaledAxis) -> Spans:
    inputs = np.minimum(positions, axis.inputs - 1)
    return unchecked_spans(inputs, np.ones((len(inputs), 1)), axis.inputs)


def linear_taps(axis: _ScaledAxis) -> Taps:
    return _two_taps(*_split(axis.centres(2).astype(np.float32)), axis)


def linear_exact(axis: _ScaledAxis) -> Taps:
    return _two_taps(*_split(axis.centres(2).clip(0, axis.inputs - 1)), axis)


def enlarging_area(axis: _ScaledAxis) -> Taps:
    """The second tap gets the part of the output that lies past the first."""
    outputs = axis.indices(2)
    pixels, _ = _split(outputs * axis.step)
    past = ((outputs + 1) - (pixels + 1) * axis.factor).astype(np.float32)
    return _two_taps(pixels, np.maximum(past, 0) % 1, axis)


def cubic_taps(axis: _ScaledAxis) -> Taps:
    """Keys's cubic with a = -0.75. Every float32 rounding can show in an 11-bit weight."""
    return _four_taps(*_split(axis.centres(4).astype(np.float32)), axis)


def ipp_linear(axis: _ScaledAxis) -> Taps:
    return _two_taps(*_split(_precise_centres(axis, 2)), axis)


def ipp_cubic(axis: _ScaledAxis) -> Taps:
    return _four_taps(*_split(_precise_centres(axis, 4)), axis)


def _precise_centres(axis: _ScaledAxis, taps: int) -> Floats:
    """A sample on a pixel gives its neighbours no weight, through which a NaN would pass."""
    centres = axis.centres(taps)
    nearest_spans = np.rint(centres)
    return np.where(np.abs(centres - nearest_spans) < _ON_A_PIXEL, nearest_spans, centres)


def _four_taps(pixels: NDArray[np.int64], t: Floats, axis: _ScaledAxis) -> Taps:
    far = ((-0.75 * (t + 1) + 3.75) * (t + 1) - 6) * (t + 1) + 3
    left, right = ((1.25 * x - 2.25) * x * x + 1 for x in (t, 1 - t))
    weights = np.stack([far, left, right, 1 - far - left - right], axis=1)
    return Taps(pixels - 1, weights, axis.inputs)


def lanczos4_taps(axis: _ScaledAxis) -> Taps:
    pixels, t = _split(axis.centres(8).astype(np.float32))
    taps = np.arange(8)
    distances = (t + 3).astype(np.float64)[:, None] - taps
    centred = np.abs(distances) < _LANCZOS_CENTRE
    # Of the kernel's two sines, the faster differs between taps only in its sign.
    angles = np.where(centred, 1, distances) * (np.pi / 4)
    raw = (np.sin(angles) * (-1) ** taps / angles**2).astype(np.float32)
    raw = np.where(centred.any(axis=1, keepdims=True), centred, raw)
    return Taps(pixels - 3, raw * (1 / raw.cumsum(axis=1)[:, -1:]), axis.inputs)


def overlap_spans(axis: _ScaledAxis) -> Spans:
    """The mean of the inputs under each output, as far as the axis goes, without slivers."""
    width = min(math.ceil(axis.step) + 1, axis.inputs)
    starts = axis.indices(width)[:, None] * axis.step
    ends = np.minimum(starts + axis.step, axis.inputs)
    inputs = starts.astype(np.int64) + np.arange(width)
    shared = np.minimum(inputs + 1, ends) - np.maximum(inputs, starts)
    weights = np.where(shared > _LEAST_OVERLAP, shared, 0) / (ends - starts)
    return merged_spans(inputs, weights, axis.inputs)


def block_taps(axis: _ScaledAxis, weight: float) -> Taps:
    """Runs of an integer count of inputs, all with one weight."""
    length = round(axis.step)
    first = axis.indices(length) * length
    return Taps(first, np.full((len(first), length), weight), axis.inputs)


def _split(positions: Floats) -> tuple[NDArray[np.int64], Floats]:
    pixels = np.floor(positions)
    return pixels.astype(np.int64), positions - pixels


def _two_taps(pixels: NDArray[np.int64], fractions: Floats, axis: _ScaledAxis) -> Taps:
    return Taps(pixels, np.array([1 - fractions, fractions]).T, axis.inputs)


_BYTE_BITS = 11  # of the weights for uint8, in every method but linear-exact
_EXACT_BITS = {"uint8": 8, "int8": 16, "uint16": 16, "int16": 16, "int32": 32, "int64": 32}
_SHORT = ("uint8", "uint16", "int16")

#: Each method, and the integers that it takes.
METHODS = {
    "nearest": INTEGERS,
    "nearest-exact": INTEGERS,
    "linear": _SHORT,
    "linear-exact": tuple(_EXACT_BITS),
    "cubic": _SHORT,
    "lanczos4": _SHORT,
    "area": _SHORT,
}

_SPANS = {"nearest": nearest_spans, "nearest-exact": nearest_exact_spans, "area": overlap_spans}
_TAPS = {
    "linear": linear_taps,
    "linear-exact": linear_taps,  # floats have no exact mode
    "enlarging-area": enlarging_area,
    "cubic": cubic_taps,
    "lanczos4": lanczos4_taps,
    "ipp-linear": ipp_linear,
    "ipp-cubic": ipp_cubic,
}
#: The shortest side of a source that IPP takes.
_IPP_LEAST = {"linear": 2, "cubic": 4}


def ipp_takes(method: str, dtype_name: str, channels: int) -> bool:
    """Whether the wheel hands such images to IPP, if they are large enough."""
    if channels not in (1, 3, 4):
        return False
    if method == "cubic":
        return sum_dtype(dtype_name) == "float32"
    if method == "linear":
        return dtype_name != "uint8"
    return method == "linear-exact" and dtype_name not in INTEGERS


def like_without_ipp(settings: Settings) -> Rule:
    return like(settings, ipp=False)


def like(settings: Settings, ipp: bool = True) -> Rule:
    method = settings.method_among({name: name for name in METHODS}, "linear")
    settings.require_axes(2)
    settings.refuse_align_corners()
    if method != "area":
        settings.require_antialias(False)
    settings.require_integers(METHODS[method])
    channels = settings.channels
    return Resize(method, channels, ipp=ipp and ipp_takes(method, settings.dtype_name, channels))


@dataclass(frozen=True)
class Resize(Rule):
    """Along two axes, of which the first is the height."""

    method: str
    channels: int
    factors: tuple[float, ...] | None = None  # by default, the ratios of the sizes
    ipp: bool = False  # from `ipp_takes`

    @property
    def picks(self) -> bool:
        return self.method.startswith("nearest")

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name in INTEGERS and not self.picks

    def reads_whole_image(self, source: Shape, target: Shape, dtype_name: str) -> bool:
        if source == target or not self.rounds(dtype_name):
            return False
        grid = self._grid(source, target)
        method = self._method(grid, dtype_name)
        return method.startswith("ipp") or (method == "area" and _integer_steps(grid) == (2, 2))

    def span_size(self, index: int, step: float) -> float:
        if self.method == "area":
            return step + 2
        return 1 if self.picks else {"cubic": 4, "lanczos4": 8}.get(self.method, 2)

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        if source == target:
            return tuple(map(identity_spans, source, self.outputs(target)))
        grid = self._grid(source, target)
        method = self._method(grid, "float32")
        if method in _SPANS:
            return tuple(map(_SPANS[method], grid))
        return tuple([_TAPS[method](axis).spans() for axis in grid])

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if source != target and self.rounds(dtype_name):
            grid = self._grid(source, target)
            method = self._method(grid, dtype_name)
            if method == "linear-exact":
                return _exact_plan(axes, grid, dtype_name)
            if method == "area" and (block := _integer_steps(grid)):
                whole = self._block_plan(axes, grid, block, dtype_name)
                return _with_cut_blocks(whole, axes, grid, block)
            if dtype_name == "uint8" and method in _TAPS and method != "ipp-cubic":
                return _byte_plan(axes, grid, method)
        return super().plan(axes, source, target, dtype_name, result)

    def sampler(self, dtype_name: str) -> Sampler | None:
        if self.factors or (self.rounds(dtype_name) and dtype_name != "uint8"):
            return None
        return _sampler(self.method, self.rounds(dtype_name), self.channels, self.ipp)

    def _grid(self, source: Shape, target: Shape) -> tuple[_ScaledAxis, ...]:
        factors = self.factors or [m / n for n, m in zip(source, target, strict=True)]
        return tuple(map(_ScaledAxis, source, target, factors, self.outputs(target)))

    def _method(self, grid: tuple[_ScaledAxis, ...], dtype_name: str) -> str:
        """The method that OpenCV runs in place of the one it was given."""
        kernel = self.method.removesuffix("-exact")
        if self.ipp and min(axis.inputs for axis in grid) >= _IPP_LEAST[kernel]:
            return f"ipp-{kernel}"
        if self.method == "area" and min(axis.step for axis in grid) < 1:
            return "enlarging-area"
        if self.method.startswith("linear") and _integer_steps(grid) == (2, 2):
            stays_exact = self.method == "linear-exact" and self.channels == 2
            if dtype_name not in INTEGERS or (dtype_name in _SHORT and not stays_exact):
                return "area"
        return self.method

    def _block_plan(
        self, axes: tuple[int, ...], grid: tuple[_ScaledAxis, ...], block: Shape, dtype_name: str
    ) -> Plan:
        """Each block's sum, times the float32 nearest to 1 / area."""
        if block == (2, 2) and self.channels in (1, 3, 4):
            rows, columns = (block_taps(axis, 0.5).pairs(1) for axis in grid)
            return Corners(axes, rows, columns, "exact_half_up", 1)
        area = math.prod(block)
        arithmetic = Arithmetic(precise=area * np.iinfo(dtype_name).max >= 2**24)
        if area.bit_count() == 1:  # the product is exact
            return Gather(axes, tuple(map(overlap_spans, grid)), arithmetic)
        sums = Gather(axes, tuple([block_taps(axis, 1).spans() for axis in grid]), arithmetic)
        return Chain(sums, "float32", _times(1 / np.float32(area), axes[0], len(grid[0].kept)))


@functools.lru_cache(64)
def _sampler(method: str, in_bytes: bool, channels: int, ipp: bool) -> Sampler:
    """The choices of `Resize._method` and `Resize.plan`, for a batch at once."""
    of, kernel = Sampler.of_taps, method.removesuffix("-exact")
    if kernel == "nearest":
        return of(kernel, 1, "starts" if method == kernel else "summed")
    taps = {"cubic": 4, "lanczos4": 8}.get(kernel, 2)
    if ipp:
        least = _IPP_LEAST[kernel]
        plain = _sampler(method, in_bytes, channels, ipp=False)
        small = (lambda source, target: np.minimum(*source) < least), plain
        return of(kernel, taps, "centres")._replace(exceptions=(small,))
    if not in_bytes:  # halving gives the same weights under linear as under area
        if method != "area":
            return of(kernel, taps, "centres32")
        return of("area", 1, "starts")._replace(exceptions=((_grows, of("overhang", 2, "starts")),))
    if taps > 2:
        return of(kernel, taps, "centres32", "fixed11")
    linear, blocks = of("linear", 2, "centres32", "truncated"), of("mean", 1, "starts", "ones")
    halves = linear if channels in (1, 3, 4) else blocks  # the ties go up, or else to even
    if method == "area":
        grown = of("overhang", 2, "starts", "truncated")
        exceptions = (_is_in_blocks, blocks), (_halves, halves), (_grows, grown)
        return of("area", 1, "starts")._replace(exceptions=exceptions)
    if method == "linear-exact":
        linear = of("linear", 2, "centres", "fixed8")
    if halves is not blocks or (method, channels) == ("linear-exact", 2):
        return linear
    return linear._replace(exceptions=((_halves, blocks),))


def _grows(source: Any, target: Any) -> Any:
    return (source[0] < target[0]) | (source[1] < target[1])


def _halves(source: Any, target: Any) -> Any:
    return (source[0] == 2 * target[0]) & (source[1] == 2 * target[1])


def _is_in_blocks(source: Any, target: Any) -> Any:
    """As `_integer_steps`."""
    steps = 1 / np.divide(target, source)
    return np.logical_and(*(abs(steps - np.rint(steps)) < sys.float_info.epsilon))


def _with_cut_blocks(
    whole: Plan, axes: tuple[int, ...], grid: tuple[_ScaledAxis, ...], block: Shape
) -> Plan:
    """Redo a last row or column of blocks that the border cuts short. Only factors lead to one.

    There a block's sum is divided by its pixels, and rounded to float32 and then to an integer.
    """
    strips = []
    for index, (axis, length) in enumerate(zip(grid, block, strict=True)):
        if length * axis.kept.stop > axis.inputs:
            first, cut = length * (axis.outputs - 1), list(grid)
            cut[index] = _ScaledAxis(axis.inputs - first, 1, axis.factor, range(1))
            spans = tuple(map(_cut_means, cut, block))
            means = Gather(axes, spans, Arithmetic(precise=True))
            strip = Chain(means, "float32", _times(np.float32(1), axes[0], len(cut[0].kept)))
            strips.append(Piece(strip, axes[index], slice(first, None), slice(-1, None)))
    return Piecewise((Piece(whole, axes[0]), *strips)) if strips else whole


def _cut_means(axis: _ScaledAxis, length: int) -> Spans:
    return overlap_spans(axis._replace(factor=1 / length))


def _integer_steps(grid: tuple[_ScaledAxis, ...]) -> Shape:
    """The steps if both are whole, else nothing."""
    whole = all(abs(axis.step - round(axis.step)) < sys.float_info.epsilon for axis in grid)
    return tuple([round(axis.step) for axis in grid]) if whole else ()


def _times(factor: np.float32, axis: int, size: int) -> Gather:
    return Gather((axis,), (diagonal(np.full(size, factor)),))


def _exact_plan(axes: tuple[int, ...], grid: tuple[_ScaledAxis, ...], dtype_name: str) -> Plan:
    bits = _EXACT_BITS[dtype_name]
    both = [linear_exact(axis) for axis in grid]
    if bits == 32:  # exact sums would take 96 bits
        return spans_plan(
            axes, tuple([t.rounded(bits).spans() for t in both]), dtype_name, dtype_name
        )
    rows, columns = (t.pairs(bits) for t in both)
    formula: Formula = "wide_half_up" if dtype_name == "int8" else "exact_half_up"
    return Corners(axes, rows, columns, formula, bits)


def _byte_plan(axes: tuple[int, ...], grid: tuple[_ScaledAxis, ...], method: str) -> Plan:
    if method in ("linear", "enlarging-area"):
        rows = byte_pairs(_TAPS[method], grid[0], _BYTE_BITS, is_width=False)
        columns = byte_pairs(_TAPS[method], grid[1], _BYTE_BITS, is_width=True)
        return Corners(axes, rows, columns, "truncated_rows", _BYTE_BITS)
    spans = tuple([_TAPS[method](axis).rounded(_BYTE_BITS).spans() for axis in grid])
    arithmetic = Arithmetic(ties_away=True, weight_bits=_BYTE_BITS)
    return spans_plan(axes, spans, "uint8", "uint8", arithmetic)
