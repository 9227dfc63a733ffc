"""The request behind every resize, its gradient, and gathering by given spans."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from cuops.plans.base import Plan, Shape, with_sizes
from cuops.plans.gather import OWN_ARITHMETIC, Arithmetic, Gather
from cuops.plans.primitives import Chain, Take
from cuops.plans.sampler import Sampled, Sampler
from cuops.plans.spans import Spans, identity_spans, picked_inputs


class Rule(ABC):
    """One convention of resampling with its settings, as a frozen dataclass of plain values.

    `source` and `target` are the spatial sizes before and after, in the order of the array's axes.
    """

    @abstractmethod
    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        """The linear map along each axis. Its transpose is the gradient."""

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        """The forward op, from `element` to `result`. A rule that rounds its own way overrides."""
        return spans_plan(axes, self.spans(source, target), element, result)

    def transposed_plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        """From `element` at the sizes `target` back to `result` at the sizes `source`."""
        spans = tuple(axis.transpose() for axis in self.spans(source, target))
        return spans_plan(axes, spans, element, result)

    def sampler(self, element: str) -> Sampler | None:
        """How a kernel can compute the weights of `plan` for this element by itself, if it can."""
        return None

    def linear_part(self) -> "Rule":
        """The rule whose plan for floats is its spans alone, with no fill value and no clip."""
        return self

    @property
    def picks(self) -> bool:
        """Whether every output is a copy of one input, so that bool needs no `dtype`."""
        return False

    def rounds(self, element: str) -> bool:
        """Whether a result of another element is the library's own result, converted."""
        return False

    def reads_whole_image(self, source: Shape, target: Shape, element: str) -> bool:
        """Whether a grey image would get other values as one of an image's many channels."""
        return False


@dataclass(frozen=True)
class GivenSpans(Rule):
    tables: tuple[Spans, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return self.tables


@dataclass(frozen=True)
class Resample:
    """Apply `rule` from `source` to `target` along the ascending `axes`, or else its transpose."""

    rule: Rule
    axes: tuple[int, ...]
    source: Shape
    target: Shape
    result: str  # element
    transposed: bool = False

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        sizes = self.source if self.transposed else self.target
        return ((with_sizes(shape, self.axes, sizes), self.result),)

    def plan(self, shape: Shape, element: str) -> Plan:
        rule, axes, source, target = self.rule, self.axes, self.source, self.target
        if self.transposed:
            return rule.transposed_plan(axes, source, target, element, self.result)
        if self.result == element or not rule.rounds(element):
            return rule.plan(axes, source, target, element, self.result)
        convert = Gather(axes[:1], (identity_spans(target[0]),))
        return Chain(rule.plan(axes, source, target, element, element), element, convert)

    def sampled(self, element: str) -> Sampled | None:
        """The same op as `plan` with no tables, for a backend that computes its own weights."""
        rule = self.rule
        if self.transposed or rule.picks or (self.result != element and rule.rounds(element)):
            return None
        sampler = rule.sampler(element)
        return sampler and Sampled(self.axes, sampler)

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        linear = replace(self, rule=self.rule.linear_part())
        if not transposed:
            return linear.plan(shape, element)
        backwards = replace(linear, result=element, transposed=not self.transposed)
        return backwards.plan(*self.results(shape)[0])


def spans_plan(
    axes: tuple[int, ...],
    spans: tuple[Spans, ...],
    element: str,
    result: str,
    arithmetic: Arithmetic = OWN_ARITHMETIC,
) -> Plan:
    """A take, which keeps every bit, if the spans only pick inputs; else a gather."""
    fills = arithmetic.fill and not all(axis.weights.all() for axis in spans)
    if element == result and not fills:
        tables = [table for table in map(picked_inputs, spans) if table is not None]
        if len(tables) == len(spans):
            return Take(axes, tuple(tables))
    changing = [index for index, axis in enumerate(spans) if not _is_identity(axis)] or [0]
    return Gather(tuple(axes[i] for i in changing), tuple(spans[i] for i in changing), arithmetic)


def _is_identity(spans: Spans) -> bool:
    return (
        (spans.span_size, spans.output_size) == (1, spans.input_size)
        and bool((spans.weights == 1).all())
        and np.array_equal(spans.starts, np.arange(spans.input_size))
    )
