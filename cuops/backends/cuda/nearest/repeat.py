"""Repeat by whole factors."""

from cuops.backends.cuda.nearest.moves import Axis, in_two_steps, launch_moves, most_axes
from cuops.backends.protocol import Layout, Program
from cuops.plans.primitives import Repeat


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    if len(plan.axes) > most_axes():
        return in_two_steps(repeat, Repeat, plan.axes, plan.factors, source, target)
    moved = {
        axis: Axis(source.shape[axis], target.shape[axis], factor)
        for axis, factor in zip(plan.axes, plan.factors, strict=True)
        if factor > 1
    }
    return launch_moves("repeat", moved, source, target)
