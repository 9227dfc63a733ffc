"""The weight of each element of a tile, and the tables from which kernels read it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.dtypes import INTEGERS, STORAGE, HostArray, sum_dtype
from cuops.core.shapes import Region, Shape
from cuops.patches.weights import Floats
from cuops.tiling.grid import Grid

#: Weights add up to no more than this, so that no sum overflows by its rounding.
TOTAL = 0.5
_LEAST_IN_FLOAT32 = 2.0**-24  # of the greatest weight; under less, small values would underflow
_LEAST = 2.0**-900  # so that a total's reciprocal is finite
_MOST_TERMS, _MOST_INTEGER_TERMS = 512, 64  # in float32; then its error is under half a 16-bit step


@dataclass(frozen=True, eq=False)
class TileWeights:
    """The outer product of `profiles`, raised to at least `floor`; or else `table`."""

    profiles: tuple[Floats, ...]
    floor: float = 0.0
    table: Floats | None = None

    @classmethod
    def of_table(cls, name: str, table: HostArray, floor: float = 0.0) -> Self:
        if table.dtype.kind == "c" or not np.isfinite(table).all():
            raise ValueError(f"{name} must be real and finite")
        if (least := table.min()) < 0:
            raise ValueError(f"{name} must not be negative, got {least}")
        if not (floor or table.any()):
            raise ValueError(f"{name} must not all be zero")
        return cls(tuple(map(np.ones, table.shape)), table=np.maximum(table, floor, dtype=float))

    def resized(self, patch: Shape) -> Self:
        """By nearest, as MONAI fits its weights to a prediction of another size."""
        if patch == tuple(map(len, self.profiles)):
            return self
        taps = list(map(nearest_taps, map(len, self.profiles), patch))
        table = None if self.table is None else self.table[np.ix_(*taps)]
        return replace(self, profiles=tuple(map(np.take, self.profiles, taps)), table=table)


def nearest_taps(source: int, target: int) -> NDArray[np.int64]:
    return (2 * np.arange(target) + 1) * source // (2 * target)


class Line(NamedTuple):
    """The tiles along one axis. Tile g has the factors in row ``rows[g]`` of `factors`."""

    size: int
    patch: int
    starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    factors: Floats

    def covering(self, part: slice) -> range:
        return range(*np.searchsorted(self.starts, [part.start - self.patch + 1, part.stop]))

    def meeting(self, tile: int, part: slice) -> tuple[slice, slice]:
        """Where a tile meets `part`: counted from the start of the part, and from the tile's."""
        start = int(self.starts[tile])
        low, high = max(start, part.start), min(start + self.patch, part.stop)
        return slice(low - part.start, high - part.start), slice(low - start, high - start)


@dataclass(frozen=True, eq=False)
class Blend:
    """A tile's weight is the product of its factors, raised to `floor`; or else it is in `table`.

    Where the weights are separable, each factor has been divided by the sum of those that meet
    it. The weights on every element then add up to `TOTAL`, and the corners of a Gaussian, where
    only one tile lies, are not small. Otherwise the blend `divides` by the sum of the weights,
    which is computed where it is needed and never stored.
    """

    lines: tuple[Line, ...]
    sums: str
    divides: bool
    floor: float = 0.0
    table: HostArray | None = None  # of the dtype `sums`

    def weights(self, index: Shape, part: Region) -> HostArray:
        """Those of a part of the tile that has this index along each axis."""
        if self.table is not None:
            return self.table[part]
        weights = np.ones((), STORAGE[self.sums])
        for line, tile, taps in zip(self.lines, index, part, strict=True):
            factors = line.factors[line.rows[tile], taps].astype(weights.dtype)
            weights = np.multiply.outer(weights, factors)
        return np.maximum(weights, self.floor, out=weights) if self.floor else weights

    def gains(self, box: Region) -> HostArray:
        """What turns the sums in a box into means. It is 0 where no weight falls."""
        if not self.divides:
            return np.full((1,) * len(box), 1 / TOTAL, STORAGE[self.sums])
        totals = np.zeros([part.stop - part.start for part in box], STORAGE[self.sums])
        covering = list(map(Line.covering, self.lines, box))
        for steps in np.ndindex(*map(len, covering)):
            index = tuple([tiles[step] for tiles, step in zip(covering, steps, strict=True)])
            there, here = zip(*map(Line.meeting, self.lines, index, box), strict=True)
            totals[there] += self.weights(index, here)
        np.divide(1, totals, out=totals, where=totals != 0)
        return totals

    def within(self, box: Region) -> Self:
        """The same weights for `Grid.within`."""
        lines = []
        for line, part in zip(self.lines, box, strict=True):
            tiles = line.covering(part)
            starts, rows = (a[tiles.start : tiles.stop] for a in (line.starts, line.rows))
            size = part.stop - part.start
            lines.append(line._replace(size=size, starts=starts - part.start, rows=rows))
        return replace(self, lines=tuple(lines))


