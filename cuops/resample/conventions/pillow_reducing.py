"""Pillow's `reducing_gap`: the means of blocks of pixels, and then its resize of those."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cuops.core.plans import Chain, Piece, Piecewise, Plan
from cuops.core.shapes import Shape, ceil_div
from cuops.resample.conventions.pillow import Resize
from cuops.resample.cutting import narrowed
from cuops.resample.plan import Rule
from cuops.resample.primitives import Arithmetic, Gather
from cuops.resample.spans import Spans, check_table, numbered, unchecked_spans
from cuops.resample.transposes import diagonal

_UNIT = 2**24  # Pillow divides bytes by multiplying with the whole part of this over the area
_REFUSED = {
    "uint16": "Pillow does not reduce mode I;16; convert it to int32",
    "float32": "cuops cannot match Pillow's float32 sums of mode F; convert it to float64",
}


def with_gap(rule: Resize, gap: float, source: Shape, target: Shape) -> Rule:
    """`rule` itself where Pillow reduces nothing."""
    factors = tuple([max(int(n / m / gap), 1) for n, m in zip(source, target, strict=True)])
    return rule if rule.picks or max(factors) == 1 else Reduced(rule, factors)


@dataclass(frozen=True)
class Reduced(Rule):
    """The last block of an axis may be short. It counts as that share of a pixel in `resize`."""

    resize: Resize
    factors: Shape  # the sides of a block

    def check(self, dtype_name: str) -> None:
        """Refuse an input whose result would not be Pillow's."""
        blocks = f"reducing_gap takes the means of {self.factors[0]}x{self.factors[1]} blocks here"
        if dtype_name in _REFUSED:
            raise TypeError(f"x must not hold {dtype_name}: {blocks}, and {_REFUSED[dtype_name]}")
        if self.rounds(dtype_name) and math.prod(self.factors) >= _UNIT:
            raise ValueError(
                f"{blocks}, and Pillow's overflow from 2**24 pixels; pass a larger one"
            )

    @property
    def keeps_opaque(self) -> bool:
        """Whether the mean of bytes of 255 is sure to be 255."""
        return 510 * math.prod(self.factors) < _UNIT

    def rounds(self, dtype_name: str) -> bool:
        return dtype_name in ("uint8", "int32")

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        return self.resize.depends_on_layout(dtype_name, result)

    def span_size(self, index: int, step: float) -> float:
        return self.resize.span_size(index, step) + self.factors[index]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        rule, reduced = self._second_step(source)
        return tuple(map(_over_pixels, rule.spans(reduced, target), self.factors, source))

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        if not self.rounds(dtype_name):
            return super().plan(axes, source, target, dtype_name, result)
        rule, reduced = self._second_step(source)
        second, blocks = rule.plan(axes, reduced, target, dtype_name, result), []
        for axis, count, factor, size in zip(axes, reduced, self.factors, source, strict=True):
            second, read = narrowed(second, axis)
            blocks.append(_block_sums(range(count)[read], factor, size))
        sizes = tuple([spans.output_size for spans in blocks])
        return Chain(_means(axes, tuple(blocks), dtype_name), dtype_name, second, axes, sizes)

    def _second_step(self, source: Shape) -> tuple[Resize, Shape]:
        """Its rule, and the sizes that it starts from."""
        height, width = (size / factor for size, factor in zip(source, self.factors, strict=True))
        rule = replace(self.resize, box=((0, height), (0, width)), kept=self.kept)
        return rule, tuple(map(ceil_div, source, self.factors))


def _over_pixels(spans: Spans, factor: int, size: int) -> Spans:
    """Spans over the means of blocks, as spans over the `size` pixels of those blocks."""
    check_table(spans.output_size, spans.span_size * factor)
    firsts = (spans.starts[:, None] + np.arange(spans.span_size)) * factor
    lengths = (size - firsts).clip(1, factor)[..., None]
    weights = np.where(np.arange(factor) < lengths, spans.weights[..., None] / lengths, 0)
    return unchecked_spans(firsts[:, 0], weights.reshape(len(firsts), -1), size)


def _block_sums(blocks: range, factor: int, size: int) -> Spans:
    starts = numbered(blocks, factor) * factor
    return unchecked_spans(starts, np.arange(factor) < (size - starts)[:, None], size)


def _means(axes: tuple[int, ...], blocks: tuple[Spans, ...], dtype_name: str) -> Plan:
    """Exact sums, then a division for each shape of block, since each rounds its own way."""
    rows, columns = blocks
    fits = dtype_name == "uint8" and 255 * rows.span_size * columns.span_size < 2**24

    def of_rows(count: int, height: int) -> Plan:
        return _with_short_end(
            axes[1], columns, lambda _, width: _divided(axes[0], count, height * width, dtype_name)
        )

    divided = _with_short_end(axes[0], rows, of_rows)
    return Chain(Gather(axes, blocks), "float32" if fits else "float64", divided)


def _with_short_end(axis: int, blocks: Spans, plan_of: Callable[[int, int], Plan]) -> Plan:
    """`plan_of` takes a count of blocks and their length. A short last one is done again."""
    count, last = blocks.output_size, int(blocks.weights[-1].sum())
    whole, end = plan_of(count, blocks.span_size), slice(count - 1, count)
    if last == blocks.span_size:
        return whole
    return Piecewise((Piece(whole, axis), Piece(plan_of(1, last), axis, end, end)))


def _divided(axis: int, count: int, area: int, dtype_name: str) -> Gather:
    """From sums of `area` pixels to Pillow's means, along an `axis` of `count`."""
    weight, arithmetic = 1 / area, Arithmetic(precise=True, ties_away=True)
    if dtype_name == "uint8" and area > 1:
        # Pillow rounds (sum + area // 2) * weight down. That is a multiple of 1 / _UNIT, so with
        # this bias it rounds the same way to nearest, and is never a tie.
        weight = int(np.float32(_UNIT) / np.float32(area)) / _UNIT
        bias = area // 2 * weight - 0.5 + 0.5 / _UNIT
        arithmetic = Arithmetic(precise=True, fill=bias / (1 - weight))
    return Gather((axis,), (diagonal(np.full(count, weight)),), arithmetic)
