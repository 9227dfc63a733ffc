"""Unpooling by free indices, by simd_src/scatter.cpp."""

import math

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import INTEGERS, STORAGE, HostArray
from cuops.kernels.simd import launch
from cuops.kernels.simd.tiles import item_fields, total_bytes
from cuops.pooling.plan import Scatter

_LEAST_TASKS = 16
_TASK_BYTES = 2 << 20  # at most, unless one plane has more


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program | None:
    if index.dtype_name not in INTEGERS or 0 in index.shape:
        return None
    planes, length = math.prod(index.shape[: plan.kept]), math.prod(index.shape[plan.kept :])
    work, dtype = total_bytes(source, index, target), STORAGE[index.dtype_name]
    together = max(min(planes // _LEAST_TASKS, _TASK_BYTES * planes // work), 1)
    reading = (dtype.itemsize, dtype.kind == "i", math.prod(plan.plane))
    check = launch.job(planes * length, *reading)
    fields = launch.job(
        plan.kept, planes, together, length, *item_fields(source.dtype_name), *reading
    )

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        if plan.check and (
            rest := launch.launch("check_scatter", check, [indices], indices.nbytes)
        ):
            position = indices.size - rest
            raise plan.bad_index(int(indices.flat[position]), position, indices.shape)
        launch.launch("scatter", fields, [values, indices, out], work)

    return Program(run)
