"""The job of one launch of a gather."""

from typing import Any, NamedTuple

from cuops.backends.cuda.headroom import Headroom
from cuops.backends.cuda.kernels import C_TYPES
from cuops.backends.protocol import Layout
from cuops.plans.bands import Band


class Rounding(NamedTuple):
    """The struct of this name in packs.cuh."""

    between_shift: int
    final_shift: int
    ties_away: int
    between_float: int
    headroom: Headroom

    def fields(self) -> dict[str, Any]:
        return {**self._asdict(), "headroom": self.headroom._asdict()}


class Stage(NamedTuple):
    bands: dict[int, Band]  # by axis
    source: Layout
    target: Layout
    rounding: Rounding
    ordered: bool  # as in `Arithmetic`

    @property
    def c_types(self) -> tuple[str, ...]:
        """Those of the source, the target and the sums."""
        sums = next(iter(self.bands.values())).weights.dtype.name
        return tuple(C_TYPES[name] for name in (self.source.element, self.target.element, sums))
