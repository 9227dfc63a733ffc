"""Pillow's `Image.resize`, with every channel on its own: no alpha is premultiplied."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from cuops.core.axis_cache import per_axis
from cuops.core.plans import Plan
from cuops.core.shapes import Shape
from cuops.resample.conventions.settings import Settings
from cuops.resample.conventions.taps import fixed_point, normalised, running_sums
from cuops.resample.filters import FILTERS, Floats
from cuops.resample.plan import Rule, spans_plan
from cuops.resample.primitives import Arithmetic, Gather, Sampler
from cuops.resample.spans import (
    Spans,
    check_table,
    numbered,
    picking_spans,
    row_chunks,
    trimmed_spans,
)

Edges: TypeAlias = tuple[float, float]  # of a box along one axis

_INTEGERS = ("uint8", "uint16", "int32")
_WIDE = ("uint16", "int32", "float32")  # modes I;16, I and F, which are summed in float64
WEIGHT_BITS = 22


def _hamming(x: Floats) -> Floats:
    window = float(np.float32(0.54)) + float(np.float32(0.46)) * np.cos(np.pi * x)
    return np.where(x == 0, 1, np.where(x < 1, np.sinc(x) * window, 0))


def _lanczos_with_residues(offsets: Floats) -> Floats:
    """About 1e-17 at integer offsets, where ours is zero. That can tip a rounding."""
    return np.where((offsets >= -3) & (offsets < 3), np.sinc(offsets) * np.sinc(offsets / 3), 0)


def _magic_kernel_sharp_2013(x: Floats) -> Floats:
    pieces = [17 / 16 - 7 / 4 * x**2, (1 - x) * (7 / 4 - x), -1 / 8 * (x - 5 / 2) ** 2]
    return np.asarray(np.select([x < 0.5, x < 1.5, x < 2.5], pieces))


def _magic_kernel_sharp_2021(x: Floats) -> Floats:
    pieces = [
        577 / 576 - 239 / 144 * x**2,
        35 / 36 * (x - 1) * (x - 239 / 140),
        1 / 6 * (x - 2) * (65 / 24 - x),
        1 / 36 * (x - 3) * (x - 15 / 4),
        -1 / 288 * (x - 9 / 2) ** 2,
    ]
    return np.asarray(np.select([x < 0.5, x < 1.5, x < 2.5, x < 3.5, x < 4.5], pieces))


def _even(radius: float, weigh: Callable[[Floats], Floats]) -> "_Kernel":
    return radius, lambda offsets: weigh(np.abs(offsets))


_Kernel: TypeAlias = tuple[float, Callable[[Floats], Floats]]  # a radius; weights of signed offsets
_KERNELS: dict[str, _Kernel] = {
    "box": (0.5, lambda offsets: ((offsets > -0.5) & (offsets <= 0.5)).astype(np.float64)),
    "linear": _even(*FILTERS["linear"][:2]),
    "hamming": _even(1, _hamming),
    "cubic": _even(*FILTERS["cubic"][:2]),
    "lanczos3": _even(*FILTERS["lanczos3"][:2]),
    "mks2013": _even(2.5, _magic_kernel_sharp_2013),
    "mks2021": _even(4.5, _magic_kernel_sharp_2021),
}
METHODS = {
    12: {name: name for name in ("nearest", "box", "linear", "hamming", "cubic", "lanczos3")},
    13: {name: name for name in ("nearest", *_KERNELS)},
}


def filter_spans(
    size: int,
    outputs: range,
    method: str,
    step: float,
    start: float = 0,
    centres_in: str = "float64",
    *,
    residues: bool = False,
) -> Spans:
    """Pillow's float64 weights, for outputs `step` inputs wide, from the edge `start` on."""
    radius, weigh = _KERNELS[method]
    if residues and method == "lanczos3":
        weigh = _lanczos_with_residues
    stretch = max(step, 1)
    reach = radius * stretch
    span_size = min(2 * math.ceil(reach) + 1, size)
    check_table(len(outputs), span_size)
    starts, weights = np.empty(len(outputs), np.int32), np.empty((len(outputs), span_size))
    for rows in row_chunks(weights):
        centres = start + (np.arange(rows.start, rows.stop) + (outputs.start + 0.5)) * step
        centres = centres.astype(centres_in).astype(np.float64)
        starts[rows] = np.minimum(np.maximum(centres - reach + 0.5, 0), size - 1)
        ends = np.minimum(np.trunc(centres + reach + 0.5), size)
        # Outputs run along the last axis here, so NumPy's inner loops are long.
        offsets = np.arange(span_size, dtype=np.float64)[:, None] + starts[rows].astype(np.float64)
        outside = offsets >= ends
        offsets -= centres
        offsets += 0.5
        offsets *= 1 / stretch
        raw = weigh(offsets)
        raw[outside] = 0
        weights[rows] = normalised(raw.T)
    return trimmed_spans(starts, weights, size)


def _spans_in(
    size: int, outputs: range, method: str, step: float, start: float, dtype_name: str
) -> Spans:
    spans = filter_spans(size, outputs, method, step, start, residues=dtype_name in _WIDE)
    return fixed_point(spans, WEIGHT_BITS) if dtype_name == "uint8" else spans


