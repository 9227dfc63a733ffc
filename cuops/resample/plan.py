"""The request behind every resize, its gradient, and gathering by given spans."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from cuops.core.backends import Backend, Layout, Program
from cuops.core.dtypes import INTEGERS, STORAGE
from cuops.core.host import spare_bytes
from cuops.core.plans import Chain, Plan, Repeat, Take, offer
from cuops.core.request import Request
from cuops.core.shapes import Shape, with_sizes
from cuops.resample.long_axis import PLANNING_BYTES, LongAxis
from cuops.resample.primitives import OWN_ARITHMETIC, Arithmetic, Gather, Sampled, Sampler
from cuops.resample.spans import Spans, identity_spans, numbered, picked_inputs, picking_spans

_SHORT_AXIS = 4096  # its table is never worth cutting
_MOST_PIECE_BYTES = 32 << 20  # of planning, so that the programs of a few pieces suit the cache
_SAMPLED_BYTES = 16  # for each weight that a kernel computes, with the copies of its table


@dataclass(frozen=True)
class Rule(ABC):
    """One convention of resampling with its settings, as a frozen dataclass of plain values.

    `source` and `target` are the spatial sizes before and after, in the order of the array's axes.
    """

    #: If given, `spans` and `plan` make only this run of outputs along each axis, from every input.
    #: Their weights and arithmetic are those of the whole, and their cost is not.
    kept: tuple[range, ...] | None = field(default=None, kw_only=True)

    def outputs(self, target: Shape) -> tuple[range, ...]:
        """Those to plan along each axis."""
        return self.kept or tuple(map(range, target))

    @abstractmethod
    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        """The linear map along each axis. Its transpose is the gradient."""

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        """The forward op, from `dtype_name` to `result`. A rule may round its own way."""
        return spans_plan(axes, self.spans(source, target), dtype_name, result)

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        """From `dtype_name` at the sizes `target` back to `result` at the sizes `source`."""
        spans = tuple(axis.transpose() for axis in self.spans(source, target))
        return spans_plan(axes, spans, dtype_name, result)

    def sampler(self, dtype_name: str) -> Sampler | None:
        """How a kernel can compute the weights of `plan` for this dtype by itself, if it can."""
        return None

    def span_size(self, index: int, step: float) -> float:
        """A rough bound on the taps of an output along an axis whose sizes have the ratio `step`.

        It sizes the pieces of a long axis, and 0 leaves the axis whole.
        """
        return 1 if self.picks else 8 * max(step, 1)

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        """Whether, far from the ends, outputs that are whole inputs apart have equal weights."""
        return False

    @property
    def wraps(self) -> bool:
        """Whether an input may feed outputs at both ends, so that the transpose has no pieces."""
        return False

    def linear_part(self) -> "Rule":
        """The rule whose plan for floats is its spans alone, with no fill value and no clip."""
        return self

    @property
    def picks(self) -> bool:
        """Whether every output is a copy of one input, so that bool needs no `dtype`."""
        return False

    def rounds(self, dtype_name: str) -> bool:
        """Whether a result of another dtype is the library's own result, converted."""
        return False

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        """Whether moving the channels could change more than the last bit of a float."""
        return result in INTEGERS and not self.picks  # a sum next to a tie could cross it

    @property
    def joins_channels(self) -> bool:
        """Whether a channel's result depends on the values of the others."""
        return False

    def in_box(self, box: tuple[tuple[float, float], ...]) -> "Rule | None":
        """The rule that resizes only this box, by its two edges along each axis, if it has one."""
        return None

    def reads_whole_image(self, source: Shape, target: Shape, dtype_name: str) -> bool:
        """Whether a grey image would get other values as one of an image's many channels."""
        return False


