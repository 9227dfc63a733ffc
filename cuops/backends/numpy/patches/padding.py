"""Patches whose padding repeats the image.

Padding that mirrors once, or repeats an edge, is a strided view of the image, so it is cut into
pieces like the inside. Padding that mirrors again and again is gathered by index.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Box, boxes, slices
from cuops.backends.numpy.patches.pieces import Piece, place
from cuops.backends.numpy.window_parts import clipped, cropped
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.padding import Edge, inputs_at, reached
from cuops.plans.patches import Axis, ExtractPatches
from cuops.plans.windows import Window

_GATHERED = 1 << 16  # elements at a time
_INDEX_BYTES = 64  # of temporaries for each


class Stretch(NamedTuple):
    """Positions of a padded axis, of which the i-th shows element ``first + i * step``."""

    places: range
    first: int
    step: int

    @property
    def ends(self) -> tuple[int, int]:
        return self.first, self.first + (len(self.places) - 1) * self.step


def _stretches(window: Window, windows: range, edge: Edge) -> list[Stretch]:
    """What `windows` reach before, inside and after the axis, if it is mirrored only once."""
    places, size = reached(window, windows), window.size
    before = range(places.start, min(places.stop, 0))
    inside = range(max(places.start, 0), min(places.stop, size))
    after = range(max(places.start, size), places.stop)
    stretches = [Stretch(inside, inside.start, 1)]
    if edge == "edge":
        stretches += [Stretch(before, 0, 0), Stretch(after, size - 1, 0)]
    elif edge != "constant":
        repeats_end = edge == "symmetric"
        stretches += [
            Stretch(before, -before.start - repeats_end, -1),
            Stretch(after, 2 * (size - 1) + repeats_end - after.start, -1),
        ]
    return [stretch for stretch in stretches if stretch.places]


def axis_pieces(axis: Axis, windows: range, edge: Edge) -> Iterator[Piece]:
    """One axis's share of the pieces that hold all of `windows`, except constant padding."""
    for places, first, step in _stretches(axis.window, windows, edge):
        along = axis._replace(
            window=cropped(axis.window, places), image_step=step * axis.image_step
        )
        for part in clipped(along.window, windows, range(axis.window.taps)):
            piece = place(along, part)
            yield piece._replace(image_start=piece.image_start + first * axis.image_step)


def elements_read(window: Window, windows: range, edge: Edge) -> range:
    """A stretch of the axis that gives `windows` the same padding as the whole axis does."""
    places = reached(window, windows)
    ends = [end for stretch in _stretches(window, windows, edge) for end in stretch.ends]
    if edge != "constant":
        ends += [0] * (places.start < 0) + [window.size - 1] * (places.stop > window.size)
    return range(min(ends), max(ends) + 1) if ends else range(0)


def mirrors_again(plan: ExtractPatches) -> bool:
    """Whether some padding is longer than the axis that it mirrors."""
    return any(
        not 0 <= end < window.size
        for window in plan.windows
        for stretch in _stretches(window, range(window.grid), plan.pad_mode)
        for end in stretch.ends
    )


def gather_patches(plan: ExtractPatches, target: Layout) -> Program:
    cut, count = plan.axes[-1] + 1, len(plan.axes)
    bands = boxes(target.shape, _GATHERED)

    def run(image: HostArray, out: HostArray) -> None:
        def gather_band(band: Box) -> None:
            along = np.ix_(*[np.arange(some.start, some.stop) for some in band[: cut + count]])
            index: list[Any] = list(along[:cut])
            for axis, window, taps in zip(plan.axes, plan.windows, along[cut:], strict=True):
                places = index[axis] * window.stride - window.before + taps * window.dilation
                index[axis] = inputs_at(places, window.size, plan.pad_mode)
            index += slices(band[cut + count :])
            out[slices(band)] = image[tuple(index)]

        for_each(gather_band, bands, thread_bytes=_GATHERED * _INDEX_BYTES)

    return Program(run)
