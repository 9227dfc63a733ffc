"""Pooling indices that count over batch or channel axes, between a chunk and the whole array.

CuPy indices are renumbered on the host.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cuops.core.arrays import Array, dtype_name_of
from cuops.core.backends import Backend, Layout, Program, home_of
from cuops.core.dispatch import fill
from cuops.core.request import Request, Results
from cuops.core.shapes import Shape


class Numbering(NamedTuple):
    convention: str
    whole: Shape
    chunk: Shape
    origin: Shape  # of the chunk

    def within_whole(self, indices: Array) -> Array:
        if not indices.size:
            return indices
        home, (whole, chunk, origin) = home_of(indices), self._counted
        renumbered = _moved(home.to_numpy(indices), chunk, whole, origin)
        return home.from_numpy(renumbered.astype(indices.dtype, copy=False))

    def within_chunk(self, indices: Array) -> Array:
        """An index that names no element of the chunk becomes -1."""
        if not indices.size or 0 in self.chunk:
            return indices
        home, (whole, chunk, origin) = home_of(indices), self._counted
        shift = tuple(-start for start in origin)
        return home.from_numpy(_moved(home.to_numpy(indices), whole, chunk, shift))

    @property
    def _counted(self) -> list[Shape]:
        first = int(self.convention == "sample")
        return [self.whole[first:], self.chunk[first:], self.origin[first:]]

    @property
    def is_shared(self) -> bool:
        whole, chunk, _ = self._counted
        return self.convention in ("window", "spatial") or whole == chunk


@dataclass(frozen=True)
class Renumbered(Request):
    """Pooling or unpooling of a chunk, with indices that count over the whole array."""

    request: Request
    numbering: Numbering

    def results(self, shape: Shape) -> Results:
        return self.request.results(shape)

    def program(self, backend: Backend, layouts: Sequence[Layout]) -> Program:
        names = [layout.dtype_name for layout in layouts]

        def pool(x: Array, values: Array, indices: Array) -> None:
            fill(self.request, [x], [values, indices], names, backend.name)
            backend.device.copy(self.numbering.within_whole(indices), indices)

        def unpool(values: Array, indices: Array, out: Array) -> None:
            own = self.numbering.within_chunk(indices)
            own_names = names[0], dtype_name_of("indices", own), names[2]
            fill(self.request, [values, own], [out], own_names, backend.name)

        return Program(pool if len(self.results(layouts[0].shape)) > 1 else unpool)


def _moved(indices: Array, source: Shape, target: Shape, shift: Shape) -> Array:
    """Row-major indices in `source` as those in `target`, after `shift`; -1 outside either."""
    rest = indices.astype(np.int64)
    inside = (rest >= 0) & (rest < math.prod(source))
    moved, step = np.zeros_like(rest), 1
    for old, new, offset in zip(source[::-1], target[::-1], shift[::-1], strict=True):
        rest, position = np.divmod(rest, old)
        position += offset
        inside &= (position >= 0) & (position < new)
        moved += position * step
        step *= new
    return np.where(inside, moved, -1)
