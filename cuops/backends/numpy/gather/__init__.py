"""Gather spans a tile at a time."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from cuops.backends.chain import in_turn, temporary_layout
from cuops.backends.host import HostArray, is_packed
from cuops.backends.numpy.gather import blocks, ordered, tiles
from cuops.backends.numpy.gather.passes import Elements, Pass, run_tile
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.bands import Band
from cuops.plans.base import Shape, with_sizes
from cuops.plans.gather import Gather


class _Tile(NamedTuple):
    source: tuple[slice, ...]
    target: tuple[slice, ...]
    passes: tuple[Pass, ...]


def gather(plan: Gather, source: Layout, target: Layout) -> Program:
    sums, stored = plan.sums(source.element, target.element), bool(plan.arithmetic.stored_passes)
    bands = plan.bands(sums)
    if not stored:
        order = sorted(bands, key=lambda a: blocks.urgency(bands[a], source.shape[a + 1 :]))
        bands = {axis: bands[axis] for axis in order}
    ties_away, in_order = plan.arithmetic.ties_away, plan.arithmetic.ordered
    elements = Elements(source.element, sums, target.element, stored, ties_away, in_order)
    return _program(bands, source.shape, elements)


def _program(bands: dict[int, Band], shape: Shape, elements: Elements) -> Program:
    """The passes in the order of `bands`."""
    tiling = tiles.tiling(shape, bands, elements)
    if len(bands) > 1 and (
        not tiling.fits or _saves_overlap(bands, shape, tiling.extents, elements)
    ):
        return _first_pass_apart(bands, shape, elements)
    work, table_bytes = _tiles(bands, shape, tiling.extents, elements)

    def run(x: HostArray, out: HostArray) -> None:
        tile_bytes = tiling.held_bytes if is_packed(x) else tiling.strided_bytes
        for_each(
            lambda tile: run_tile(tile.passes, elements, x[tile.source], out[tile.target]),
            work,
            input_bytes=x.nbytes,
            thread_bytes=tile_bytes + ordered.HELD_BYTES * elements.ordered,
        )

    return Program(run, table_bytes)


def _saves_overlap(
    bands: dict[int, Band], shape: Shape, extents: Shape, elements: Elements
) -> bool:
    """Whether tiles overlap in a first pass whose stored result is under a quarter of the input."""
    first, *others = bands.items()
    overlap = any(extents[axis] < band.output_size for axis, band in others)
    return elements.stored and overlap and 4 * first[1].output_size <= shape[first[0]]


def _first_pass_apart(bands: dict[int, Band], shape: Shape, elements: Elements) -> Program:
    """For a first pass that shrinks strongly, so that the middle is small."""
    (axis, band), *others = bands.items()
    between = elements.target if elements.stored else elements.sums
    middle = temporary_layout(with_sizes(shape, [axis], [band.output_size]), between)
    first = _program({axis: band}, shape, elements._replace(target=between))
    rest = _program(dict(others), middle.shape, elements._replace(source=between))
    return in_turn(np.empty, (first, rest), (middle,))


def _tiles(
    bands: dict[int, Band], shape: Shape, extents: Shape, elements: Elements
) -> tuple[list[_Tile], int]:
    """The tiles, and the bytes of their tables. Tiles of one row or column share theirs."""
    pieces = [tiles.pieces(size, bands.get(axis), extents[axis]) for axis, size in enumerate(shape)]
    tables = blocks.Tables()
    gains = {
        axis: 2 + 2 * band.taps * float(np.abs(band.weights).max()) for axis, band in bands.items()
    }

    @functools.cache
    def one_pass(axis: int, piece: int, before: Shape) -> Pass:
        inputs, outputs = pieces[axis][piece]
        band = bands[axis].part(outputs, inputs.start, inputs.stop)
        outer, inner = math.prod(before[:axis]), math.prod(before[axis + 1 :])
        lines = math.prod(shape) // shape[axis]
        apart = blocks.prefers_planes(band, inner) and not blocks.is_tiny(band, lines, inner)
        planes = inner if apart else 1
        products = tables.products((axis, piece), band, outer * planes, inner // planes, lines)
        after = with_sizes(before, [axis], [band.output_size])
        order = ordered.Order.of(band, elements.target) if elements.ordered else None
        return Pass(axis, band, products, planes, after, gains[axis], order)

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
