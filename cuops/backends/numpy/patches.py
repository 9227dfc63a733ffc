"""Extract and fold patches, in bands of the result that stay in the cache."""

import functools
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from cuops.backends.numpy import patch_pieces as cut
from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.patch_pieces import Piece
from cuops.backends.numpy.patch_slabs import for_any_strides, image_slabs, patch_slabs
from cuops.backends.numpy.pieces import Box, boxes, slices
from cuops.backends.numpy.threads import for_each
from cuops.backends.numpy.window_parts import (
    Part,
    by_window,
    clipped,
    cropped,
    windows_inside,
    windows_touching,
)
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE, sum_element
from cuops.plans.patches import Axis, ExtractPatches, FoldPatches, axes_of
from cuops.plans.windows import Window, most_terms, sweep, term_steps

_BAND_BYTES = 4 << 20  # of patches
_LEAST_RUN = 1 << 12  # channels are not split finer
_LEAST_SUMS = 1 << 14  # in a band, however many terms each has
_MOST_SUMS = 1 << 18
_BUFFER = 128  # elements; NumPy copies strided loops that fit its buffer, which slows long ones
_KEPT_PIECES = 2048  # a program cuts any more afresh in each call
_PIECE_BYTES = 512

Slices = tuple[slice, ...]
T = TypeVar("T")


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    return for_any_strides(_extract_packed, image_slabs, plan, source, target)


