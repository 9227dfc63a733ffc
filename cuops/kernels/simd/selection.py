"""Votes and extremes, by simd_src/vote.cpp and extreme.cpp. selection.h reads their jobs."""

import math
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, STORAGE, HostArray, held_as
from cuops.kernels.simd import launch
from cuops.kernels.simd.tiles import total_bytes
from cuops.resample.reductions import Extreme, Validity, Vote
from cuops.resample.spans import Spans, tables_of

_MOST_COLUMNS = _MOST_ROWS = 4096
_MOST_LABELS = 1 << 15
_LEAST_WEIGHT = 1e-100  # the product of three is not 0


class _Runs(NamedTuple):
    """Spans without the zero weights at their ends."""

    starts: HostArray
    stops: HostArray
    weights: HostArray


def extreme(plan: Extreme, *layouts: Layout) -> Program | None:
    runs = _all_runs(plan, layouts[0])
    if runs is None:
        return None
    keys = _Order(layouts[0].dtype_name, plan.greatest).fields(plan.validity)
    fields = launch.job(*keys, *_axes(plan.axes, runs, [np.empty(0)] * len(runs)))
    return launch.program("extreme", fields, total_bytes(*layouts))


def vote(plan: Vote, *layouts: Layout) -> Program | None:
    runs, order = _all_runs(plan, layouts[0]), _Order(layouts[0].dtype_name, True)
    if runs is None:
        return None
    if order.bytes > 1 and math.prod(run.weights.shape[1] for run in runs) > _MOST_LABELS:
        return None
    favourites = plan.nearest or [run.starts + run.weights.argmax(axis=1) for run in runs]
    aliases = (*order.zeros, order.infinity + 1) if order.is_float else (0, 0, order.ones)
    fields = launch.job(
        *map(_signed, aliases),
        plan.nearest is not None,
        math.prod(float(run.weights.sum(axis=1).max()) for run in runs),
        *order.fields(plan.validity),
        *_axes(plan.axes, runs, list(favourites)),
    )
    return launch.program("vote", fields, 4 * total_bytes(*layouts))


def _all_runs(plan: Vote | Extreme, source: Layout) -> list[_Runs] | None:
    """None unless the plan keeps the guarantees of selection.h."""
    if 0 in source.shape or not all(spans.output_size for spans in plan.spans):
        return None
    runs = [run for run in map(_runs_of, plan.spans) if run]
    sizes = [run.weights.shape[1] for run in runs]
    if len(runs) != len(plan.axes) or not 1 <= len(runs) <= 3:
        return None
    if max(sizes) > _MOST_COLUMNS or math.prod(sizes) > _MOST_ROWS * min(sizes):
        return None
    lightest = math.prod(run.weights.sum(axis=1).min() for run in runs)
    return None if plan.validity and lightest <= plan.validity.threshold else runs


def _runs_of(spans: Spans) -> _Runs | None:
    starts, weights = tables_of(spans)
    live = weights > 0
    skipped, counts = live.argmax(axis=1), live.sum(axis=1)
    taps = np.arange(counts.max())
    inside = taps < counts[:, None]
    if skipped.any():
        weights = np.take_along_axis(weights, (skipped[:, None] + taps) * inside, axis=1)
    weights, starts = weights[:, : len(taps)] * inside, starts + skipped
    stops = starts + counts
    ascends = (starts[1:] >= starts[:-1]).all() and (stops[1:] >= stops[:-1]).all()
    if not ascends or np.count_nonzero(weights > _LEAST_WEIGHT) != counts.sum():
        return None
    return _Runs(starts, stops, weights)


def _axes(
    axes: tuple[int, ...], runs: list[_Runs], favourites: list[HostArray]
) -> list[launch.Field]:
    """From the last axis to the first, and then -1."""
    fields: list[launch.Field] = [-1]
    for axis, run, liked in zip(axes, runs, favourites, strict=True):
        tables = [table.astype(np.int32) for table in (run.starts, run.stops, liked)]
        fields[:0] = (axis, run.weights.shape[1], *tables, run.weights)
    return fields


class _Order:
    """The keys of a dtype, as `Keys` in selection.h makes them."""

    def __init__(self, dtype_name: str, ascending: bool) -> None:
        self.dtype_name, self.bytes = dtype_name, STORAGE[dtype_name].itemsize
        self.is_float, self.ones = dtype_name in FLOATS, (1 << 8 * self.bytes) - 1
        self.sign = 1 << 8 * self.bytes - 1
        has_sign = self.is_float or STORAGE[dtype_name].kind == "i"
        self.negative = (self.sign - 1) * self.is_float
        self.flip = (self.sign if has_sign else 0) ^ (0 if ascending else self.ones)
        self.turn = 0
        if self.is_float:
            top = _bits(held_as(math.inf, dtype_name)) | self.sign
            self.turn = self.ones - top
            self.infinity = top - self.turn
            self.zeros = (self.sign - 1 - self.turn, self.sign - self.turn)

    def fields(self, validity: Validity | None) -> list[launch.Field]:
        numbers = (
            self.bytes,
            1 if self.dtype_name == "bool" else self.ones,
            self.negative,
            self.flip,
            self.turn,
            *self._invalid(validity.nodata if validity else None),
            _bits(validity.blank) if validity else 0,
        )
        threshold, masked = (validity.threshold, validity.masked) if validity else (0, False)
        return [*map(_signed, numbers), float(threshold), masked]

    def _invalid(self, nodata: HostArray | None) -> tuple[int, int]:
        """The first key that equals `nodata`, and how many do."""
        if nodata is None:
            return 0, 0
        bits = _bits(nodata)
        key = (
            (bits ^ (self.negative if bits & self.sign else 0) ^ self.flip) - self.turn
        ) & self.ones
        if self.is_float and key > self.infinity:
            return self.infinity + 1, self.ones - self.infinity
        return (self.zeros[0], 2) if self.is_float and key in self.zeros else (key, 1)


def _bits(value: HostArray | None) -> int:
    assert value is not None
    return int(value.view(f"u{value.itemsize}").item())


def _signed(bits: int) -> int:
    return bits - (bits >> 63 << 64)