def item_pitch(grid: Grid) -> int:
    """A blend lays the items end to end along its first axis, this far apart."""
    return int(grid.starts[0][-1] - grid.starts[0][0]) + grid.patch[0]


@np.errstate(all="ignore")
def blend_of(grid: Grid, weights: TileWeights, *dtype_names: str) -> Blend:
    """The tables for tiles and a result of these dtypes. `weights` have the shape of a tile."""
    offsets = np.arange(grid.items or 1) * item_pitch(grid)
    starts = (np.add.outer(offsets, grid.starts[0]).ravel(), *grid.starts[1:])
    sizes = (int(offsets[-1]) + grid.sizes[0], *grid.sizes[1:])
    terms = math.prod(map(_most_terms, grid.starts, grid.patch))
    most = _MOST_INTEGER_TERMS if dtype_names[-1] in INTEGERS else _MOST_TERMS
    sums = sum_dtype(*dtype_names) if terms <= most else "float64"

    def lines(tables: list[tuple[NDArray[np.int64], Floats]]) -> tuple[Line, ...]:
        tables[0] = tables[0][0], tables[0][1] * scale
        return tuple(map(Line, sizes, grid.patch, starts, *zip(*tables, strict=True)))

    profiles, floor, table = weights.profiles, weights.floor, weights.table
    if table is None and floor <= math.prod([p.min() for p in profiles]):
        scale = TOTAL
        return Blend(lines(list(map(_shares, starts, profiles))), sums, divides=False)
    if table is None:
        least, greatest = floor, max(floor, float(math.prod([p.max() for p in profiles])))
    else:
        least, greatest = float(table.min(initial=np.inf, where=table > 0)), float(table.max())
    if least < greatest * _LEAST_IN_FLOAT32:
        sums = "float64"
    # A power of two changes no digit.
    exponent = -math.frexp(greatest)[1] - math.frexp(terms / TOTAL)[1]
    scale = 1.0 if table is not None else math.ldexp(1, exponent)
    plain = lines([(np.zeros_like(s), p[None]) for s, p in zip(starts, profiles, strict=True)])
    if table is None:
        return Blend(plain, sums, True, max(floor * scale, _LEAST))
    scaled = np.ldexp(table, exponent)
    np.maximum(scaled, _LEAST, out=scaled, where=table > 0)
    return Blend(plain, sums, True, table=np.ascontiguousarray(scaled, STORAGE[sums]))


def _most_terms(starts: NDArray[np.int64], patch: int) -> int:
    return int((np.searchsorted(starts, starts + patch) - np.arange(len(starts))).max())


def _shares(starts: NDArray[np.int64], profile: Floats) -> tuple[NDArray[np.int64], Floats]:
    """`Line.rows` and `Line.factors`. Tiles whose neighbours lie alike share a row."""
    patch, known, factors = len(profile), dict[bytes, int](), list[Floats]()
    lows, highs = starts.searchsorted([starts - patch + 1, starts + patch]).tolist()
    rows = np.empty_like(starts)
    for tile in range(len(starts)):
        offsets = starts[lows[tile] : highs[tile]] - starts[tile]
        rows[tile] = known.setdefault(offsets.tobytes(), len(known))
        if len(known) > len(factors):
            totals = np.zeros(3 * patch)
            for offset in (offsets + patch).tolist():
                totals[offset : offset + patch] += profile
            factors.append(profile / totals[patch : 2 * patch])
    return rows, np.array(factors)
