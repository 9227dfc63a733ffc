"""Cut an array into boxes that are each one run of its row-major elements."""

import itertools
from collections.abc import Iterable

from cuops.plans.base import Shape, ceil_div, packed_strides

Box = tuple[range, ...]
Slices = tuple[slice, ...]


def cuts(shape: Shape, most_elements: int) -> list[list[range]]:
    """Each axis in stretches of about one length. One from each holds at most `most_elements`."""
    stretches = []
    for size, step in zip(shape, packed_strides(shape), strict=True):
        length = ceil_div(size, ceil_div(size, max(most_elements // step, 1)))
        stretches.append([range(at, min(at + length, size)) for at in range(0, size, length)])
    return stretches


def boxes(shape: Shape, most_elements: int) -> list[Box]:
    return list(itertools.product(*cuts(shape, most_elements)))


def box_slices(shape: Shape, most_elements: int) -> list[Slices]:
    """The boxes as slices, with bounds."""
    return list(itertools.product(*map(slices, cuts(shape, most_elements))))


def slices(ranges: Iterable[range]) -> Slices:
    return tuple([slice(some.start, some.stop, some.step) for some in ranges])
