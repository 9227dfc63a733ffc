"""Extract patches, and fold them. Along each axis, with ``i = o * stride - before + t * dilation``:

    patches[o, t] = padded[i]           image[i] += weights[t] * patches[o, t]

A tile of the patches takes only the padding that it shows. A tile of the image adds its terms in
steps, each a range of windows by a range of taps that names no element twice, in ascending taps.
An uneven grid is folded as its runs of evenly spaced windows.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE, HostArray, mend_overflows, narrow, widen
from cuops.core.headroom import REACH_THE_LIMIT
from cuops.core.shapes import Shape, with_sizes
from cuops.core.windows import Window, inputs_at
from cuops.kernels.numpy.take import taken
from cuops.kernels.numpy.tiles import (
    SHORT_LOOP,
    Tile,
    all_of,
    for_each_tile,
    landing,
    patches_view,
    replaced,
    shape_of,
    starts_of,
    table_bytes,
    tiles_of,
    touching,
)
from cuops.patches.grids import Starts
from cuops.patches.plan import ExtractPatches, FoldPatches
from cuops.patches.weights import Weights, outer_product


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    dtype, cut = STORAGE[source.dtype_name], plan.axes[-1] + 1
    fill = np.frombuffer(plan.fill * (dtype.itemsize // len(plan.fill)), dtype).reshape(())
    if 0 in source.shape:
        return Program(lambda x, out: np.copyto(out, fill))
    element_bytes = dtype.itemsize + table_bytes(w.grid * w.taps for w in plan.windows)
    starts = plan.starts()

    def patches(x: HostArray, tile: Tile) -> HostArray:
        places, inputs, windows = {}, {}, {}
        for axis, window, table, taps in zip(
            plan.axes, plan.windows, starts, tile[cut:], strict=False
        ):
            places[axis], windows[axis] = _shown(window, table, tile[axis], taps)
            inputs[axis] = inputs_at(places[axis], window.size, plan.pad_mode)
        padded = taken(x, tile[:cut] + tile[cut + len(plan.axes) :], inputs)
        outside = {axis: places[axis] != inputs[axis] for axis in plan.axes}
        if plan.pad_mode == "constant" and any(map(np.any, outside.values())):
            padded = padded.copy()
            for axis in plan.axes:
                padded.swapaxes(0, axis)[outside[axis]] = fill
        return patches_view(padded, windows)

    def run(x: HostArray, out: HostArray) -> None:
        work = tiles_of(all_of(out.shape), element_bytes)
        for_each_tile(lambda tile: np.copyto(out[tile], patches(x, tile)), work, x.nbytes)

    return Program(run, _held_bytes(*starts))


def _held_bytes(*tables: HostArray | Weights | None) -> int:
    return sum(table.nbytes for table in tables if table is not None)


def _shown(window: Window, table: Starts, windows: slice, taps: slice) -> tuple[HostArray, Window]:
    """Positions that hold some taps of some windows, and the same windows over those positions."""
    grid, count = shape_of((windows, taps))
    starts = starts_of(window, windows) if table is None else table[windows]
    starts = starts + taps.start * window.dilation
    size = (grid - 1) * window.stride + (count - 1) * window.dilation + 1
    if size <= grid * count and (table is None or (np.diff(starts) == window.stride).all()):
        return starts[0] + np.arange(size), window._replace(
            size=size, taps=count, before=0, grid=grid
        )
    # The steps differ, or the gaps may be huge, so each window gets its own positions.
    places = np.add.outer(starts, np.arange(count) * window.dilation).reshape(-1)
    return places, Window(len(places), count, count, 1, 0, grid)


class _FoldStep(NamedTuple):
    """Along one axis."""

    windows: slice
    taps: slice
    placed: Window  # the same, over the tile


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    sums, cut = plan.sums(source.dtype_name, target.dtype_name), plan.axes[-1] + 1
    channel_axes = [1] * (len(target.shape) - cut)
    table = outer_product(plan.weights.arrays()).astype(sums) if plan.weights else None
    slack, starts = plan.slack(sums), plan.starts()
    has_zeros = bool(plan.weights and (plan.mean or plan.weights.has_zeros()))

    def steps(x: HostArray, tile: Tile) -> Iterator[tuple[dict[int, Window], HostArray, HostArray]]:
        """The windows over the tile, the patches and the weights of each step."""
        along_axes = map(_steps, plan.windows, starts, [tile[axis] for axis in plan.axes])
        for step in itertools.product(*along_axes):
            windows, taps, placed = zip(*step, strict=True)
            grid = replaced(tile, dict(zip(plan.axes, windows, strict=True)))
            weights = np.ones((), sums) if table is None else table[taps]
            yield (
                dict(zip(plan.axes, placed, strict=True)),
                x[(*grid[:cut], *taps, *grid[cut:])],
                weights.reshape((*weights.shape, *channel_axes)),
            )

    def place(x: HostArray, tile: Tile, out: HostArray) -> None:
        out[...] = 0
        for placed, patches, _ in steps(x, tile):
            patches_view(out, placed)[...] = patches

    def summed(x: HostArray, tile: Tile, shape: Shape, scale: float = 1) -> HostArray:
        total = np.zeros(shape, sums)
        if plan.mean:
            spatial = with_sizes((1,) * len(shape), plan.axes, [shape[a] for a in plan.axes])
            received = np.zeros(spatial, sums)
            for placed, _, weights in steps(x, tile):
                _add_to(patches_view(received, placed), weights)
            received[received == 0] = 1
        for placed, terms, weights in steps(x, tile):
            if source.dtype_name != sums:
                terms = widen(terms, source.dtype_name, sums)
            if scale != 1:
                terms = terms * scale
            if plan.weights:
                if plan.mean:  # weights that add up to 1 keep the sum within the float's range
                    weights = weights / patches_view(received, placed)
                terms = terms * weights
                if has_zeros and not weights.all():  # or a NaN would pass through a zero weight
                    np.copyto(terms, 0, where=weights == 0)
            _add_to(patches_view(total, placed), terms)
        if plan.mean and not plan.weights:
            total /= received
        return total

    def add(x: HostArray, tile: Tile, out: HostArray) -> None:
        total = summed(x, tile, out.shape)
        if source.dtype_name in REACH_THE_LIMIT:
            mend_overflows(total, target.dtype_name, slack, partial(summed, x, tile, out.shape))
        narrow(total, out, target.dtype_name)

    fill = place if plan.only_moves(source.dtype_name, target.dtype_name) else add

    def run(x: HostArray, out: HostArray) -> None:
        work = tiles_of(
            all_of(out.shape), out.itemsize if fill is place else 3 * np.dtype(sums).itemsize
        )
        for_each_tile(lambda tile: fill(x, tile, out[tile]), work, x.nbytes)

    return Program(run, _held_bytes(table, plan.weights, *starts))


def _add_to(total: HostArray, terms: HostArray) -> None:
    if total.shape[-1] > SHORT_LOOP or total.shape != terms.shape:
        total += terms
        return
    for channel in range(total.shape[-1]):
        total[..., channel] += terms[..., channel]


def _steps(window: Window, starts: Starts, image: slice) -> list[_FoldStep]:
    if starts is None:
        return _even_steps(window, image, 0)
    low, high = np.searchsorted(starts, (image.start - window.extent + 1, image.stop)).tolist()
    cuts = low + 1 + np.flatnonzero(np.diff(starts[low:high]) != window.stride)
    steps = []
    for stop, first in itertools.pairwise([high, *cuts[::-1].tolist(), low]):
        run = window._replace(before=-int(starts[first]), grid=stop - first)
        steps += _even_steps(run, image, first)
    return steps


def _even_steps(window: Window, image: slice, skipped: int) -> list[_FoldStep]:
    """One for each window or for each group of taps within a stride, whichever are fewer.

    The patches have `skipped` windows before the first of these.
    """
    _, taps, stride, dilation, before, grid = window
    steps = []

    def add(windows: range, group: range) -> None:
        """Of the `group`, only the taps that are inside the image in the first of `windows`."""
        start = windows.start * stride - before + group.start * dilation
        inside = landing(start, dilation, len(group), image.start, image.stop)
        if windows and inside:
            first = start + inside.start * dilation - image.start
            placed = window._replace(taps=len(inside), before=-first, grid=len(windows))
            some = slice(group.start + inside.start, group.start + inside.stop)
            steps.append(
                _FoldStep(slice(skipped + windows.start, skipped + windows.stop), some, placed)
            )

    together, near = max(stride // dilation, 1), touching(window, image)
    if len(near) * together <= taps:
        for index in reversed(near):
            add(range(index, index + 1), range(taps))
        return steps
    for tap in range(0, taps, together):
        group = range(tap, min(tap + together, taps))
        end = image.stop - (len(group) - 1) * dilation
        inside = landing(tap * dilation - before, stride, grid, image.start, end)
        add(inside, group)
        # A group is no wider than a stride, so each end of the image cuts it in at most one window.
        for index in (inside.start - 1, inside.stop):
            if 0 <= index < grid:
                add(range(index, index + 1), group)
    return steps
