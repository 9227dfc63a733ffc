"""Clamp each image of a result to the range of its input."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray, narrow, sum_dtype, widen
from cuops.kernels.numpy.tiles import all_of, tiles_of
from cuops.resample.primitives import Clip


def clip_to_range(plan: Clip, source: Layout, target: Layout) -> Program:
    @np.errstate(all="ignore")
    def run(x: HostArray, out: HostArray) -> None:
        bounds = np.maximum(_ranges(x, source.dtype_name, plan.batch_axes) * plan.gain, plan.floor)
        if plan.cval is not None:
            cval = np.array(plan.cval, sum_dtype(target.dtype_name))
            least, greatest = _ranges(out, target.dtype_name, plan.batch_axes)
            held = np.where((least <= cval) & (cval <= greatest), cval, np.nan)
            bounds = np.stack([np.fmin(bounds[0], held), np.fmax(bounds[1], held)])
        ends = np.empty(bounds.shape, out.dtype)
        narrow(bounds, ends, target.dtype_name)
        low, high = _numbers(ends, target.dtype_name)
        for tile in tiles_of(all_of(out.shape), 8):
            images = tile[: plan.batch_axes]
            clamped = _numbers(out[tile], target.dtype_name).clip(low[images], high[images])
            if target.dtype_name == "bfloat16":
                narrow(clamped, out[tile], target.dtype_name)
            else:
                out[tile] = clamped

    return Program(run)


def _ranges(x: HostArray, dtype_name: str, batch_axes: int) -> HostArray:
    """The least value of each image and the greatest, in float64. Each broadcasts to `x`."""
    axes = tuple(range(batch_axes, x.ndim))
    ranges = np.full((2, *x.shape[:batch_axes], *[1] * len(axes)), np.nan)
    for tile in tiles_of(all_of(x.shape), 8):
        values = _numbers(x[tile], dtype_name)
        for ends, extreme in zip(ranges, (np.fmin, np.fmax), strict=True):
            own = ends[tile[:batch_axes]]
            extreme(own, extreme.reduce(values, axes, keepdims=True), out=own)
    return ranges


def _numbers(x: HostArray, dtype_name: str) -> HostArray:
    """`x` in a dtype that NumPy can compare."""
    return widen(x, dtype_name, "float32") if dtype_name == "bfloat16" else x
