"""The steps from which transposes are built, made of takes and gathers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.plans import Chain, Flattened, Piece, Piecewise, Plan, Take
from cuops.resample.primitives import Gather
from cuops.resample.spans import Spans, check_table, from_entries, unchecked_spans

_SHORT_SPAN = 8  # up to this many taps cost less than another pass over the array


def diagonal(factors: NDArray[Any]) -> Spans:
    """Each input times its own factor."""
    check_table(factors.size, 1)
    return unchecked_spans(np.arange(factors.size), factors.reshape(-1, 1), factors.size)


def times(first_axis: int, factors: NDArray[Any]) -> Plan:
    """Multiply by an array whose axes are those from `first_axis` on. Zero times NaN is zero."""
    axes = tuple(range(first_axis, first_axis + factors.ndim))
    return Flattened(Gather(axes[:1], (diagonal(factors),)), axes)


def summed_back(
    first: Plan, middle: str, tables: Mapping[int, NDArray[Any]], sizes: Mapping[int, int]
) -> Plan:
    """`first`, then the transpose of a take by `tables` from axes of `sizes`."""
    plan = first
    for axis, table in tables.items():  # a temporary has the shape of what follows it, but for this
        for step in _sums_along(axis, table, sizes[axis]):
            plan = Chain(plan, middle, step, (axis,), (len(table),))
    return plan


def _sums_along(axis: int, table: NDArray[Any], size: int) -> list[Plan]:
    """Element i adds all those at which the table holds i."""
    places = np.arange(len(table))
    firsts = np.full(size, len(table))
    np.minimum.at(firsts, table, places)
    if (places - firsts[table]).max() < _SHORT_SPAN:
        return [_sums(axis, table, size)]
    # Every span is as long as the longest, so terms that lie far apart are brought together.
    order = np.argsort(table, kind="stable")
    moves: list[Plan] = [] if (order == places).all() else [Take((axis,), (order.astype("i4"),))]
    return [*moves, _sums_of_runs(axis, table[order], size)]


def _sums_of_runs(axis: int, table: NDArray[Any], size: int) -> Plan:
    """For an ascending table. A repeated edge has long runs at the ends alone."""
    ends = (0, 1, size - 1, size)
    cuts = np.searchsorted(table, ends).tolist()
    if size < 3 or cuts[1] == cuts[2] or max(cuts[1], len(table) - cuts[2]) <= _SHORT_SPAN:
        return _sums(axis, table, size)
    pieces = []
    for low, high, start, stop in zip(ends, ends[1:], cuts, cuts[1:], strict=False):
        if start == stop:  # nothing to add, but a gather needs an input
            start, stop, plan = 0, 1, Gather((axis,), (diagonal(np.zeros(1)),))
        else:
            plan = _sums(axis, table[start:stop] - low, high - low)
        pieces.append(Piece(plan, axis, slice(start, stop), slice(low, high)))
    return Piecewise(tuple(pieces))


def _sums(axis: int, table: NDArray[Any], size: int) -> Gather:
    places = np.arange(len(table))
    spans = from_entries(table.astype(np.intp), places, np.ones(len(table)), size, len(table))
    return Gather((axis,), (spans,))
