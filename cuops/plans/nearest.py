"""Upsampling by whole factors."""

from dataclasses import dataclass

from cuops.plans.base import Plan, Shape
from cuops.plans.primitives import Repeat
from cuops.plans.resample import Rule
from cuops.plans.spans import Spans, numbered, picking_spans


@dataclass(frozen=True)
class WholeFactors(Rule):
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
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        return Repeat(axes, self.factors)
