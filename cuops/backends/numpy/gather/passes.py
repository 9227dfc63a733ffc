"""Run one tile: convert it, apply every axis's pass, and round it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray, is_row_major
from cuops.backends.numpy.convert import narrow, round_in_place, widen_into
from cuops.backends.numpy.gather.ordered import Order, round_in_order, sum_in_order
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
    gain: float  # no sum exceeds the largest input by this factor
    order: Order | None  # if the order of the taps is prescribed


class Elements(NamedTuple):
    source: str
    sums: str
    target: str
    stored: bool  # every pass rounds as if into the target
    ties_away: bool
    ordered: bool


def run_tile(passes: Sequence[Pass], elements: Elements, x: HostArray, out: HostArray) -> None:
    in_place = elements.target == elements.sums and out.flags.c_contiguous
    may_spread = _may_spread_nan(passes, elements, x, out)
    result = _run_passes(passes, elements, x, out if in_place else None)
    if may_spread and math.isnan(result.max()):
        by_taps = [one._replace(products=()) for one in passes]
        result = _run_passes(by_taps, elements, x, out if in_place else None)
    if elements.ordered:  # such passes round for themselves
        np.copyto(out, result, casting="unsafe")
    elif not in_place:
        narrow(result, out, elements.target, ties_away=elements.ties_away)


def _may_spread_nan(
    passes: Sequence[Pass], elements: Elements, x: HostArray, out: HostArray
) -> bool:
    """Whether a dense block's zeros may meet a NaN or an infinity, and give NaN."""
    if not any(one.products for one in passes):
        return False
    if any(one.band.biases is not None for one in passes):
        return True
    if elements.source == elements.sums and 2 * x.size < out.size:
        # Looking at the input reads less than looking at the result.
        limit = float(np.finfo(elements.sums).max) / math.prod(one.gain for one in passes)
        return not -limit < float(x.min()) <= float(x.max()) < limit
    return elements.source in FLOATS


def _run_passes(
    passes: Sequence[Pass], elements: Elements, x: HostArray, out: HostArray | None
) -> HostArray:
    element = elements.source
    for one in passes:
        is_last = one is passes[-1]
        x = _apply(one, x, element, elements.sums, out if is_last else None)
        element = elements.sums
        if one.band.biases is not None:
            x += one.band.biases.reshape(-1, *[1] * (x.ndim - 1 - one.axis))
        if elements.stored and not (is_last or elements.ordered):
            round_in_place(x, elements.target, ties_away=elements.ties_away)
    return x


def _apply(one: Pass, x: HostArray, element: str, sums: str, out: HostArray | None) -> HostArray:
    dtype = one.band.weights.dtype
    if one.products or one.order:
        if one.planes > 1:
            x = x.reshape(-1, one.band.input_size, one.planes).swapaxes(1, 2)
        if element != sums or not is_row_major(x):
            x = widen_into(temporary(x.shape, dtype, x), x, element)
        if one.planes > 1:
            return _by_planes(one, x, out)
    if out is None:
        out = temporary(one.shape, dtype, x)
    if one.products or one.order:
        _multiply(one, x, out)
    else:
        gather_taps(one.band, one.axis, x, element, out)
    return out


def _multiply(one: Pass, x: HostArray, out: HostArray) -> None:
    multiply(one.products, x, out)
    if one.order is None:
        return
    inner = math.prod(one.shape[one.axis + 1 :]) // one.planes
    x, out = x.reshape(-1, one.band.input_size, inner), out.reshape(-1, one.band.output_size, inner)
    (round_in_order if one.products else sum_in_order)(one.order, x, out)


def _by_planes(one: Pass, x: HostArray, out: HostArray | None) -> HostArray:
    planes = temporary((len(x), one.planes, one.band.output_size), x.dtype, x)
    _multiply(one, x, planes)
    if out is None:
        out = temporary(one.shape, x.dtype, planes)
    pixels = out.reshape(len(x), -1, one.planes)
    for plane in range(one.planes):  # one copy would loop over the channels innermost
        pixels[:, :, plane] = planes[:, plane]
    return out
