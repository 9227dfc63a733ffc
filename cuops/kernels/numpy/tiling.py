"""Cut tiles, add them to a ring of sums, and finish its rows."""

from collections.abc import Iterator

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE, HostArray, narrow, widen
from cuops.core.shapes import Shape
from cuops.kernels.numpy.tiles import Tile, for_each_tile, replaced, tiles_of
from cuops.tiling.plan import ANCHORED, AddTiles, CutTiles, FinishTiles

_ALL = slice(None)


def cut_tiles(plan: CutTiles, source: Layout, target: Layout) -> Program:
    counts = tuple(map(len, plan.starts))
    fill = np.frombuffer(plan.fill.ljust(16, b"\0"), STORAGE[target.dtype_name], 1)

    def run(x: HostArray, tiles: HostArray, first: int, corner: Shape) -> None:
        for number, tile in enumerate(tiles, first):
            item, *index = np.unravel_index(number, (len(x), *counts))
            box, tables = [], {}
            for axis, g in enumerate(index):
                size, start, patch = plan.sizes[axis], plan.starts[axis][g], tile.shape[axis + 1]
                low, high = start, start + patch
                if low < 0 or high > size:
                    shown = np.arange(low, high)
                    is_outside = (shown < 0) | (shown >= size)
                    places = shown[is_outside] - plan.starts[axis][0]
                    places[shown[is_outside] >= 0] -= size
                    shown[is_outside] = plan.padding[axis][places]
                    low, high = shown[shown >= 0].min(), shown.max() + 1
                    tables[axis + 1] = shown - low
                box.append(slice(low - corner[axis], high - corner[axis]))
            part = x[int(item)][(_ALL, *box)]
            for axis, table in tables.items():
                part = part.take(table.clip(0), axis)
                part[(*[_ALL] * axis, table < 0)] = fill
            tile[...] = part

    return Program(run)


def add_tiles(plan: AddTiles, source: Layout, target: Layout) -> Program:
    lines, lead, blend, outer = plan.lines, plan.lead, plan.blend, source.shape[0]
    counts = [len(line.starts) for line in lines]

    def add(tile: HostArray, ring: HostArray, index: Shape) -> None:
        starts = [int(line.starts[g]) for line, g in zip(lines, index, strict=True)]
        box = tuple(
            slice(max(s, 0), min(s + line.patch, line.size))
            for s, line in zip(starts, lines, strict=True)
        )
        # Past the end of the tile before it along every axis, a tile is the first.
        ends = [
            line.starts[g - 1] + line.patch if g else 0
            for line, g in zip(lines, index, strict=True)
        ]

        def work(piece: Tile) -> None:
            taps = tuple(slice(p.start - s, p.stop - s) for p, s in zip(piece, starts, strict=True))
            fresh = (
                _ALL,
                *[slice(max(e - p.start, 0), None) for p, e in zip(piece, ends, strict=True)],
            )
            sums, anchors = _in_ring(ring, piece, lead, outer, source.dtype_name)
            values = tile[(_ALL, *taps)]
            weights = blend.weights(index[lead:], taps[lead:])[..., None]
            is_kept = weights.all() or weights != 0
            sums[fresh] = 0
            if source.dtype_name in ANCHORED:
                anchors[fresh] = 1
                np.copyto(anchors, values >> 1 << 1, where=(anchors & 1 == 1) & is_kept)
                values = _difference(values, anchors)
            else:
                values = widen(values, source.dtype_name, blend.sums)
            np.add(sums, values * weights, out=sums, where=is_kept)

        for_each_tile(work, list(_pieces(box, lead, ring)), tile.nbytes)

    def run(tiles: HostArray, ring: HostArray, first: int) -> None:
        for number, tile in enumerate(tiles, first):
            add(tile, ring, tuple(map(int, np.unravel_index(number, counts))))

    return Program(run)


def finish_tiles(plan: FinishTiles, source: Layout, target: Layout) -> Program:
    lead, result = plan.lead, target.dtype_name
    largest = np.finfo(source.dtype_name).max

    def run(ring: HostArray, slab: HostArray, row: int) -> None:
        def work(piece: Tile) -> None:
            sums, anchors = _in_ring(ring, piece, lead, len(slab), result)
            rows = slice(piece[lead].start - row, piece[lead].stop - row)
            out, gains = (
                slab[(_ALL, *replaced(piece, {lead: rows}))],
                plan.blend.gains(piece[lead:]),
            )
            means = sums * gains[..., None]
            if result in ANCHORED:
                out[...] = np.where(gains[..., None] != 0, _moved_by(anchors, means), 0)
                return
            if np.isinf(means).any():  # the mean of finite numbers is finite
                np.clip(means, -largest, largest, out=means, where=np.isfinite(sums))
            narrow(means, out, result)

        box = tuple(slice(0, size) for size in slab.shape[1:-1])
        box = replaced(box, {lead: slice(row, row + box[lead].stop)})
        for_each_tile(work, list(_pieces(box, lead, ring)), ring.nbytes)

    return Program(run)


def _pieces(box: Tile, lead: int, ring: HostArray) -> Iterator[Tile]:
    """Small parts of a box, none of which wraps around the ring."""
    depth, rows = ring.shape[1 + lead], box[lead]
    for turn in range(rows.start // depth * depth, rows.stop, depth):
        part = slice(max(rows.start, turn), min(rows.stop, turn + depth))
        yield from tiles_of(replaced(box, {lead: part}), 2 * ring[:, 0, 0, 0].nbytes)


def _in_ring(
    ring: HostArray, piece: Tile, lead: int, outer: int, dtype_name: str
) -> tuple[HostArray, HostArray]:
    """The sums of a piece, and its anchors if it has any."""
    start = piece[lead].start % ring.shape[1 + lead]
    rows = slice(start, start + piece[lead].stop - piece[lead].start)
    held = ring[(_ALL, *replaced(piece, {lead: rows}))]
    return held[:outer], held[outer:].view(dtype_name) if dtype_name in ANCHORED else held[:0]


def _difference(values: HostArray, anchors: HostArray) -> HostArray:
    size = (np.maximum(values, anchors) - np.minimum(values, anchors)).view(np.uint64).astype(float)
    return np.where(values < anchors, -size, size)


def _moved_by(anchors: HostArray, steps: HostArray) -> HostArray:
    """Rounded, and within the dtype's range."""
    limits, is_down = np.iinfo(anchors.dtype), steps < 0
    size = np.empty(steps.shape, np.uint64)
    narrow(np.abs(steps), size, "uint64")
    room = np.where(is_down, anchors - limits.min, limits.max - anchors).view(np.uint64)
    size = np.minimum(size, room).view(anchors.dtype)
    return np.where(is_down, anchors - size, anchors + size)
