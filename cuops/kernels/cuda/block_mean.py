"""The means of blocks: exact for integers, and in a fixed order for floats."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, INTEGERS
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.launch import kernel
from cuops.kernels.cuda.validity import dtype_fields, validity_record
from cuops.kernels.cuda.windows import Blocks, Reduced, separable
from cuops.resample.reductions import BlockMean

_FILE = "block_mean.cu"
_TOTAL_BYTES = 24  # two sums and a count


def block_mean(plan: BlockMean, *layouts: Layout) -> Program:
    source, target = layouts[0], layouts[len(layouts) // 2]
    is_exact = source.dtype_name not in FLOATS and target.dtype_name in INTEGERS
    keys = {"least": 0, "most": 0, "blank": 0}
    if is_exact:
        dtype, limits = dtype_fields(source.dtype_name), np.iinfo(target.dtype_name)
        blank = int(plan.validity.blank[0]) if plan.validity else 0
        for name, number in zip(keys, (limits.min, limits.max, blank), strict=True):
            keys[name] = min(max(number + dtype["sign"], 0), dtype["ones"])
    reduced: Reduced = {
        axis: Blocks(factor, source.shape[axis], target.shape[axis])
        for axis, factor in zip(plan.axes, plan.factors, strict=True)
    }
    validity = validity_record(plan.validity, source.dtype_name, target.dtype_name)
    constants = validity, sources.record(_FILE, "MeanKeys", **keys)
    function = kernel(_FILE, "block_mean", int(is_exact))
    return separable(function, reduced, layouts, constants, _TOTAL_BYTES, ordered=not is_exact)
