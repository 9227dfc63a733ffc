"""Max unpooling and its transpose. An index is decoded into an element of its own window."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.scatter import (
    Naming,
    first_invalid,
    for_each_part,
    hits,
    put,
    read,
    take_for_last,
)
from cuops.backends.numpy.tiles import INDEX_BYTES, Tile, for_each_tile, tiles_of, whole
from cuops.backends.numpy.windows import starts_of, touching
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div, packed_strides
from cuops.plans.elements import FLOATS, REAL_PART, STORAGE, sum_element
from cuops.plans.padding import reads_padding
from cuops.plans.pooling import Axis, NumberedWindows, Picking, Unpooling
from cuops.plans.windows import overlap


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    naming, element = _in_windows(plan, index.element), source.element
    sums = _sums(element)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        def add(part: Tile) -> None:
            total = np.zeros(out[part].shape, sums)
            for tile, inside, places in hits(naming, indices, part, out.shape):
                np.add.at(total.reshape(-1), places, widen(values[tile][inside], element, sums))
            narrow(total, out[part], element)

        if plan.check and (bad := first_invalid(naming, indices)) is not None:
            raise plan.bad_index(int(indices.flat[bad]), bad)
        if plan.sums:
            for_each_part(add, out.shape, 2 * STORAGE[sums].itemsize, values.nbytes)
        else:
            put(naming, values, indices, out)

    return Program(run)


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program:
    naming, element = _in_windows(plan, index.element), source.element
    if plan.last_only:
        return Program(functools.partial(take_for_last, naming))
    sums = _sums(element)

    def run(image: HostArray, indices: HostArray, out: HostArray) -> None:
        def move(tile: Tile) -> None:
            out[tile] = 0
            for places, valid in naming.places(indices, tile):
                out[tile][valid] = read(image, places[valid])

        def add(tile: Tile) -> None:
            total = np.zeros(out[tile].shape, sums)
            for places, valid in naming.places(indices, tile):
                total[valid] += widen(read(image, places[valid]), element, sums)
            narrow(total, out[tile], element)

        work = tiles_of(whole(out.shape), INDEX_BYTES)
        for_each_tile(add if plan.sums else move, work, image.nbytes)

    return Program(run)


def _sums(element: str) -> str:
    return element if element in REAL_PART else sum_element(element)


def _in_windows(plan: NumberedWindows, element: str) -> Naming:
    """For indices of `element`."""
    windows = tuple(axis.window for axis in plan.axes)

    def places(indices: HostArray, tile: Tile) -> Iterator[tuple[HostArray, HostArray]]:
        named = indices[tile]
        if element in FLOATS:
            named = widen(named, element, "float64")
            named = np.where(np.abs(named) < 2.0**63, named, -1)
        for digits in _digits(plan.axes, named.astype(np.int64, order="C")):
            yield _located(plan.axes, tile, digits)

    def near(part: Tile) -> Tile:
        return tuple(slice(some.start, some.stop) for some in map(touching, windows, part))

    return Naming(places, near, plan.spatial[0] if overlap(windows) else len(windows))


def _digits(axes: tuple[Axis, ...], indices: HostArray) -> Iterator[dict[int, HostArray]]:
    """Each way to write the indices as the sum of a position or a tap times each axis's step.

    There is only one, unless a window has more taps along an axis than its indices count.
    """
    counted = sorted(
        (step + tap_step, window.size if step else window.taps, axis)
        for axis, (window, step, tap_step) in enumerate(axes)
        if step + tap_step
    )
    lower = [(a, count, up[0] // step) for (step, count, a), up in itertools.pairwise(counted)]
    for borrows in itertools.product(*[range(max(ceil_div(n, radix), 1)) for _, n, radix in lower]):
        digits, rest = {}, indices
        for (axis, _, radix), borrow in zip(lower, borrows, strict=True):
            higher = rest // radix - borrow if borrow else rest // radix
            digits[axis], rest = rest - higher * radix, higher
        yield digits | {axis: rest for _, _, axis in counted[-1:]}


def _located(
    axes: tuple[Axis, ...], tile: Tile, digits: dict[int, HostArray]
) -> tuple[HostArray, HostArray]:
    """The place in the image that each window's digits name, and whether it is one of its taps."""
    steps = packed_strides(tuple(axis.window.size for axis in axes))
    starts = np.ix_(*[starts_of(a.window, some) for a, some in zip(axes, tile, strict=True)])
    places = sum(map(np.multiply, starts, steps), np.zeros((), np.int64))
    valid = np.ones(places.shape, bool)
    for axis, (window, step, _) in enumerate(axes):
        taps = digits.get(axis, np.zeros((), np.int64))
        if step:  # the digit is a position
            offsets = taps - starts[axis]
            taps = offsets // window.dilation
            valid &= taps * window.dilation == offsets
        if axis in digits:
            valid &= _is_under(taps, window.taps)
            places += taps * (window.dilation * steps[axis])
        if reads_padding(window):
            valid &= _is_under(starts[axis] + taps * window.dilation, window.size)
    return places, valid


def _is_under(x: HostArray, limit: int) -> HostArray:
    """``0 <= x < limit``"""
    return x.view(np.uint64) < limit
