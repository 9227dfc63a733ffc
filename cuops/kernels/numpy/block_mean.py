"""The means of blocks: exact for integers, and in a fixed order for floats."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, INTEGERS, HostArray, widen
from cuops.core.headroom import HOST_SCALE
from cuops.core.shapes import ceil_div
from cuops.kernels.numpy import tiles
from cuops.kernels.numpy.tiles import Tile, all_of, replaced, tiles_of
from cuops.kernels.numpy.validity import Masked, both_ends
from cuops.resample.reductions import BlockMean

Factors = dict[int, int]  # by ascending axis
Terms = Callable[[Masked], HostArray]

_LONG_LOOP = 1024  # elements, for which a call of NumPy is worth its cost


def block_mean(plan: BlockMean, *layouts: Layout) -> Program:
    source, target = layouts[0], layouts[len(layouts) // 2]
    factors = dict(zip(plan.axes, plan.factors, strict=True))
    is_exact = source.dtype_name not in FLOATS and target.dtype_name in INTEGERS
    output_bytes = 24 * math.prod(plan.factors[1:]) + 40

    def run(*arrays: HostArray) -> None:
        x, out = both_ends(arrays, source.dtype_name, target.dtype_name, plan.validity)

        def fill(tile: Tile) -> None:
            blocks = {a: slice(tile[a].start * f, tile[a].stop * f) for a, f in factors.items()}
            some, own = x.part(replaced(tile, blocks)), out.part(tile)
            counts = _counts(some, factors)
            (_exact if is_exact else _in_floats)(some, factors, np.maximum(counts, 1), own)
            own.keep(counts)

        work = tiles_of(all_of(target.shape), min(output_bytes, tiles.TILE_BYTES))
        tiles.for_each_tile(fill, work, x.values.nbytes)

    return Program(run)


def _counts(x: Masked, factors: Factors) -> HostArray:
    """Those of each block's valid inputs, in an array that broadcasts."""
    if x.validity:
        return _sums(x, factors, Masked.valid, np.int64)
    lengths = []
    for axis, factor in factors.items():
        size, after = x.values.shape[axis], [1] * (x.values.ndim - 1 - axis)
        starts = np.arange(0, size if size % factor else 1, factor)
        lengths.append(np.minimum(size - starts, factor).reshape(-1, *after))
    return np.asarray(functools.reduce(np.multiply, lengths))


def _cleared(x: Masked, values: HostArray) -> HostArray:
    return np.where(x.valid(), values, values.dtype.type(0)) if x.validity else values


def _in_floats(x: Masked, factors: Factors, counts: HostArray, out: Masked) -> None:
    def terms(some: Masked) -> HostArray:
        return _cleared(some, widen(some.values, some.dtype_name, "float64"))

    means = _sums(x, factors, terms, np.float64) / counts
    if x.dtype_name == "float64" and not (finite := np.isfinite(means)).all():
        again = _sums(x, factors, lambda some: terms(some) * HOST_SCALE, np.float64)
        means = np.where(finite, means, again / counts / HOST_SCALE)
    out.store_means(means)


def _exact(x: Masked, factors: Factors, counts: HostArray, out: Masked) -> None:
    def sums(part: Callable[[HostArray], HostArray], dtype: Any = np.int64) -> HostArray:
        return _sums(x, factors, lambda some: _cleared(some, part(some.values)), dtype)

    if x.values.itemsize < 8:
        floors, rests = np.divmod(sums(np.asarray), counts)
    else:  # a long division in two digits of 32 bits
        highs, rests = np.divmod(sums(lambda values: (values >> 32).astype(np.int64)), counts)
        lows = sums(lambda values: (values & 0xFFFFFFFF).astype(np.uint64), np.uint64)
        counts = counts.astype(np.uint64)
        floors, rests = np.divmod((rests.view(np.uint64) << 32) + lows, counts)
        floors = (floors + (highs.view(np.uint64) << 32)).view(x.dtype_name)
    means = floors + (2 * rests + (floors & 1).astype(rests.dtype) > counts)
    own, limits = np.iinfo(means.dtype), np.iinfo(out.values.dtype)
    out.values[...] = means.clip(max(own.min, limits.min), min(own.max, limits.max))
    if out.validity and out.validity.beside:
        out.avoid_blank(floors < int(out.validity.blank[0]))


def _sums(x: Masked, factors: Factors, terms: Terms, dtype: Any) -> HostArray:
    for axis, factor in factors.items():
        x = Masked(_along(x, axis, factor, terms, dtype), None, "", None)
        terms = _values
    return x.values


def _values(x: Masked) -> HostArray:
    return x.values


def _along(x: Masked, axis: int, factor: int, terms: Terms, dtype: Any) -> HostArray:
    def some(start: int, stop: int, step: int = 1) -> HostArray:
        return terms(x.part((*[slice(None)] * axis, slice(start, stop, step)))).swapaxes(0, axis)

    shape = list(x.values.shape)
    size, shape[axis] = shape[axis], ceil_div(shape[axis], factor)
    result = np.zeros(shape, dtype)
    totals = result.swapaxes(0, axis)
    if result.size >= _LONG_LOOP or factor <= 8 * len(totals):
        for tap in range(min(factor, size)):
            addends = some(tap, size, factor)
            totals[: len(addends)] += addends
        return result
    run = tiles.TILE_BYTES // 32 // totals[0].size
    for block in range(len(totals)):
        total, end = totals[block : block + 1], min((block + 1) * factor, size)
        for start in range(block * factor, end, run):
            addends = np.concatenate([total, some(start, min(start + run, end))])
            total[...] = addends.cumsum(axis=0)[-1:]  # `sum` would add in pairs
    return result