@dataclass(frozen=True)
class GivenSpans(Rule):
    tables: tuple[Spans, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return self.tables

    def span_size(self, index: int, step: float) -> float:
        return 0


@dataclass(frozen=True)
class Resample(Request):
    """Apply `rule` from `source` to `target` along the ascending `axes`, or else its transpose."""

    reads_views: ClassVar[bool] = True

    rule: Rule
    axes: tuple[int, ...]
    source: Shape
    target: Shape
    result: str  # a dtype name
    transposed: bool = False

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        sizes = self.source if self.transposed else self.target
        return ((with_sizes(shape, self.axes, sizes), self.result),)

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        """`whole_plan`, in pieces where one table would pass the bound on memory."""
        long = self._long_axis(shape, dtype_name, PLANNING_BYTES)
        if long is None or (self.transposed and self.rule.wraps):
            return self.whole_plan(shape, dtype_name)
        index, whole = self.axes.index(long.axis), self.rule.outputs(self.target)

        def part(outputs: range, others: tuple[range, ...] = whole) -> Rule:
            return replace(self.rule, kept=(*others[:index], outputs, *others[index + 1 :]))

        if not self.transposed:
            return long.forward(
                lambda run: replace(self, rule=part(run)).whole_plan(shape, dtype_name)
            )
        sizes, single = (self.source, self.target), (range(1),) * len(whole)
        others = part(range(1)).spans(*sizes)
        rest = [spans.transpose() for i, spans in enumerate(others) if i != index]
        return long.transposed(
            lambda run: part(run, single).spans(*sizes)[index],
            lambda spans: spans_plan(
                self.axes, (*rest[:index], spans, *rest[index:]), dtype_name, self.result
            ),
        )

    def whole_plan(self, shape: Shape, dtype_name: str) -> Plan:
        rule, axes, source, target = self.rule, self.axes, self.source, self.target
        if self.transposed:
            return rule.transposed_plan(axes, source, target, dtype_name, self.result)
        if self.result == dtype_name or not rule.rounds(dtype_name):
            return rule.plan(axes, source, target, dtype_name, self.result)
        convert = Gather(axes[:1], (identity_spans(len(rule.outputs(target)[0])),))
        return Chain(rule.plan(axes, source, target, dtype_name, dtype_name), dtype_name, convert)

    def sampled(self, shape: Shape, dtype_name: str) -> Sampled | None:
        """The same op as `plan` with no tables, for a backend that computes its own weights."""
        rule = self.rule
        if self.transposed or rule.picks or (self.result != dtype_name and rule.rounds(dtype_name)):
            return None
        sampler = rule.sampler(dtype_name)
        if sampler is None or self._long_axis(shape, dtype_name, _SAMPLED_BYTES):
            return None
        return Sampled(self.axes, sampler)

    def program(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        sampled = self.sampled(layouts[0].shape, layouts[0].dtype_name)
        program = offer(backend, sampled, layouts) if sampled else None
        return program or super().program(backend, layouts)

    @property
    def halo_axes(self) -> tuple[int, ...]:
        return self.axes

    def keeps_channels(self, rank: int) -> bool:
        return self.axes[0] > 1

    def channels_last(self, dtype_name: str) -> Request | None:
        if self.rule.depends_on_layout(dtype_name, self.result):
            return None
        return replace(self, axes=tuple([axis - 1 for axis in self.axes]))

    def _long_axis(self, shape: Shape, dtype_name: str, weight_bytes: int) -> LongAxis | None:
        """The axis with the largest table, if that is too large at `weight_bytes` a weight."""
        sizes = self.source + self.target
        if max(sizes) <= _SHORT_AXIS or 0 in sizes:
            return None
        spans, costs = [], []
        for index, (n, m) in enumerate(zip(self.source, self.target, strict=True)):
            spans.append(min(self.rule.span_size(index, n / m), n))
            weights = m * (spans[-1] + 1) + n * self.transposed
            costs.append(weight_bytes * weights if spans[-1] else 0)
        input_bytes = math.prod(shape) * STORAGE[dtype_name].itemsize
        cost, spare = max(costs), spare_bytes(input_bytes)
        if cost <= spare:
            return None
        index = costs.index(cost)
        n, m = self.source[index], self.target[index]
        if 8 * m <= weight_bytes:  # planning one output takes as much as keeping them all
            return None
        # A piece may copy its share of both arrays. It also plans the other axes again.
        copies = input_bytes + math.prod(self.results(shape)[0][0]) * STORAGE[self.result].itemsize
        share = min(spare / 2 / (cost + copies), _MOST_PIECE_BYTES / cost)
        length = max(int(m * max(share, sum(costs) / cost - 1)), 1)
        repeats = self.rule.repeats(index, n, m)
        return LongAxis(self.axes[index], n, m, spans[index], length, repeats)

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        linear = replace(self, rule=self.rule.linear_part())
        if not transposed:
            return linear.plan(shape, dtype_name)
        backwards = replace(linear, result=dtype_name, transposed=not self.transposed)
        return backwards.plan(*self.results(shape)[0])


def spans_plan(
    axes: tuple[int, ...],
    spans: tuple[Spans, ...],
    dtype_name: str,
    result: str,
    arithmetic: Arithmetic = OWN_ARITHMETIC,
) -> Plan:
    """A take, which keeps every bit, if the spans only pick inputs; else a gather."""
    fills = arithmetic.fill and not all(axis.weights.all() for axis in spans)
    if dtype_name == result and not fills:
        tables = [table for table in map(picked_inputs, spans) if table is not None]
        if len(tables) == len(spans):
            return Take(axes, tuple(tables))
    return Gather(*changing_axes(axes, spans), arithmetic)


def changing_axes(
    axes: tuple[int, ...], spans: tuple[Spans, ...]
) -> tuple[tuple[int, ...], tuple[Spans, ...]]:
    """Those whose spans are not the identity, with their spans. At least one stays."""
    changing = [index for index, axis in enumerate(spans) if not _is_identity(axis)] or [0]
    return tuple(axes[i] for i in changing), tuple(spans[i] for i in changing)


def _is_identity(spans: Spans) -> bool:
    return (
        (spans.span_size, spans.output_size) == (1, spans.input_size)
        and bool((spans.weights == 1).all())
        and np.array_equal(spans.starts, np.arange(spans.input_size))
    )


@dataclass(frozen=True)
class IntegerFactors(Rule):
    """Output o copies input ``o // factor``."""

    factors: tuple[int, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(
            picking_spans(numbered(outputs) // factor, size)
            for size, factor, outputs in zip(
                source, self.factors, self.outputs(target), strict=True
            )
        )

    def span_size(self, index: int, step: float) -> float:
        return 1

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        return True

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, dtype_name: str, result: str
    ) -> Plan:
        return Repeat(axes, self.factors)
