"""Max pooling, unpooling, and their transposes.

Pooling stacks the taps of each window, and finds the first that has the greatest key. Unpooling
decodes each index into an element of its own window.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, REAL_PART, STORAGE, HostArray, narrow, sum_dtype, widen
from cuops.core.shapes import ceil_div, packed_strides
from cuops.core.windows import Window, overlap, reads_padding
from cuops.kernels.numpy.scatter import (
    Naming,
    first_invalid,
    for_each_part,
    hits,
    put,
    read,
    take_for_last,
)
from cuops.kernels.numpy.take import taken
from cuops.kernels.numpy.tiles import (
    INDEX_BYTES,
    Tile,
    all_of,
    for_each_tile,
    shape_of,
    starts_of,
    table_bytes,
    tiles_of,
    touching,
)
from cuops.pooling.plan import (
    INFINITY_BITS,
    NumberedAxis,
    NumberedWindows,
    Picking,
    Pooling,
    Unpooling,
)


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    windows = [axis.window for axis in plan.axes]
    # Taps count from a window's first inside the image, so huge padding costs nothing.
    taps = tuple(min(w.taps, ceil_div(w.size, w.dilation)) for w in windows)
    lengths = [windows[axis].grid * taps[axis] for axis in plan.spatial]
    tap_bytes = 2 * STORAGE[source.dtype_name].itemsize + table_bytes(lengths)

    def fill(tile: Tile, x: HostArray, maxima: HostArray, places: HostArray) -> None:
        firsts, lasts = zip(*map(_ends, windows, tile), strict=True)
        # All the taps are one stack, unless a single window is larger than a tile.
        stacks = tiles_of(all_of(taps), tap_bytes + INDEX_BYTES)
        found = [_pooled(plan, source.dtype_name, x, tile, firsts, lasts, some) for some in stacks]
        best, offsets = found[0]
        if len(found) > 1:
            bests, all_offsets = map(np.stack, zip(*found, strict=True))
            winners = _first_maxima(bests, source.dtype_name)
            best, offsets = _chosen(bests, winners), _chosen(all_offsets, winners)
        bases = [
            (starts_of(w, some) + first * w.dilation) * step + first * tap_step
            for (w, step, tap_step), some, first in zip(plan.axes, tile, firsts, strict=True)
        ]
        maxima[tile] = best.reshape(shape_of(tile))
        np.add(_outer_sum(bases), offsets.reshape(shape_of(tile)), places[tile], casting="unsafe")

    def run(x: HostArray, maxima: HostArray, places: HostArray) -> None:
        work = tiles_of(all_of(maxima.shape), math.prod(taps) * tap_bytes + 8)
        for_each_tile(lambda tile: fill(tile, x, maxima, places), work, x.nbytes)

    return Program(run)


def _ends(window: Window, windows: slice) -> tuple[HostArray, HostArray]:
    """The first and the last tap of each of `windows` that are inside the image."""
    starts = starts_of(window, windows)
    last = np.minimum((window.size - 1 - starts) // window.dilation, window.taps - 1)
    return np.maximum(-(starts // window.dilation), 0), last


def _pooled(
    plan: Pooling,
    dtype_name: str,
    x: HostArray,
    tile: Tile,
    firsts: tuple[HostArray, ...],
    lasts: tuple[HostArray, ...],
    taps: Tile,
) -> tuple[HostArray, HostArray]:
    """Each window's maximum among `taps`, and how far its index is past that of the first tap."""
    inputs, offsets = {}, []
    for axis, (window, step, tap_step) in enumerate(plan.axes):
        counted = np.arange(taps[axis].start, taps[axis].stop)
        offsets.append(counted * (window.dilation * step + tap_step))
        if axis in plan.spatial:
            # Past the end of the image a window repeats its last element, which never wins again.
            own = np.minimum(firsts[axis][:, None] + counted, lasts[axis][:, None])
            inputs[axis] = (starts_of(window, tile[axis])[:, None] + own * window.dilation).ravel()
    pairs = [n for pair in zip(shape_of(tile), shape_of(taps), strict=True) for n in pair]
    taps_first = [*range(1, len(pairs), 2), *range(0, len(pairs), 2)]
    stack = taken(x, tile, inputs).reshape(pairs).transpose(taps_first)
    stack = np.ascontiguousarray(stack, STORAGE[dtype_name]).reshape(math.prod(shape_of(taps)), -1)
    winners = _first_maxima(stack, dtype_name)
    return _chosen(stack, winners), _outer_sum(offsets).take(winners)


