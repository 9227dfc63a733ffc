"""Arithmetic on shapes."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

Shape = tuple[int, ...]

#: An axis holds fewer elements than this, so that a position along it fits 32 bits.
AXIS_LIMIT = 2**31


def with_sizes(shape: Shape, axes: Iterable[int], sizes: Iterable[int]) -> Shape:
    """`shape` with the length of each of `axes` replaced."""
    changed = list(shape)
    for axis, size in zip(axes, sizes, strict=True):
        changed[axis] = size
    return tuple(changed)


def packed_strides(shape: Shape, item: int = 1) -> Shape:
    """The row-major strides of `shape`, where the last axis steps by `item`."""
    return tuple(item * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


Region = tuple[slice, ...]  # along each of the leading axes


Chunks = tuple[tuple[int, ...], ...]  # the lengths along each axis


def positions(chunks: Chunks) -> Iterator[tuple[int, ...]]:
    return itertools.product(*(range(len(lengths)) for lengths in chunks))


def edges(lengths: Sequence[int]) -> list[int]:
    """Where each chunk of an axis starts, and where the last ends."""
    return list(itertools.accumulate(map(int, lengths), initial=0))
