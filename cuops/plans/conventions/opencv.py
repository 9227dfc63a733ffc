"""OpenCV 5's `resize`. Its x86 wheel hands some calls to Intel's IPP, and other builds do not."""

import math
import sys
from dataclasses import dataclass

import numpy as np

from cuops.plans.base import Plan, Shape
from cuops.plans.conventions import opencv_taps as taps
from cuops.plans.conventions.opencv_taps import Axis
from cuops.plans.conventions.settings import Settings
from cuops.plans.corners import Corners, Formula
from cuops.plans.elements import INTEGERS, sum_element
from cuops.plans.gather import Arithmetic, Gather
from cuops.plans.primitives import Chain, Piece, Piecewise
from cuops.plans.resample import Rule, spans_plan
from cuops.plans.spans import Spans, identity_spans
from cuops.plans.transposes import diagonal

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

_SPANS = {"nearest": taps.nearest, "nearest-exact": taps.nearest_exact, "area": taps.overlaps}
_TAPS = {
    "linear": taps.linear,
    "linear-exact": taps.linear,  # floats have no exact mode
    "enlarging-area": taps.enlarging_area,
    "cubic": taps.cubic,
    "lanczos4": taps.lanczos4,
    "ipp-linear": taps.ipp_linear,
    "ipp-cubic": taps.ipp_cubic,
}
#: The shortest side of a source that IPP takes.
_IPP_LEAST = {"linear": 2, "cubic": 4}


def ipp_takes(method: str, element: str, channels: int) -> bool:
    """Whether the wheel hands such images to IPP, if they are large enough."""
    if channels not in (1, 3, 4):
        return False
    if method == "cubic":
        return sum_element(element) == "float32"
    if method == "linear":
        return element != "uint8"
    return method == "linear-exact" and element not in INTEGERS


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
    return Resize(method, channels, ipp=ipp and ipp_takes(method, settings.element, channels))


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

    def rounds(self, element: str) -> bool:
        return element in INTEGERS and not self.picks

    def reads_whole_image(self, source: Shape, target: Shape, element: str) -> bool:
        if source == target or not self.rounds(element):
            return False
        grid = self._grid(source, target)
        method = self._method(grid, element)
        return method.startswith("ipp") or (method == "area" and _whole_steps(grid) == (2, 2))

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
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        if source != target and self.rounds(element):
            grid = self._grid(source, target)
            method = self._method(grid, element)
            if method == "linear-exact":
                return _exact_plan(axes, grid, element)
            if method == "area" and (block := _whole_steps(grid)):
                whole = self._block_plan(axes, grid, block, element)
                return _with_cut_blocks(whole, axes, grid, block)
            if element == "uint8" and method in _TAPS and method != "ipp-cubic":
                return _byte_plan(axes, grid, method)
        return super().plan(axes, source, target, element, result)

    def _grid(self, source: Shape, target: Shape) -> tuple[Axis, ...]:
        factors = self.factors or [m / n for n, m in zip(source, target, strict=True)]
        return tuple(map(Axis, source, target, factors, self.outputs(target)))

    def _method(self, grid: tuple[Axis, ...], element: str) -> str:
        """The method that OpenCV runs in place of the one it was given."""
        kernel = self.method.removesuffix("-exact")
        if self.ipp and min(axis.inputs for axis in grid) >= _IPP_LEAST[kernel]:
            return f"ipp-{kernel}"
        if self.method == "area" and min(axis.step for axis in grid) < 1:
            return "enlarging-area"
        if self.method.startswith("linear") and _whole_steps(grid) == (2, 2):
            stays_exact = self.method == "linear-exact" and self.channels == 2
            if element not in INTEGERS or (element in _SHORT and not stays_exact):
                return "area"
        return self.method

    def _block_plan(
        self, axes: tuple[int, ...], grid: tuple[Axis, ...], block: Shape, element: str
    ) -> Plan:
        """Each block's sum, times the float32 nearest to 1 / area."""
        if block == (2, 2) and self.channels in (1, 3, 4):
            rows, columns = (taps.blocks(axis, 0.5).pairs(1) for axis in grid)
            return Corners(axes, rows, columns, "exact_half_up", 1)
        area = math.prod(block)
        arithmetic = Arithmetic(precise=area * np.iinfo(element).max >= 2**24)
        if area.bit_count() == 1:  # the product is exact
            return Gather(axes, tuple(map(taps.overlaps, grid)), arithmetic)
        sums = Gather(axes, tuple([taps.blocks(axis, 1).spans() for axis in grid]), arithmetic)
        return Chain(sums, "float32", _times(1 / np.float32(area), axes[0], len(grid[0].kept)))


def _with_cut_blocks(
    whole: Plan, axes: tuple[int, ...], grid: tuple[Axis, ...], block: Shape
) -> Plan:
    """Redo a last row or column of blocks that the border cuts short. Only factors lead to one.

    There a block's sum is divided by its pixels, and rounded to float32 and then to an integer.
    """
    strips = []
    for index, (axis, length) in enumerate(zip(grid, block, strict=True)):
        if length * axis.kept.stop > axis.inputs:
            first, cut = length * (axis.outputs - 1), list(grid)
            cut[index] = Axis(axis.inputs - first, 1, axis.factor, range(1))
            spans = tuple(map(_cut_means, cut, block))
            means = Gather(axes, spans, Arithmetic(precise=True))
            strip = Chain(means, "float32", _times(np.float32(1), axes[0], len(cut[0].kept)))
            strips.append(Piece(strip, axes[index], slice(first, None), slice(-1, None)))
    return Piecewise((Piece(whole, axes[0]), *strips)) if strips else whole


def _cut_means(axis: Axis, length: int) -> Spans:
    return taps.overlaps(axis._replace(factor=1 / length))


def _whole_steps(grid: tuple[Axis, ...]) -> Shape:
    """The steps if both are whole, else nothing."""
    whole = all(abs(axis.step - round(axis.step)) < sys.float_info.epsilon for axis in grid)
    return tuple([round(axis.step) for axis in grid]) if whole else ()


def _times(factor: np.float32, axis: int, size: int) -> Gather:
    return Gather((axis,), (diagonal(np.full(size, factor)),))


def _exact_plan(axes: tuple[int, ...], grid: tuple[Axis, ...], element: str) -> Plan:
    bits = _EXACT_BITS[element]
    both = [taps.linear_exact(axis) for axis in grid]
    if bits == 32:  # exact sums would take 96 bits
        return spans_plan(axes, tuple([t.rounded(bits).spans() for t in both]), element, element)
    rows, columns = (t.pairs(bits) for t in both)
    formula: Formula = "wide_half_up" if element == "int8" else "exact_half_up"
    return Corners(axes, rows, columns, formula, bits)


def _byte_plan(axes: tuple[int, ...], grid: tuple[Axis, ...], method: str) -> Plan:
    if method in ("linear", "enlarging-area"):
        rows = taps.byte_pairs(_TAPS[method], grid[0], _BYTE_BITS, is_width=False)
        columns = taps.byte_pairs(_TAPS[method], grid[1], _BYTE_BITS, is_width=True)
        return Corners(axes, rows, columns, "truncated_rows", _BYTE_BITS)
    spans = tuple([_TAPS[method](axis).rounded(_BYTE_BITS).spans() for axis in grid])
    arithmetic = Arithmetic(ties_away=True, weight_bits=_BYTE_BITS)
    return spans_plan(axes, spans, "uint8", "uint8", arithmetic)
