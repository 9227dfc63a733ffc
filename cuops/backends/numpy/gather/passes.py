"""Run one tile: convert it, apply every axis's pass, and round it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, round_in_place, widen_into
from cuops.backends.numpy.gather.products import Product, multiply
from cuops.backends.numpy.gather.taps import gather_taps
from cuops.backends.numpy.scratch import temporary
from cuops.plans.bands import Band
from cuops.plans.base import Shape
from cuops.plans.elements import FLOATS


class Pass(NamedTuple):
    axis: int
    band: Band
    products: Sequence[Product]  # none: go tap by tap
    planes: int  # how many channels the products want apart
    shape: Shape  # of the result


class Elements(NamedTuple):
    source: str
    sums: str
    target: str
    stored: bool  # every pass rounds as if into the target
    ties_away: bool


def run_tile(passes: Sequence[Pass], elements: Elements, x: HostArray, out: HostArray) -> None:
    in_place = elements.target == elements.sums and out.flags.c_contiguous
    result = _run_passes(passes, elements, x, out if in_place else None)
    if result is None:
        exact = [one._replace(products=()) for one in passes]
        result = _run_passes(exact, elements, x, out if in_place else None)
        assert result is not None
    if not in_place:
        narrow(result, out, elements.target, ties_away=elements.ties_away)


def _run_passes(
    passes: Sequence[Pass], elements: Elements, x: HostArray, out: HostArray | None
) -> HostArray | None:
    """The sums, or None if a dense block's zeros may have met a NaN or an infinity."""
    element = elements.source
    doubtful = any(one.products for one in passes) and (
        element in FLOATS or any(one.band.biases is not None for one in passes)
    )
    for one in passes:
        is_last = one is passes[-1]
        if is_last and doubtful and element == elements.sums and 2 * x.size < math.prod(one.shape):
            # Looking now reads less than looking at the result.
            if not (math.isfinite(x.min()) and math.isfinite(x.max())):
                return None
            doubtful = False
        x = _apply(one, x, element, elements.sums, out if is_last else None)
        element = elements.sums
        if one.band.biases is not None:
            x += one.band.biases.reshape(-1, *[1] * (x.ndim - 1 - one.axis))
        if elements.stored and not is_last:
            round_in_place(x, elements.target, ties_away=elements.ties_away)
    return None if doubtful and math.isnan(x.max()) else x


def _apply(one: Pass, x: HostArray, element: str, sums: str, out: HostArray | None) -> HostArray:
    dtype = one.band.weights.dtype
    if one.products:
        if one.planes > 1:
            x = x.reshape(-1, one.band.input_size, one.planes).swapaxes(1, 2)
        if element != sums or not (x.flags.c_contiguous and x.flags.aligned and x.dtype.isnative):
            x = widen_into(temporary(x.shape, dtype, x), x, element)
        if one.planes > 1:
            return _by_planes(one, x, out)
    if out is None:
        out = temporary(one.shape, dtype, x)
    if one.products:
        multiply(one.products, x, out)
    else:
        gather_taps(one.band, one.axis, x, element, out)
    return out


def _by_planes(one: Pass, x: HostArray, out: HostArray | None) -> HostArray:
    planes = temporary((len(x), one.planes, one.band.output_size), x.dtype, x)
    multiply(one.products, x, planes)
    if out is None:
        out = temporary(one.shape, x.dtype, planes)
    pixels = out.reshape(len(x), -1, one.planes)
    for plane in range(one.planes):  # one copy would loop over the channels innermost
        pixels[:, :, plane] = planes[:, plane]
    return out
