"""Fold patches, in bands of the result that stay in the cache."""

import functools
import math
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Box, boxes, slices
from cuops.backends.numpy.convert import narrow, widen_into
from cuops.backends.numpy.patches import pieces as cut
from cuops.backends.numpy.patches.pieces import Piece
from cuops.backends.numpy.patches.slabs import for_any_strides, patch_slabs
from cuops.backends.numpy.patches.weights import SeparableSums, weight_table
from cuops.backends.numpy.scratch import temporary
from cuops.backends.numpy.window_parts import cropped, disjoint_parts
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.elements import STORAGE
from cuops.plans.patches import Axis, FoldPatches, axes_of
from cuops.plans.windows import most_terms, sweep

_BAND_BYTES = 4 << 20  # of patches
_LEAST_SUMS = 1 << 14  # in a band, however many terms each has
_MOST_SUMS = 1 << 18
_BAND_ARRAYS = 5  # of sums, that a thread may hold
_BUFFER = 128  # elements; NumPy copies strided loops that fit its buffer, which slows long ones


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    return for_any_strides(_fold_packed, patch_slabs, plan, source, target)


class _Terms(NamedTuple):
    """What a program knows of the terms that it adds."""

    element: str
    weights: HostArray | None
    has_zeros: bool
    mean: bool
    received: SeparableSums | None


def _fold_packed(plan: FoldPatches, source: Layout, target: Layout) -> Program:
    axes = axes_of(sweep(target.shape, plan.axes, plan.windows))
    shape = tuple(axis.window.size for axis in axes)
    moves = plan.only_moves(source.element, target.element)
    wide = plan.sums(source.element, target.element)
    table = None
    if plan.weights:
        table, axes = weight_table(plan.weights, axes, wide)
    separable = plan.mean and not moves and (not plan.weights or plan.weights.separable)
    received = SeparableSums(plan, target.shape, wide) if separable else None
    has_zeros = bool(plan.weights and plan.weights.has_zeros())
    terms = _Terms(source.element, table, has_zeros, plan.mean, received)
    cells = _band_size(plan, source.element, moves)
    bands = boxes(shape, cells)
    work_of, table_bytes = cut.kept_cuts(functools.partial(_cut_image_band, axes), bands)
    table_bytes += sum(x.nbytes for x in (table, received, plan.weights) if x is not None)
    thread_bytes = 1 if moves else _BAND_ARRAYS * cells * STORAGE[wide].itemsize

    def run(patches: HostArray, out: HostArray) -> None:
        image = out.reshape(shape)

        def fold_band(band: Box) -> None:
            pieces, part = work_of(band)[0], image[slices(band)]
            if moves:
                _place(pieces, patches, part)
                return
            sums = part if target.element == wide else np.empty(part.shape, wide)
            _reduce(terms, band, pieces, patches, sums)
            if sums is not part:
                narrow(sums, part, target.element)

        for_each(fold_band, bands, input_bytes=patches.nbytes, thread_bytes=thread_bytes)

    return Program(run, table_bytes)


def _band_size(plan: FoldPatches, element: str, moves: bool) -> int:
    terms = max(math.prod(map(most_terms, plan.windows)), 1)
    cells = _BAND_BYTES // (terms * STORAGE[element].itemsize)
    # Sums take several calls for each piece, between which threads wait for each other.
    return cells if moves else min(max(2 * cells, _LEAST_SUMS), _MOST_SUMS)


def _cut_image_band(axes: list[Axis], band: Box) -> tuple[list[Piece], None]:
    """The pieces that fall on a band of the image, counted from the band's start."""
    windows = [cropped(axis.window, some) for axis, some in zip(axes, band, strict=True)]
    shifted = [axis._replace(window=window) for axis, window in zip(axes, windows, strict=True)]
    return list(cut.pieces(shifted, list(map(disjoint_parts, windows)))), None


def _place(pieces: list[Piece], patches: HostArray, image: HostArray) -> None:
    if sum(math.prod(loop.length for loop in piece.loops) for piece in pieces) < image.size:
        image.fill(0)
    for piece in pieces:
        cut.move(piece, image, patches, into_image=True)


def _reduce(
    terms: _Terms, band: Box, pieces: list[Piece], patches: HostArray, sums: HostArray
) -> None:
    if not terms.mean:
        _add(terms, pieces, patches, sums)
        return
    received = terms.received.over(band) if terms.received else _sum_weights(terms, pieces, sums)
    try:
        with np.errstate(all="ignore" if terms.weights is None else "raise", invalid="ignore"):
            _add(terms, pieces, patches, sums)
    except FloatingPointError:
        # A product left the float's range. Weights that add up to 1 keep the mean within it.
        _add(terms, pieces, patches, sums, np.broadcast_to(received, sums.shape).copy())
    else:
        np.divide(sums, received, sums)


@np.errstate()  # which restores the buffer's size
def _add(
    terms: _Terms,
    pieces: list[Piece],
    patches: HostArray,
    sums: HostArray,
    divisors: HostArray | None = None,
) -> None:
    """Fill `sums`. `divisors`, of the same shape, divide each weight first."""
    wide = sums.dtype.name
    np.setbufsize(_BUFFER)
    sums.fill(0)
    for piece, joined in map(_arranged, pieces):
        total, values = piece.views(sums, patches)
        if joined:
            values = _copied(values)
        if terms.element != wide:
            values = widen_into(temporary(total.shape, sums.dtype, values), values, terms.element)
        if terms.weights is not None:
            weights = _weights(piece, terms.weights, joined)
            if divisors is not None:
                weights = weights / piece.in_image(divisors)
            product = temporary(total.shape, sums.dtype, values)
            values = np.multiply(values, weights, product, order="C")
            if terms.has_zeros or divisors is not None:
                np.copyto(values, 0, where=weights == 0)
        np.add(total, values, total, order="C")


@np.errstate()
def _sum_weights(terms: _Terms, pieces: list[Piece], sums: HostArray) -> HostArray:
    """The weight that each of `sums` receives, or 1 where it receives none."""
    assert terms.weights is not None
    np.setbufsize(_BUFFER)
    received = np.zeros_like(sums)
    for piece, joined in map(_arranged, pieces):
        total = piece.in_image(received)
        np.add(total, _weights(piece, terms.weights, joined), total, order="C")
    received[received == 0] = 1
    return received


def _arranged(piece: Piece) -> tuple[Piece, bool]:
    """The piece with its loops in their fastest order, and whether to join its runs by a copy."""
    joined = piece.in_image_order()
    return joined or piece.with_long_inner_loop(), joined is not None


def _copied(values: HostArray) -> HostArray:
    """A packed copy, made a whole run at a time."""
    copy = temporary(values.shape, values.dtype, values)
    run = f"V{values.itemsize * values.shape[-1]}"
    np.copyto(copy.view(run), values.view(run))
    return copy


def _weights(piece: Piece, table: HostArray, joined: bool) -> HostArray:
    weights = piece.weights(table)
    if not joined:
        return weights
    # Only the last two loops have to join, so the others share what they repeat.
    once = [slice(None if step else 1) for step in weights.strides[:-2]]
    return np.ascontiguousarray(weights[tuple(once)])
