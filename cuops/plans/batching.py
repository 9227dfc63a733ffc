"""Any request over extra leading axes, as one plan."""

from dataclasses import dataclass, replace
from typing import Any

from cuops.plans.base import Plan, Request, Shape
from cuops.plans.clip import Clipped
from cuops.plans.corners import Corners
from cuops.plans.derivatives import Derivative
from cuops.plans.gather import Gather
from cuops.plans.patches import ExtractPatches, FoldPatches
from cuops.plans.primitives import Chain, Deferred, Flattened, Piece, Piecewise, Repeat, Take
from cuops.plans.resample import bounded_plan


@dataclass(frozen=True)
class Batched:
    """`request` for each item of `count` leading axes, which all inputs and results have.

    Indices and ranges are counted within an item, as if it were the whole array.
    """

    request: Request
    count: int

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        leading, results = shape[: self.count], self.request.results(shape[self.count :])
        return tuple([((*leading, *item), element) for item, element in results])

    def plan(self, shape: Shape, element: str) -> Plan:
        item = bounded_plan(self.request, shape[self.count :], element)
        return batched(item, shape[: self.count])

    def derivative_plan(self, shape: Shape, element: str, transposed: bool) -> Plan:
        item = Derivative(self.request, shape[self.count :], element, transposed)
        return batched(item.linear_plan(), shape[: self.count])


def batched(plan: Plan, leading: Shape) -> Plan:
    """`plan` for arrays whose shapes have `leading` in front."""
    count = len(leading)

    def shifted(axes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple([axis + count for axis in axes])

    def piece(old: Piece, new: Plan | None = None) -> Piece:
        axis = old.axis + count * (old.axis >= 0)
        return old._replace(plan=new or batched(old.plan, leading), axis=axis)

    match plan:
        case Take() | Repeat() | Corners() | ExtractPatches() | FoldPatches():
            return replace(plan, axes=shifted(plan.axes))
        case Gather():
            passes = shifted(plan.arithmetic.stored_passes)
            arithmetic = replace(plan.arithmetic, stored_passes=passes)
            return replace(plan, axes=shifted(plan.axes), arithmetic=arithmetic)
        case Chain():
            first, second = batched(plan.first, leading), batched(plan.second, leading)
            return replace(plan, first=first, second=second, axes=shifted(plan.axes))
        case Piecewise():
            shared = {id(old.plan): batched(old.plan, leading) for old in plan.pieces}
            return Piecewise(tuple([piece(old, shared[id(old.plan)]) for old in plan.pieces]))
        case Deferred(piece=planned):
            return replace(plan, piece=lambda i: piece(planned(i)))
        case Flattened():
            return Flattened(batched(plan.plan, leading), shifted(plan.axes))
        case Clipped():
            clip = replace(plan.clip, batch_axes=plan.clip.batch_axes + count)
            return Clipped(batched(plan.resample, leading), clip)
    indexed: Any = plan  # these number their elements, and know how
    result: Plan = indexed.batched(leading)
    return result
