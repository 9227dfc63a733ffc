"""R(x v) / R(v), for no-data, masks and alpha."""

import math

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import gains
from cuops.kernels.cuda.launch import C_TYPES, Headroom, kernel, scale_for
from cuops.kernels.cuda.validity import validity_record
from cuops.kernels.cuda.windows import in_cheap_order, separable
from cuops.resample.reductions import Alpha, WeightedMean

_FILE = "weighted_mean.cu"


def weighted_mean(plan: WeightedMean, *layouts: Layout) -> Program:
    names = layouts[0].dtype_name, layouts[len(layouts) // 2].dtype_name
    gather, alpha, room = plan.gather, plan.alpha or Alpha(), Headroom()
    sums = gather.sums(*names)
    bands = gather.bands(sums)
    if plan.validity and gather.needs_headroom(names[0]):
        gain = math.prod(max(float(gains(band).max()), 1) for band in bands.values())
        slack = gather.slack(sums)
        room = Headroom.of(scale_for(gain, slack), slack, sums)
    weighting = sources.record(
        _FILE,
        "Weighting",
        headroom=room._asdict(),
        by_alpha=plan.alpha is not None,
        **alpha._asdict(),
    )
    return separable(
        kernel(_FILE, "weighted_mean", C_TYPES[sums]),
        dict(bands) if alpha.in_bytes else in_cheap_order(bands),
        layouts,
        (validity_record(plan.validity, *names), weighting),
        total_bytes=2 * STORAGE[sums].itemsize,
        has_alpha=plan.alpha is not None,
    )
