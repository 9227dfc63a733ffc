"""Max pooling: stack the taps of each window, and find the first that has the greatest key."""

import functools
import math

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.take import taken
from cuops.backends.numpy.tiles import (
    INDEX_BYTES,
    Tile,
    for_each_tile,
    shape_of,
    table_bytes,
    tiles_of,
    whole,
)
from cuops.backends.numpy.windows import starts_of
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.pooling import INFINITY_BITS, Pooling
from cuops.plans.windows import Window


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    windows = [axis.window for axis in plan.axes]
    # Taps count from a window's first inside the image, so huge padding costs nothing.
    taps = tuple(min(w.taps, ceil_div(w.size, w.dilation)) for w in windows)
    lengths = [windows[axis].grid * taps[axis] for axis in plan.spatial]
    tap_bytes = 2 * STORAGE[source.element].itemsize + table_bytes(lengths)

    def fill(tile: Tile, x: HostArray, maxima: HostArray, places: HostArray) -> None:
        firsts, lasts = zip(*map(_ends, windows, tile), strict=True)
        # All the taps are one stack, unless a single window is larger than a tile.
        stacks = tiles_of(whole(taps), tap_bytes + INDEX_BYTES)
        found = [_pooled(plan, source.element, x, tile, firsts, lasts, some) for some in stacks]
        best, offsets = found[0]
        if len(found) > 1:
            bests, all_offsets = map(np.stack, zip(*found, strict=True))
            winners = _first_maxima(bests, source.element)
            best, offsets = _chosen(bests, winners), _chosen(all_offsets, winners)
        bases = [
            (starts_of(w, some) + first * w.dilation) * step + first * tap_step
            for (w, step, tap_step), some, first in zip(plan.axes, tile, firsts, strict=True)
        ]
        maxima[tile] = best.reshape(shape_of(tile))
        np.add(_outer_sum(bases), offsets.reshape(shape_of(tile)), places[tile], casting="unsafe")

    def run(x: HostArray, maxima: HostArray, places: HostArray) -> None:
        work = tiles_of(whole(maxima.shape), math.prod(taps) * tap_bytes + 8)
        for_each_tile(lambda tile: fill(tile, x, maxima, places), work, x.nbytes)

    return Program(run)


def _ends(window: Window, windows: slice) -> tuple[HostArray, HostArray]:
    """The first and the last tap of each of `windows` that are inside the image."""
    starts = starts_of(window, windows)
    last = np.minimum((window.size - 1 - starts) // window.dilation, window.taps - 1)
    return np.maximum(-(starts // window.dilation), 0), last


def _pooled(
    plan: Pooling,
    element: str,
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
    stack = np.ascontiguousarray(stack, STORAGE[element]).reshape(math.prod(shape_of(taps)), -1)
    winners = _first_maxima(stack, element)
    return _chosen(stack, winners), _outer_sum(offsets).take(winners)


def _first_maxima(stack: HostArray, element: str) -> HostArray:
    """``argmax(axis=0)`` in pooling's order. NumPy's own makes a call for each column."""
    keys = _keys(stack, element)
    countdown = np.arange(len(keys), 0, -1, dtype=np.min_scalar_type(len(keys)))
    lead: HostArray = ((keys == keys.max(axis=0)) * countdown[:, None]).max(axis=0)
    return len(keys) - lead.astype(np.intp)


def _keys(x: HostArray, element: str) -> HostArray:
    """Integers that sort as pooling orders the elements: NaN above all, and -0 equal to 0."""
    if element not in INFINITY_BITS:
        return np.asarray(x.view(np.uint8) != 0) if element == "bool" else x
    # Comparing floats would be slow for 16 bits, and wrong where a library flushes subnormals.
    bits, infinity = x.view(f"i{x.itemsize}"), INFINITY_BITS[element]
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
