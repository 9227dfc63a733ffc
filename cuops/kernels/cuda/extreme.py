"""The greatest or least valid tap."""

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, STORAGE
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.launch import C_TYPES, kernel
from cuops.kernels.cuda.validity import dtype_fields, validity_record
from cuops.kernels.cuda.windows import in_cheap_order, separable
from cuops.resample.primitives import Gather
from cuops.resample.reductions import Extreme

_FILE = "extreme.cu"


def extreme(plan: Extreme, *layouts: Layout) -> Program:
    dtype_name, gather = layouts[0].dtype_name, Gather(plan.axes, plan.spans)
    dtype = dtype_fields(dtype_name)
    sums = "float64" if dtype["bytes"] == 8 else gather.sums("float32", "float32")
    bands = gather.bands(sums)
    if not (plan.validity and plan.validity.threshold):  # a count of taps cannot underflow
        bands = {a: b._replace(weights=(b.weights != 0).astype(sums)) for a, b in bands.items()}
    lowest = dtype["sign"] - 1 - dtype["infinity"] if dtype_name in FLOATS else 0
    flip = 0 if plan.greatest else dtype["ones"]
    order = sources.record(_FILE, "KeyOrder", flip=flip, turn=lowest)
    constants = validity_record(plan.validity, dtype_name, dtype_name), order
    function = kernel(_FILE, "window_extreme", C_TYPES[sums])
    total_bytes = 2 * STORAGE[sums].itemsize
    return separable(function, in_cheap_order(bands), layouts, constants, total_bytes)
