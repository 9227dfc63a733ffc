"""Gather spans a tile at a time: convert it, run every axis's pass on it, round it."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.gather import blocks, tiles
from cuops.backends.numpy.gather.taps import gather_taps
from cuops.backends.numpy.threads import for_each
from cuops.backends.protocol import Layout, Program
from cuops.plans.bands import Band, band_of
from cuops.plans.base import Shape, with_sizes
from cuops.plans.elements import FLOATS, STORAGE
from cuops.plans.primitives import Gather


class _Pass(NamedTuple):
    axis: int
    band: Band
    products: Sequence[blocks.Product]  # none: go tap by tap
    shape: Shape  # of the result


class _Tile(NamedTuple):
    source: tuple[slice, ...]
    target: tuple[slice, ...]
    passes: tuple[_Pass, ...]


def gather(plan: Gather, source: Layout, target: Layout) -> Program:
    sums = plan.sums(source.element, target.element)
    bands = {axis: band_of(spans, sums) for axis, spans in zip(plan.axes, plan.spans, strict=True)}
    order = sorted(bands, key=lambda axis: blocks.urgency(bands[axis], source.shape[axis + 1 :]))
    return _program({axis: bands[axis] for axis in order}, source, target, sums)


def _program(bands: dict[int, Band], source: Layout, target: Layout, sums: str) -> Program:
    """The passes in the order of `bands`."""
    extents, fits = tiles.tile_extents(source.shape, bands, STORAGE[sums].itemsize)
    if not fits and len(bands) > 1:
        return _first_pass_apart(bands, source, target, sums)
    work, table_bytes = _tiles(bands, source.shape, extents)
    # Integers are finite, and so are their sums.
    steps = _Steps(source.element, sums, target.element, source.element in FLOATS)

    def run(x: HostArray, out: HostArray) -> None:
        for_each(lambda tile: steps.apply(tile.passes, x[tile.source], out[tile.target]), work)

    return Program(run, table_bytes)


def _first_pass_apart(bands: dict[int, Band], source: Layout, target: Layout, sums: str) -> Program:
    """For shrinks so strong that one output's window overflows a tile. The middle is small."""
    (axis, band), *others = bands.items()
    middle = Layout(with_sizes(source.shape, [axis], [band.output_size]), sums, 1)
    first = _program({axis: band}, source, middle, sums)
    rest = _program(dict(others), middle, target, sums)

    def run(x: HostArray, out: HostArray) -> None:
        between = np.empty(middle.shape, sums)
        first.run(x, between)
        rest.run(between, out)

    return Program(run, first.table_bytes + rest.table_bytes)


def _tiles(bands: dict[int, Band], shape: Shape, extents: Shape) -> tuple[list[_Tile], int]:
    """The tiles, and the bytes of their tables. Tiles of one row or column share theirs."""
    pieces = [tiles.pieces(size, bands.get(axis), extents[axis]) for axis, size in enumerate(shape)]
    tables = blocks.Tables()

    @functools.cache
    def one_pass(axis: int, piece: int, before: Shape) -> _Pass:
        inputs, outputs = pieces[axis][piece]
        band = bands[axis].part(outputs, inputs.start, inputs.stop)
        outer, inner = math.prod(before[:axis]), math.prod(before[axis + 1 :])
        lines = math.prod(shape) // shape[axis]
        products = tables.products((axis, piece), band, outer, inner, lines)
        return _Pass(axis, band, products, with_sizes(before, [axis], [band.output_size]))

    work = []
    for position in itertools.product(*(range(len(along)) for along in pieces)):
        inputs, outputs = zip(*(pieces[a][p] for a, p in enumerate(position)), strict=True)
        current, passes = tuple(part.stop - part.start for part in inputs), []
        for axis in bands:
            passes.append(one_pass(axis, position[axis], current))
            current = passes[-1].shape
        work.append(_Tile(inputs, outputs, tuple(passes)))
    band_bytes = sum(band.weights.nbytes + 2 * band.starts.nbytes for band in bands.values())
    return work, band_bytes + tables.nbytes + len(work) * tiles.RECORD_BYTES


class _Steps(NamedTuple):
    source: str
    sums: str
    target: str
    may_be_infinite: bool

    def apply(self, passes: Sequence[_Pass], x: HostArray, out: HostArray) -> None:
        in_place = self.target == self.sums and out.flags.c_contiguous
        result = out if in_place else np.empty(out.shape, self.sums)
        last_input = self._run(passes, x, result, by_taps=False)
        if self.may_be_infinite and _is_tainted(last_input, result):
            self._run(passes, x, result, by_taps=True)
        if not in_place:
            narrow(result, out, self.target)

    def _run(
        self, passes: Sequence[_Pass], x: HostArray, result: HostArray, *, by_taps: bool
    ) -> HostArray | None:
        """Fill `result`. Returns the last pass's input, if it was made of sums."""
        element = self.source
        for one in passes:
            out = result if one is passes[-1] else np.empty(one.shape, self.sums)
            if one.products and not by_taps:
                x, element = widen(x, element, self.sums), self.sums
                blocks.multiply(one.products, x, out)
            else:
                gather_taps(one.band, one.axis, x, element, out)
            last_input = x if element == self.sums else None
            x, element = out, self.sums
        return last_input


def _is_tainted(last_input: HostArray | None, result: HostArray) -> bool:
    """Whether a dense block's zeros may have met a NaN or an infinity, which gives NaN."""
    if last_input is not None and 2 * last_input.size < result.size:
        return not (math.isfinite(last_input.min()) and math.isfinite(last_input.max()))
    return math.isnan(result.max())
