"""The four-corner blend of integers. simd_src/corners.cpp runs it."""

import math
import typing

from cuops.core.backends import Layout, Program
from cuops.kernels.simd import launch
from cuops.resample.primitives import Corners, Formula

_FORMULAS = typing.get_args(Formula)
_WORK_PER_OUTPUT = 6  # in bytes of a copy that takes as long


def blend_corners(plan: Corners, source: Layout, target: Layout) -> Program:
    job = launch.job(*plan.axes, *fields(plan, source.dtype_name))
    return launch.program("blend_corners", job, _WORK_PER_OUTPUT * math.prod(target.shape))


def fields(plan: Corners, dtype_name: str) -> tuple[launch.Field, ...]:
    """What `read_corners` in simd_src/corners.h reads."""
    formula = _FORMULAS.index(plan.formula)
    return launch.DTYPES[dtype_name], formula, plan.weight_bits, *plan.rows, *plan.columns
