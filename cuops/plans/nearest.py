"""Upsampling by whole factors."""

from dataclasses import dataclass

import numpy as np

from cuops.plans.base import Plan, Shape
from cuops.plans.primitives import Repeat
from cuops.plans.resample import Rule
from cuops.plans.spans import Spans, check_table, picking_spans


@dataclass(frozen=True)
class WholeFactors(Rule):
    """Output o copies input ``o // factor``."""

    factors: tuple[int, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        check_table(max(target), 1)
        return tuple(
            picking_spans(np.arange(size * factor) // factor, size)
            for size, factor in zip(source, self.factors, strict=True)
        )

    def plan(
        self, axes: tuple[int, ...], source: Shape, target: Shape, element: str, result: str
    ) -> Plan:
        return Repeat(axes, self.factors)
