"""R(x v) / R(v), for no-data, masks and alpha, a tile at a time."""

import functools

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray, mend_overflows, widen
from cuops.core.headroom import largest_sum
from cuops.kernels.numpy.separable import (
    Bands,
    adding,
    by_tiles,
    in_cheap_order,
    passed,
    valid_weight,
)
from cuops.kernels.numpy.validity import Masked
from cuops.resample.primitives import Arithmetic
from cuops.resample.reductions import Alpha, WeightedMean


def weighted_mean(plan: WeightedMean, *layouts: Layout) -> Program:
    source, target = layouts[0], layouts[len(layouts) // 2]
    gather, alpha, names = plan.gather, plan.alpha, (source.dtype_name, target.dtype_name)
    sums = gather.sums(*names)
    bands = gather.bands(sums)
    if alpha is None:
        slack = gather.slack(sums) if gather.needs_headroom(source.dtype_name) else None
        fill = functools.partial(_of_valid, sums, slack)
    elif alpha.in_bytes:
        fill = functools.partial(_in_bytes, alpha, gather.arithmetic)
    else:
        fill = functools.partial(_by_alpha, sums, alpha.limit)
    if not gather.arithmetic.stored_passes:
        bands = in_cheap_order(bands)
    return by_tiles(fill, bands, target.shape, names, plan.validity, whole_pixels=alpha is not None)


def _of_valid(sums: str, slack: float | None, bands: Bands, x: Masked, out: Masked) -> None:
    def add(scale: float) -> HostArray:
        def terms(some: Masked) -> HostArray:
            values = np.where(some.valid(), widen(some.values, some.dtype_name, sums), 0)
            return values if scale == 1 else values * scale

        return passed(bands, x, terms, adding(sums), sums)

    total, weights = add(1), valid_weight(bands, x)
    if slack is None:
        total /= weights
    else:
        mend_overflows(total, sums, slack, add)
        finite, largest = np.isfinite(total), largest_sum(sums)
        total /= weights
        np.clip(total, -largest, largest, out=total, where=finite)
    out.store_means(total)
    out.keep(weights)


def _by_alpha(sums: str, limit: float, bands: Bands, x: Masked, out: Masked) -> None:
    def terms(some: Masked) -> HostArray:
        pixels = widen(some.values, some.dtype_name, sums).copy()
        *colours, alpha = np.moveaxis(pixels, -1, 0)  # NumPy is slow along a short last axis
        clear = alpha == 0
        for colour in colours:
            colour *= alpha
            colour[clear] = 0
        return pixels

    pixels = passed(bands, x, terms, adding(sums), sums, whole_pixels=True)
    *colours, alpha = np.moveaxis(pixels, -1, 0)
    for colour in colours:
        colour[...] = np.where(alpha > 0, colour / alpha, 0).clip(-limit, limit)
    out.store_means(pixels)


def _in_bytes(steps: Alpha, arithmetic: Arithmetic, bands: Bands, x: Masked, out: Masked) -> None:
    def terms(some: Masked) -> HostArray:
        pixels = some.values.copy()
        *colours, alpha = np.moveaxis(pixels, -1, 0)
        for colour in colours if steps.multiplies else ():
            colour[...] = (np.multiply(colour, alpha, dtype=np.uint16) + 127) // 255
        return pixels

    out.values[...] = passed(bands, x, terms, adding("uint8", arithmetic), "u1", whole_pixels=True)
    *colours, alpha = np.moveaxis(out.values, -1, 0)
    divisor = np.where(alpha > 0, alpha, np.uint8(255))
    for colour in colours if steps.divides else ():
        colour[...] = np.minimum(np.multiply(colour, 255, dtype=np.uint16) // divisor, 255)
