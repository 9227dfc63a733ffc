"""Resampling by a filter whose weights a kernel computes, so that a new shape needs no NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple


def never(source: Any, target: Any) -> Any:
    return False


def unless_rows_grow(source: Any, target: Any) -> Any:
    """Sums of whole rows are the cheaper pass, so the other gets as few rows as it can."""
    return target[0] <= source[0]


class Sampler(NamedTuple):
    """The settings of cuda_src/samplers.cuh, with one method and radius for each axis."""

    methods: tuple[str, ...]
    radii: tuple[float, ...]
    antialias: bool
    #: Positions are rounded as Pillow's are, from a float32 box. Otherwise they are exact.
    from_edges: bool = False
    #: "whole" has 22 fraction bits, and "short" as many as fit an int16. Both take uint8, and round
    #: to it after each pass.
    weights: Literal["float", "whole", "short"] = "float"
    #: The order of the last two passes, from their (rows, columns) before and after. It also takes
    #: arrays of each.
    rows_first: Callable[[Any, Any], Any] = unless_rows_grow

    def span_size(self, axis: int, step: Any) -> Any:
        """A bound on the taps of an output, where outputs are `step` inputs apart. Not rounded."""
        widens = self.antialias or self.methods[axis] == "area"
        return 2 * self.radii[axis] * (1 + (step - 1) * (widens & (step > 1))) + 3


@dataclass(frozen=True)
class Sampled:
    """Resize along the ascending `axes`, from the source's sizes to the target's."""

    primitive: ClassVar[str] = "sampled"

    axes: tuple[int, ...]
    sampler: Sampler
