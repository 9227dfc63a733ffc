"""Repeat by whole factors."""

import math

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.numpy.boxes import Slices, box_slices
from cuops.backends.numpy.scratch import temporary
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.base import with_sizes
from cuops.plans.elements import STORAGE
from cuops.plans.primitives import Repeat

_PIECE_BYTES = 4 << 20  # of output; in smaller pieces, threads wait for the GIL
_LONG_PIXEL = 256  # bytes
_MANY_ELEMENTS = 1 << 14  # enough to pay for several NumPy calls
_FEW_WORDS = 3
_CACHE_LINE = 64


def repeat(plan: Repeat, source: Layout, target: Layout) -> Program:
    factors = {axis: n for axis, n in zip(plan.axes, plan.factors, strict=True) if n > 1}
    last = max(factors, default=0)
    pixel_bytes = math.prod(source.shape[last + 1 :]) * STORAGE[source.element].itemsize
    if pixel_bytes >= _LONG_PIXEL:
        last += 1  # such pixels broadcast as fast as rows do
    last_factor = factors.pop(last, 1)
    # Doubling a row twice costs less than doubling it once and then copying it twice.
    direct = last_factor == 2 and math.prod(plan.factors) <= 4 and _suits_pairs(pixel_bytes)
    pixel_axes = len(source.shape) - 1 - last
    # Each earlier axis gets an axis of copies behind it, along which one widened piece broadcasts.
    copy_axes = [axis + 1 + before for before, axis in enumerate(factors)]
    split_shape = [*source.shape[:last], *target.shape[last:]]
    for position, factor in zip(copy_axes, factors.values(), strict=True):
        split_shape.insert(position, factor)

    tasks = []
    spread_bytes = STORAGE[source.element].itemsize * math.prod(plan.factors)
    for piece in box_slices(source.shape, _PIECE_BYTES // spread_bytes):
        fed = list(piece)
        fed[last] = slice(piece[last].start * last_factor, piece[last].stop * last_factor)
        spread: list[slice | None] = [slice(None)] * len(piece)
        for position in copy_axes:
            fed.insert(position, slice(None))
            spread.insert(position, None)
        tasks.append((piece, tuple(fed), tuple(spread)))

    def run(x: HostArray, out: HostArray) -> None:
        split = out.reshape(split_shape)

        def work(task: tuple[Slices, Slices, tuple[slice | None, ...]]) -> None:
            piece, fed, spread = task
            if direct:
                _double(packed(x[piece])[spread], split[fed], pixel_axes)
            else:
                split[fed] = _widened(packed(x[piece]), last_factor, last)[spread]

        for_each(work, tasks, input_bytes=x.nbytes, thread_bytes=_PIECE_BYTES)

    return Program(run, 512 * len(tasks))


def _widened(x: HostArray, factor: int, axis: int) -> HostArray:
    """``x.repeat(factor, axis)`` for a packed `x`, as a temporary."""
    if factor == 1:
        return x
    if x.size < _MANY_ELEMENTS:
        return x.repeat(factor, axis)
    wide = temporary(with_sizes(x.shape, [axis], [x.shape[axis] * factor]), x.dtype, x)
    pixels = x.reshape(-1, math.prod(x.shape[axis + 1 :])).view(np.uint8)
    copies = wide.reshape(len(pixels), factor, -1).view(np.uint8)
    if factor == 2 and _suits_pairs(pixels.shape[1]):
        _double(pixels, copies.reshape(2 * len(pixels), -1), 1)
    else:
        _spread(pixels, copies)
    return wide


def _suits_pairs(pixel_bytes: int) -> bool:
    return pixel_bytes > 4


def _double(x: HostArray, out: HostArray, pixel_axes: int) -> None:
    """Broadcast the packed `x` into `out`, each pixel twice along the axis before its own.

    Between its ends, a a b b c c is the overlapping pairs (a b) (b c): half as many moves.
    """
    pixels, copies = (
        array.reshape(*array.shape[: array.ndim - pixel_axes], -1).view(np.uint8)
        for array in (x, out)
    )
    *outer, count, size = pixels.shape
    copies[..., 0, :], copies[..., -1, :] = pixels[..., 0, :], pixels[..., -1, :]
    if count > 1:
        pair = np.dtype((np.void, 2 * size))
        pairs = np.ndarray((*outer, count - 1), pair, pixels, 0, pixels.strides[:-1])
        copies[..., 1:-1, :].reshape(*copies.shape[:-2], -1).view(pair)[...] = pairs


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