def _extract_packed(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    swept = sweep(source.shape, plan.axes, plan.windows)
    axes = axes_of(swept)
    dtype = STORAGE[source.element]
    fill = np.frombuffer(plan.fill * (dtype.itemsize // len(plan.fill)), dtype).reshape(())
    grid = tuple(axis.window.grid for axis in axes)
    taps = math.prod(window.taps for window in swept.windows)
    cells = max(_BAND_BYTES // (taps * dtype.itemsize), min(swept.inner, _LEAST_RUN))
    bands = boxes(grid, cells)

    def cut_band(band: Box) -> tuple[list[Piece], list[Slices]]:
        windows = [axis.window for axis in axes]
        parts = [clipped(w, some, range(w.taps)) for w, some in zip(windows, band, strict=True)]
        return list(cut.pieces(axes, parts)), _borders(windows, band)

    work_of, table_bytes = _kept(cut_band, bands)

    def run(image: HostArray, out: HostArray) -> None:
        patches = out.reshape(*grid[:-1], taps, swept.inner)

        def copy_band(band: Box) -> None:
            pieces, borders = work_of(band)
            for border in borders:
                patches[border] = fill
            for piece in pieces:
                cut.move(piece, image, patches, into_image=False)

        for_each(copy_band, bands)

    return Program(run, table_bytes)


def _borders(windows: list[Window], band: Box) -> list[Slices]:
    """The slabs of a band of ``[*grid, taps, inner]`` whose patches reach into the padding."""
    borders = []
    for axis, (window, some) in enumerate(zip(windows, band, strict=True)):
        inside = windows_inside(window, some, range(window.taps))
        for border in filter(
            None, (range(some.start, inside.start), range(inside.stop, some.stop))
        ):
            *grid, inner = slices((*band[:axis], border, *band[axis + 1 :]))
            borders.append((*grid, slice(None), inner))
    return borders


def _kept(
    cut_band: Callable[[Box], tuple[list[Piece], T]], bands: list[Box]
) -> tuple[Callable[[Box], tuple[list[Piece], T]], int]:
    """`cut_band` with its first results remembered, and the bytes that they take."""
    kept, count = {}, 0
    for band in bands:
        work = cut_band(band)
        if count + len(work[0]) >= _KEPT_PIECES:
            break
        kept[band] = work
        count += len(work[0]) + 1
    return lambda band: kept.get(band) or cut_band(band), (count + len(bands)) * _PIECE_BYTES


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    return for_any_strides(_fold_packed, patch_slabs, plan, source, target)


def _fold_packed(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    axes = axes_of(sweep(target.shape, plan.axes, plan.windows))
    shape = tuple(axis.window.size for axis in axes)
    terms = max(math.prod(map(most_terms, plan.windows)), 1)
    cells = _BAND_BYTES // (terms * STORAGE[source.element].itemsize)
    moves = plan.only_moves(source.element, target.element)
    bands = boxes(shape, cells if moves else min(max(cells, _LEAST_SUMS), _MOST_SUMS))
    work_of, table_bytes = _kept(functools.partial(_cut_image_band, axes), bands)

    def run(patches: HostArray, out: HostArray) -> None:
        image = out.reshape(shape)

        def fold_band(band: Box) -> None:
            pieces, coverage = work_of(band)
            part = image[slices(band)]
            if moves:
                _place(pieces, patches, part)
            else:
                divisors = _term_counts(coverage) if plan.mean else None
                _add(pieces, patches, source.element, part, target.element, divisors)

        for_each(
            fold_band,
            bands,
            input_bytes=patches.nbytes,
            thread_bytes=1 if moves else 20 * _MOST_SUMS,
        )

    return Program(run, table_bytes)


Coverage = list[tuple[Window, list[Part]]]


def _cut_image_band(axes: list[Axis], band: Box) -> tuple[list[Piece], Coverage]:
    """The pieces that fall on a band of the image, counted from the band's start."""
    windows = [cropped(axis.window, some) for axis, some in zip(axes, band, strict=True)]
    parts = list(map(_disjoint_parts, windows))
    shifted = [axis._replace(window=window) for axis, window in zip(axes, windows, strict=True)]
    return list(cut.pieces(shifted, parts)), list(zip(windows, parts, strict=True))


def _disjoint_parts(window: Window) -> list[Part]:
    """Parts that name no position twice, and between them give each its taps in ascending order."""
    taps = range(window.taps)
    windows = windows_touching(window, range(window.grid), taps)
    if most_terms(window) == 1:
        return clipped(window, windows, taps)
    together = term_steps(window)[0]
    if len(windows) <= ceil_div(window.taps, together):
        return by_window(window, windows[::-1], taps)
    groups = (taps[first : first + together] for first in taps[::together])
    return [part for group in groups for part in clipped(window, windows, group)]


def _place(pieces: list[Piece], patches: HostArray, image: HostArray) -> None:
    if sum(math.prod(loop.length for loop in piece.loops) for piece in pieces) < image.size:
        image.fill(0)
    for piece in pieces:
        cut.move(piece, image, patches, into_image=True)


def _add(
    pieces: list[Piece],
    patches: HostArray,
    element: str,
    image: HostArray,
    result: str,
    divisors: HostArray | None,
) -> None:
    wide = sum_element(element, result)
    sums = image if result == wide else np.empty(image.shape, wide)
    sums.fill(0)
    for piece in pieces:
        total, terms = piece.with_long_inner_loop().views(sums, patches)
        _add_in_place(total, terms if element == wide else widen(terms, element, wide))
    if divisors is not None:
        np.divide(sums, divisors.reshape(sums.shape), sums, dtype=sums.dtype)
    if sums is not image:
        narrow(sums, image, result)


@np.errstate()  # which restores the buffer's size
def _add_in_place(total: HostArray, terms: HostArray) -> None:
    np.setbufsize(_BUFFER)
    np.add(total, terms, total, order="C")


def _term_counts(coverage: Coverage) -> HostArray:
    """How many terms each element of a band has, or 1 where it has none."""
    counts = np.ones(1)
    for window, parts in reversed(coverage):
        along = np.zeros(window.size)
        for piece in cut.pieces([Axis(window, 1, 0, 0)], [parts]):
            piece.views(along, along)[0] += 1
        counts = np.multiply.outer(np.maximum(along, 1), counts).ravel()
    return counts
