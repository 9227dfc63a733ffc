"""A source's strides, for the kernels that read views in place."""

from collections.abc import Iterable
from typing import NamedTuple

from cuops.core.backends import Layout
from cuops.core.dtypes import STORAGE
from cuops.core.shapes import Shape, packed_strides


class Run(NamedTuple):
    """Positions that are equally far apart."""

    size: int = 1
    stride: int = 0  # in elements

    @property
    def reach(self) -> int:
        """The offset of the last position, which is negative if the run is flipped."""
        return (self.size - 1) * self.stride


def axis_runs(layout: Layout) -> list[Run]:
    item = STORAGE[layout.dtype_name].itemsize
    strides: Shape = layout.strides or packed_strides(layout.shape, item)
    return [Run(size, stride // item) for size, stride in zip(layout.shape, strides, strict=True)]


def merged(axes: Iterable[Run]) -> list[Run]:
    """The fewest runs that visit the same elements in the same order, slowest first."""
    runs: list[Run] = []
    for axis in axes:
        if runs and runs[-1].stride == axis.size * axis.stride:
            runs[-1] = Run(runs[-1].size * axis.size, axis.stride)
        elif axis.size != 1:
            runs.append(axis)
    return runs


def as_runs(axes: Iterable[Run], count: int) -> list[Run] | None:
    """Exactly `count` runs, of which the first may have one position. None if it takes more."""
    runs = merged(axes)
    return None if len(runs) > count else [Run()] * (count - len(runs)) + runs
