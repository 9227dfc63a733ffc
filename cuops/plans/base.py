"""What every request and every plan provides."""

import math
from collections.abc import Iterable
from typing import ClassVar, Protocol

Shape = tuple[int, ...]

#: An axis holds fewer elements than this, so that a position along it fits 32 bits.
AXIS_LIMIT = 2**31


class Plan(Protocol):
    """The tables and numbers that one backend primitive needs."""

    #: The name of the kernel that applies this plan, on every backend.
    primitive: ClassVar[str]


class Request(Protocol):
    """A checked call: a hashable record of plain values, cheap to make and to compare.

    `shape` and `element` describe the call's first array.
    """

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        """The shape and element of each result, without any planning."""

    def plan(self, shape: Shape, element: str) -> Plan:
        """Work out the tables. Called once for each shape, after the results are allocated."""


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