def _first_maxima(stack: HostArray, dtype_name: str) -> HostArray:
    """``argmax(axis=0)`` in pooling's order. NumPy's own makes a call for each column."""
    keys = _keys(stack, dtype_name)
    countdown = np.arange(len(keys), 0, -1, dtype=np.min_scalar_type(len(keys)))
    lead: HostArray = ((keys == keys.max(axis=0)) * countdown[:, None]).max(axis=0)
    return len(keys) - lead.astype(np.intp)


def _keys(x: HostArray, dtype_name: str) -> HostArray:
    """Integers that sort as pooling orders the elements: NaN above all, and -0 equal to 0."""
    if dtype_name not in INFINITY_BITS:
        return np.asarray(x.view(np.uint8) != 0) if dtype_name == "bool" else x
    # Comparing floats would be slow for 16 bits, and wrong where a library flushes subnormals.
    bits, infinity = x.view(f"i{x.itemsize}"), INFINITY_BITS[dtype_name]
    keys: HostArray = bits & np.iinfo(bits.dtype).max
    is_nan = keys > infinity
    keys *= np.sign(bits)
    keys[is_nan] = infinity + 1
    return keys


def _chosen(stack: HostArray, rows: HostArray) -> HostArray:
    """``stack[rows[i], i]`` for each column i."""
    return np.asarray(stack.take(rows * len(rows) + np.arange(len(rows))))


def _outer_sum(terms: list[HostArray]) -> HostArray:
    return functools.reduce(np.add.outer, terms)


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    naming, dtype_name = _in_windows(plan, index.dtype_name), source.dtype_name
    sums = _sums(dtype_name)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        def add(part: Tile) -> None:
            total = np.zeros(out[part].shape, sums)
            for tile, inside, places in hits(naming, indices, part, out.shape):
                np.add.at(total.reshape(-1), places, widen(values[tile][inside], dtype_name, sums))
            narrow(total, out[part], dtype_name)

        if plan.check and (bad := first_invalid(naming, indices)) is not None:
            raise plan.bad_index(int(indices.flat[bad]), bad)
        if plan.sums:
            for_each_part(add, out.shape, 2 * STORAGE[sums].itemsize, values.nbytes)
        else:
            put(naming, values, indices, out)

    return Program(run)


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program:
    naming, dtype_name = _in_windows(plan, index.dtype_name), source.dtype_name
    if plan.last_only:
        return Program(functools.partial(take_for_last, naming))
    sums = _sums(dtype_name)

    def run(image: HostArray, indices: HostArray, out: HostArray) -> None:
        def move(tile: Tile) -> None:
            out[tile] = 0
            for places, valid in naming.places(indices, tile):
                out[tile][valid] = read(image, places[valid])

        def add(tile: Tile) -> None:
            total = np.zeros(out[tile].shape, sums)
            for places, valid in naming.places(indices, tile):
                total[valid] += widen(read(image, places[valid]), dtype_name, sums)
            narrow(total, out[tile], dtype_name)

        work = tiles_of(all_of(out.shape), INDEX_BYTES)
        for_each_tile(add if plan.sums else move, work, image.nbytes)

    return Program(run)


def _sums(dtype_name: str) -> str:
    return dtype_name if dtype_name in REAL_PART else sum_dtype(dtype_name)


def _in_windows(plan: NumberedWindows, dtype_name: str) -> Naming:
    """For indices of `dtype_name`."""
    windows = tuple(axis.window for axis in plan.axes)

    def places(indices: HostArray, tile: Tile) -> Iterator[tuple[HostArray, HostArray]]:
        named = indices[tile]
        if dtype_name in FLOATS:
            named = widen(named, dtype_name, "float64")
            named = np.where(np.abs(named) < 2.0**63, named, -1)
        for digits in _digits(plan.axes, named.astype(np.int64, order="C")):
            yield _located(plan.axes, tile, digits)

    def near(part: Tile) -> Tile:
        return tuple(slice(some.start, some.stop) for some in map(touching, windows, part))

    return Naming(places, near, plan.spatial[0] if overlap(windows) else len(windows))


def _digits(axes: tuple[NumberedAxis, ...], indices: HostArray) -> Iterator[dict[int, HostArray]]:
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
    axes: tuple[NumberedAxis, ...], tile: Tile, digits: dict[int, HostArray]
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
