"""Unpooling by free indices: check them all, then zero and fill a few planes at a time."""

import math
from collections.abc import Iterator

import numpy as np

from cuops.backends.numpy.arrays import HostArray, packed
from cuops.backends.numpy.threads import for_each
from cuops.backends.protocol import Layout, Program
from cuops.plans.scatter import Scatter

BAND_ELEMENTS = 1 << 17


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    planes = math.prod(source.shape[: plan.kept])
    source_plane, target_plane = math.prod(source.shape[plan.kept :]), math.prod(plan.plane)
    together = max(BAND_ELEMENTS // max(source_plane, target_plane), 1)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        _check(plan, indices, target_plane)

        def fill(first: int) -> None:
            last = min(first + together, planes)
            band = out.reshape(-1)[first * target_plane : last * target_plane]
            band[...] = 0
            corners = np.arange(0, band.size, target_plane)[:, None]
            # Several planes are one run. One long plane is several runs, which go in order.
            bounds = first * source_plane, last * source_plane
            for named, moved in zip(_runs(indices, *bounds), _runs(values, *bounds), strict=True):
                band[(named.reshape(len(corners), -1) + corners).reshape(-1)] = moved

        firsts = range(0, planes, together)
        for_each(fill, firsts, input_bytes=values.nbytes, thread_bytes=32 * BAND_ELEMENTS)

    return Program(run)


def _runs(x: HostArray, start: int, stop: int) -> Iterator[HostArray]:
    """The elements from `start` to `stop` in row-major order, with no copy of the whole."""
    flat = x.reshape(-1) if x.flags.c_contiguous else x.flat
    for first in range(start, stop, BAND_ELEMENTS):
        yield packed(flat[first : min(first + BAND_ELEMENTS, stop)])


def _check(plan: Scatter, indices: HostArray, limit: int) -> None:
    for number, named in enumerate(_runs(indices, 0, indices.size)):
        bits = named.view(np.uint64)  # so that a negative index is too large
        if bits.max() >= limit:
            first = int((bits >= limit).argmax())
            raise plan.bad_index(int(named[first]), number * BAND_ELEMENTS + first, indices.shape)
