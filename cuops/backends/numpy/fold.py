"""Fold patches, in bands of the result that stay in the cache."""

import functools
import math

import numpy as np

from cuops.backends.numpy import patch_pieces as cut
from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.patch_pieces import Piece
from cuops.backends.numpy.patch_slabs import for_any_strides, patch_slabs
from cuops.backends.numpy.pieces import Box, boxes, slices
from cuops.backends.numpy.threads import for_each
from cuops.backends.numpy.window_parts import (
    Part,
    by_window,
    clipped,
    cropped,
    windows_touching,
)
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE, sum_element
from cuops.plans.patches import Axis, FoldPatches, axes_of
from cuops.plans.windows import Window, most_terms, sweep, term_steps

_BAND_BYTES = 4 << 20  # of patches
_LEAST_SUMS = 1 << 14  # in a band, however many terms each has
_MOST_SUMS = 1 << 18
_BUFFER = 128  # elements; NumPy copies strided loops that fit its buffer, which slows long ones


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    return for_any_strides(_fold_packed, patch_slabs, plan, source, target)


def _fold_packed(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    axes = axes_of(sweep(target.shape, plan.axes, plan.windows))
    shape = tuple(axis.window.size for axis in axes)
    terms = max(math.prod(map(most_terms, plan.windows)), 1)
    cells = _BAND_BYTES // (terms * STORAGE[source.element].itemsize)
    moves = plan.only_moves(source.element, target.element)
    bands = boxes(shape, cells if moves else min(max(cells, _LEAST_SUMS), _MOST_SUMS))
    work_of, table_bytes = cut.kept_cuts(functools.partial(_cut_image_band, axes), bands)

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
