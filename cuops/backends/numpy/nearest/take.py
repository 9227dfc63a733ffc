"""Take by index tables."""

import functools
import math
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray, is_row_major
from cuops.backends.numpy.boxes import Slices, box_slices
from cuops.backends.numpy.nearest.repeat import repeat
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.base import with_sizes
from cuops.plans.elements import STORAGE
from cuops.plans.primitives import Take

_PIECE_BYTES = 1 << 20
_MANY_ROWS = 8


class _Lookup(NamedTuple):
    """One axis of a piece of the output."""

    reach: slice  # the inputs that it reads
    inputs: HostArray  # counted from the start of `reach`
    blanks: HostArray  # the outputs that are zero


def take(plan: Take, source: Layout, target: Layout) -> Program:
    if repeated := plan.as_repeat(source.shape):
        return repeat(repeated, source, target)
    if 0 in source.shape:
        return Program(lambda x, out: out.fill(0))
    tables = dict(zip(plan.axes, plan.tables, strict=True))
    # Taking along the last axis is the slow pass, so it comes when the piece is smallest.
    shrinking = [axis for axis in plan.axes if target.shape[axis] <= source.shape[axis]]
    order = shrinking + [axis for axis in plan.axes[::-1] if axis not in shrinking]
    excess = math.prod(source.shape[axis] / target.shape[axis] for axis in shrinking[1:])

    @functools.cache
    def lookup(axis: int, start: int, stop: int) -> _Lookup:
        return _lookup(tables[axis][start:stop])

    elements = _PIECE_BYTES // STORAGE[target.element].itemsize
    tasks = [
        (piece, {axis: lookup(axis, piece[axis].start, piece[axis].stop) for axis in order})
        for piece in box_slices(target.shape, int(elements / excess))
    ]

    def run(x: HostArray, out: HostArray) -> None:
        for_each(
            lambda task: _take_piece(x, out, *task),
            tasks,
            input_bytes=x.nbytes,
            thread_bytes=2 * _PIECE_BYTES,
        )

    return Program(run, 16 * sum(map(len, plan.tables)) + 512 * len(tasks))


def _lookup(table: HostArray) -> _Lookup:
    last = max(int(table.max()), 0)
    first = int(table.min(initial=last, where=table >= 0))
    inputs = np.maximum(table.astype(np.intp) - first, 0)
    return _Lookup(slice(first, last + 1), inputs, np.flatnonzero(table < 0))


def _take_piece(x: HostArray, out: HostArray, piece: Slices, lookups: dict[int, _Lookup]) -> None:
    reach = [lookups[axis].reach if axis in lookups else part for axis, part in enumerate(piece)]
    x, out = x[tuple(reach)], out[piece]
    *earlier, last = lookups
    for axis in earlier:
        x = take_axis(x, lookups[axis].inputs, axis)
    if is_row_major(x):
        _take_into(x, lookups[last].inputs, last, out)
    else:
        out[...] = take_axis(x, lookups[last].inputs, last)
    for axis, lookup in lookups.items():
        if len(lookup.blanks):
            out.swapaxes(0, axis)[lookup.blanks] = 0


def take_axis(x: HostArray, inputs: HostArray, axis: int) -> HostArray:
    """``x.take(inputs, axis)``, without the copy that it first makes of all of a strided `x`."""
    if not (x.flags.c_contiguous and x.flags.aligned):
        return x.swapaxes(0, axis)[inputs].swapaxes(0, axis)
    out = np.empty(with_sizes(x.shape, [axis], [len(inputs)]), x.dtype)
    _take_into(x, inputs, axis, out)
    return out


def _take_into(x: HostArray, inputs: HostArray, axis: int, out: HostArray) -> None:
    if _is_rows_of_triples(x, axis):
        inputs = np.add.outer(inputs * np.intp(3), np.arange(3)).reshape(-1)
        x, out = (array.reshape(*x.shape[:axis], -1) for array in (x, out))
    x.take(inputs, axis, out, mode="clip")  # "raise" would buffer the output


def _is_rows_of_triples(x: HostArray, axis: int) -> bool:
    """NumPy moves RGB pixels faster one channel at a time, if enough rows share the table."""
    return x.shape[axis + 1 :] == (3,) and math.prod(x.shape[:axis]) >= _MANY_ROWS
