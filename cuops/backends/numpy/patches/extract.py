"""Extract patches, in bands of the result that stay in the cache."""

import math

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Box, Slices, boxes, slices
from cuops.backends.numpy.patches import pieces as cut
from cuops.backends.numpy.patches.padding import axis_pieces, gather_patches, mirrors_again
from cuops.backends.numpy.patches.pieces import Piece
from cuops.backends.numpy.patches.slabs import for_any_strides, image_slabs
from cuops.backends.numpy.window_parts import windows_inside
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.elements import STORAGE
from cuops.plans.patches import ExtractPatches, axes_of
from cuops.plans.windows import Window, sweep

_BAND_BYTES = 4 << 20  # of patches
_LEAST_RUN = 1 << 12  # channels are not split finer


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program:
    if mirrors_again(plan):
        return gather_patches(plan, target)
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
        placed = [axis_pieces(a, some, plan.pad_mode) for a, some in zip(axes, band, strict=True)]
        filled = _borders([a.window for a in axes], band) if plan.pad_mode == "constant" else []
        return list(cut.joined(placed)), filled

    work_of, table_bytes = cut.kept_cuts(cut_band, bands)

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
