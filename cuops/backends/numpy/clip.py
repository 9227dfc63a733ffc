"""Clamp each image of a result to the range of its input."""

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.tiles import tiles_of, whole
from cuops.backends.protocol import Layout, Program
from cuops.plans.clip import Clip
from cuops.plans.elements import sum_element


def clip_to_range(plan: Clip, source: Layout, target: Layout) -> Program:
    @np.errstate(all="ignore")
    def run(x: HostArray, out: HostArray) -> None:
        bounds = np.maximum(_ranges(x, source.element, plan.batch_axes) * plan.gain, plan.floor)
        if plan.cval is not None:
            cval = np.array(plan.cval, sum_element(target.element))
            least, greatest = _ranges(out, target.element, plan.batch_axes)
            held = np.where((least <= cval) & (cval <= greatest), cval, np.nan)
            bounds = np.stack([np.fmin(bounds[0], held), np.fmax(bounds[1], held)])
        ends = np.empty(bounds.shape, out.dtype)
        narrow(bounds, ends, target.element)
        low, high = _numbers(ends, target.element)
        for tile in tiles_of(whole(out.shape), 8):
            images = tile[: plan.batch_axes]
            clamped = _numbers(out[tile], target.element).clip(low[images], high[images])
            if target.element == "bfloat16":
                narrow(clamped, out[tile], target.element)
            else:
                out[tile] = clamped

    return Program(run)


def _ranges(x: HostArray, element: str, batch_axes: int) -> HostArray:
    """The least value of each image and the greatest, in float64. Each broadcasts to `x`."""
    axes = tuple(range(batch_axes, x.ndim))
    ranges = np.full((2, *x.shape[:batch_axes], *[1] * len(axes)), np.nan)
    for tile in tiles_of(whole(x.shape), 8):
        values = _numbers(x[tile], element)
        for ends, extreme in zip(ranges, (np.fmin, np.fmax), strict=True):
            own = ends[tile[:batch_axes]]
            extreme(own, extreme.reduce(values, axes, keepdims=True), out=own)
    return ranges


def _numbers(x: HostArray, element: str) -> HostArray:
    """`x` in a dtype that NumPy can compare."""
    return widen(x, element, "float32") if element == "bfloat16" else x
