"""Take by index tables."""

import numpy as np

from cuops.backends.cuda import driver
from cuops.backends.cuda.nearest.moves import Axis, in_two_steps, launch_moves, most_axes
from cuops.backends.cuda.nearest.repeat import repeat
from cuops.backends.protocol import Layout, Program
from cuops.plans.primitives import Take


def take(plan: Take, source: Layout, target: Layout) -> Program:
    if repeated := plan.as_repeat(source.shape):
        return repeat(repeated, source, target)
    if len(plan.axes) > most_axes():
        return in_two_steps(take, Take, plan.axes, plan.tables, source, target)
    moved, start = {}, 0
    for axis, table in zip(plan.axes, plan.tables, strict=True):
        moved[axis] = Axis(source.shape[axis], len(table), table=start)
        start += len(table)
    tables = driver.upload(np.concatenate(plan.tables, dtype=np.int32))
    return launch_moves("take", moved, source, target, tables)