_whole_spans_in = per_axis(_spans_in)  # a box or a crop hardly ever comes again


def filter_sampler(method: str) -> Sampler:
    """The weights of `filter_spans`, along two axes."""
    radius = 0.5 if method == "nearest" else _KERNELS[method][0]
    return Sampler((method,) * 2, (radius,) * 2, method != "nearest", "edges")


@dataclass(frozen=True)
class Resize(Rule):
    """Along two axes, of which the first is the height."""

    method: str
    release: int
    #: ``((top, bottom), (left, right))``, inside the image. Pillow rounds them to float32.
    box: tuple[Edges, Edges] | None = None

    @property
    def picks(self) -> bool:
        return self.method == "nearest"

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name in (*_INTEGERS, *_WIDE) and not self.picks

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return self.spans_for("float64", source, target)

    def spans_for(self, dtype_name: str, source: Shape, target: Shape) -> tuple[Spans, ...]:
        """The spans that Pillow applies to an image of this dtype."""
        edges = np.array(self.box or [(0, size) for size in source], np.float32)
        starts, lengths = edges[:, 0].tolist(), (edges[:, 1] - edges[:, 0]).tolist()
        axes = list(zip(source, target, starts, lengths, strict=True))
        crops = all(start.is_integer() and length == m for _, m, start, length in axes)
        pairs = zip(axes, self.outputs(target), strict=True)
        return tuple(self._axis(*axis, kept, dtype_name, crops) for axis, kept in pairs)

    def _axis(
        self, n: int, m: int, start: float, length: float, kept: range, dtype_name: str, crops: bool
    ) -> Spans:
        check_table(len(kept), 1)
        if crops or (n == m and start == 0 and length == np.float32(n)):
            return picking_spans(numbered(kept) + int(start), n)
        step = length / m
        if not self.picks:
            make = _spans_in if self.box or len(kept) < m else _whole_spans_in
            return make(n, kept, self.method, step, start, dtype_name)
        if dtype_name == "uint16":
            positions = (numbered(kept) + 0.5) * step + start
        else:  # the rounding errors of a running sum decide ties
            positions = running_sums(start + step / 2, step, kept)
        # In float32 a thin box can collapse onto the far edge, where Pillow picks nothing.
        return picking_spans(np.where(positions < n, positions.astype(np.int64), -1), n)

    def height_first(self, source: Any, target: Any) -> Any:
        """For one height and width each, or for arrays of heights and widths."""
        (height, width), (new_height, new_width) = source, target
        if self.release == 12:
            return (new_height < height) & (height > 100 * width)
        return (new_height < height) & (height - new_height > 2 * (width - new_width))

    def span_size(self, index: int, step: float) -> float:
        return 1 if self.picks else 2 * filter_sampler(self.method).radii[0] * max(step, 1) + 1

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        exact = dtype_name == "uint8" and self.rounds(dtype_name)  # its weights are integers
        return not exact and super().depends_on_layout(dtype_name, result)

    def in_box(self, box: tuple[Edges, ...]) -> Rule:
        return replace(self, box=(box[0], box[1]))

    def sampler(self, dtype_name: str) -> Sampler | None:
        if self.box or dtype_name in ("uint16", "int32"):
            return None
        sampler = filter_sampler(self.method)
        if dtype_name == "uint8":
            return sampler._replace(weights="integer", rows_first=self.height_first)
        if not self.rounds(dtype_name):
            return sampler
        methods = ("raw-lanczos",) * 2 if self.method == "lanczos3" else sampler.methods
        return sampler._replace(methods=methods, weights="double", rows_first=self.height_first)

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        spans = self.spans_for(dtype_name, source, target)
        if not self.rounds(dtype_name):
            return spans_plan(axes, spans, dtype_name, result)
        arithmetic = Arithmetic(
            ties_away=dtype_name in _INTEGERS,
            ordered=dtype_name in _WIDE,
            weight_bits=WEIGHT_BITS * (dtype_name == "uint8"),
            stored_passes=axes if self.height_first(source, target) else axes[::-1],
        )
        plan = spans_plan(axes, spans, dtype_name, result, arithmetic)
        if (
            dtype_name == "float32"
            and not isinstance(plan, Gather)
            and self._filters(source, target)
        ):
            return Gather(axes, spans, arithmetic)  # even a sum of one term turns -0 into 0
        return plan

    def _filters(self, source: Shape, target: Shape) -> bool:
        """Whether Pillow does more than copy or crop."""
        edges = np.array(self.box or [(0, size) for size in source], np.float32)
        return bool((edges[:, 0] % 1).any() or (edges[:, 1] - edges[:, 0] != target).any())


def like(settings: Settings, release: int = 13) -> Resize:
    method = settings.method_among(METHODS[release], "cubic")
    settings.require_axes(2)
    settings.require_antialias(method != "nearest")
    settings.refuse_align_corners()
    if method != "nearest":
        settings.require_integers(_INTEGERS)
    return Resize(method, release)


def like_12(settings: Settings) -> Resize:
    return like(settings, 12)
