"""Nearest neighbours, by tables or by integer factors. simd_src/take.cpp runs both."""

import math

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import REAL_PART, STORAGE
from cuops.core.plans import Repeat, Take
from cuops.kernels.simd import launch


def take(plan: Take, source: Layout, target: Layout) -> Program:
    fields: list[launch.Field] = []
    for axis, table in zip(plan.axes, plan.tables, strict=True):
        fields += (axis, 0, np.asarray(table, np.int32))
    return _program(len(plan.axes), fields, target)


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    changing = [pair for pair in zip(plan.axes, plan.factors, strict=True) if pair[1] > 1]
    return _program(len(changing), [field for pair in changing for field in pair], target)


def _program(axis_count: int, fields: list[launch.Field], target: Layout) -> Program:
    """`fields` has each axis and its factor, or else the axis, 0 and its table."""
    item_bytes = STORAGE[target.dtype_name].itemsize
    number_bytes = item_bytes // 2 if target.dtype_name in REAL_PART else item_bytes
    job = launch.job(item_bytes, number_bytes, axis_count, *fields)
    return launch.program("take", job, 2 * item_bytes * math.prod(target.shape))
