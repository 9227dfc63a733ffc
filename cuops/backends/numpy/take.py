"""Take by index tables, and repeat by whole factors."""

import functools
import math
from typing import NamedTuple

import numpy as np

from cuops.backends.numpy.arrays import HostArray, packed
from cuops.backends.numpy.pieces import Piece, pieces
from cuops.backends.numpy.scratch import temporary
from cuops.backends.numpy.threads import for_each
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import with_sizes
from cuops.plans.elements import STORAGE
from cuops.plans.primitives import Repeat, Take

_PIECE_BYTES = 1 << 20
_REPEATED_BYTES = 2 << 20  # of output; in smaller pieces, threads wait for the GIL
_LONG_PIXEL = 256  # bytes
_MANY_ROWS = 8
_MANY_ELEMENTS = 1 << 14  # enough to pay for several NumPy calls
_FEW_WORDS = 3
_CACHE_LINE = 64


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
    # Picking along the last axis is the slow pass, so it comes when the piece is smallest.
    shrinking = [axis for axis in plan.axes if target.shape[axis] <= source.shape[axis]]
    order = shrinking + [axis for axis in plan.axes[::-1] if axis not in shrinking]
    excess = math.prod(source.shape[axis] / target.shape[axis] for axis in shrinking[1:])

    @functools.cache
    def lookup(axis: int, start: int, stop: int) -> _Lookup:
        return _lookup(tables[axis][start:stop])

    elements = _PIECE_BYTES // STORAGE[target.element].itemsize
    tasks = [
        (piece, {axis: lookup(axis, piece[axis].start, piece[axis].stop) for axis in order})
        for piece in pieces(target.shape, int(elements / excess))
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


def _take_piece(x: HostArray, out: HostArray, piece: Piece, lookups: dict[int, _Lookup]) -> None:
    reach = [lookups[axis].reach if axis in lookups else part for axis, part in enumerate(piece)]
    x, out = x[tuple(reach)], out[piece]
    *earlier, last = lookups
    for axis in earlier:
        x = pick(x, lookups[axis].inputs, axis)
    if x.flags.c_contiguous and x.flags.aligned and x.dtype.isnative:
        _pick_into(x, lookups[last].inputs, last, out)
    else:
        out[...] = pick(x, lookups[last].inputs, last)
    for axis, lookup in lookups.items():
        if len(lookup.blanks):
            out.swapaxes(0, axis)[lookup.blanks] = 0


def pick(x: HostArray, inputs: HostArray, axis: int) -> HostArray:
    """``x.take(inputs, axis)``, without the copy that it first makes of all of a strided `x`."""
    if not (x.flags.c_contiguous and x.flags.aligned):
        return x.swapaxes(0, axis)[inputs].swapaxes(0, axis)
    out = np.empty(with_sizes(x.shape, [axis], [len(inputs)]), x.dtype)
    _pick_into(x, inputs, axis, out)
    return out


def _pick_into(x: HostArray, inputs: HostArray, axis: int, out: HostArray) -> None:
    if _is_rows_of_triples(x, axis):
        inputs = np.add.outer(inputs * np.intp(3), np.arange(3)).reshape(-1)
        x, out = (array.reshape(*x.shape[:axis], -1) for array in (x, out))
    x.take(inputs, axis, out, mode="clip")  # "raise" would buffer the output


def _is_rows_of_triples(x: HostArray, axis: int) -> bool:
    """NumPy moves RGB pixels faster one channel at a time, if enough rows share the table."""
    return x.shape[axis + 1 :] == (3,) and math.prod(x.shape[:axis]) >= _MANY_ROWS


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    factors = {axis: n for axis, n in zip(plan.axes, plan.factors, strict=True) if n > 1}
    last = max(factors, default=0)
    if math.prod(source.shape[last + 1 :]) * STORAGE[source.element].itemsize >= _LONG_PIXEL:
        last += 1  # such pixels broadcast as fast as rows do
    last_factor = factors.pop(last, 1)
    # Each earlier axis gets an axis of copies behind it, along which one widened piece broadcasts.
    copy_axes = [axis + 1 + before for before, axis in enumerate(factors)]
    split_shape = [*source.shape[:last], *target.shape[last:]]
    for position, factor in zip(copy_axes, factors.values(), strict=True):
        split_shape.insert(position, factor)

    tasks = []
    spread_bytes = STORAGE[source.element].itemsize * math.prod(plan.factors)
    for piece in pieces(source.shape, _REPEATED_BYTES // spread_bytes):
        fed = list(piece)
        fed[last] = slice(piece[last].start * last_factor, piece[last].stop * last_factor)
        spread: list[slice | None] = [slice(None)] * len(piece)
        for position in copy_axes:
            fed.insert(position, slice(None))
            spread.insert(position, None)
        tasks.append((piece, tuple(fed), tuple(spread)))

    def run(x: HostArray, out: HostArray) -> None:
        split = out.reshape(split_shape)

        def work(task: tuple[Piece, Piece, tuple[slice | None, ...]]) -> None:
            piece, fed, spread = task
            split[fed] = _widened(packed(x[piece]), last_factor, last)[spread]

        for_each(work, tasks, input_bytes=x.nbytes, thread_bytes=2 * _REPEATED_BYTES)

    return Program(run, 512 * len(tasks))


def _widened(x: HostArray, factor: int, axis: int) -> HostArray:
    """``x.repeat(factor, axis)`` for a packed `x`, as a temporary."""
    if factor == 1:
        return x
    if x.size < _MANY_ELEMENTS:
        return x.repeat(factor, axis)
    wide = temporary(with_sizes(x.shape, [axis], [x.shape[axis] * factor]), x.dtype, x)
    pixels = x.reshape(-1, math.prod(x.shape[axis + 1 :])).view(np.uint8)
    _spread(pixels, wide.reshape(len(pixels), factor, -1).view(np.uint8))
    return wide


def _spread(pixels: HostArray, copies: HostArray) -> None:
    """Broadcast the bytes ``[pixel, byte]`` into ``[pixel, copy, byte]``."""
    count, factor, size = copies.shape
    word = math.gcd(size, 8)
    if factor * size in (2, 4, 8):
        # A product with 0x0101 and the like lays the copies side by side, many pixels at a time.
        words = copies.reshape(count, -1).view(f"u{factor * size}")
        words[...] = pixels.view(f"u{size}")
        words *= sum(1 << 8 * size * copy for copy in range(factor))
    elif size <= _FEW_WORDS * word and factor * size <= _CACHE_LINE:
        # NumPy is fast along a long strided axis, and slow along a short packed one.
        pixels, copies = pixels.view(f"u{word}"), copies.view(f"u{word}")
        for copy, channel in np.ndindex(copies.shape[1:]):
            copies[:, copy, channel] = pixels[:, channel]
    else:
        copies.view(f"V{size}")[..., 0] = pixels.view(f"V{size}")
