"""Cut the map between an image and its patches into pieces that are strided views of both.

A piece is a range of windows by a range of taps along every axis, all inside the image. So the
padding is never built, and one NumPy call moves or adds a whole piece.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.boxes import Box
from cuops.backends.numpy.window_parts import Part
from cuops.plans.patches import Axis

_LONG_LOOP = 16  # NumPy's cost for each inner loop outweighs the work of a shorter one
_SHORT_SUMS = range(8, 256)  # runs that are quicker to copy together than to add where they lie
_LONG_RUN = 256  # bytes
_FEW_ELEMENTS = 3
_WORD_BYTES = (1, 2, 4, 8)
_LEAST_CALL = 2048  # items that are worth a NumPy call of their own
_KEPT_PIECES = 2048  # a program cuts any more afresh in each call
_PIECE_BYTES = 512

T = TypeVar("T")


class Loop(NamedTuple):
    length: int
    image_step: int
    patch_step: int
    weight_step: int = 0


class Piece(NamedTuple):
    """Where a piece starts in each array, and its loops, the fastest last. All in elements."""

    image_start: int
    patch_start: int
    loops: list[Loop]
    weight_start: int = 0

    def views(self, image: HostArray, patches: HostArray, run: int = 0) -> list[HostArray]:
        """The piece in both packed arrays. With `run`, an item is that many elements' bytes."""
        shape = [loop.length for loop in self.loops]
        views = []
        for side, x, start in ((1, image, self.image_start), (2, patches, self.patch_start)):
            size = x.itemsize
            dtype = _opaque(run * size) if run else x.dtype
            strides = [loop[side] * size for loop in self.loops]
            views.append(np.ndarray(shape, dtype, x, start * size, strides))
        return views

    def in_image(self, image: HostArray) -> HostArray:
        return self._view(image, self.image_start, [loop.image_step for loop in self.loops])

    def weights(self, table: HostArray) -> HostArray:
        """The weight of each element of `views`."""
        return self._view(table, self.weight_start, [loop.weight_step for loop in self.loops])

    def _view(self, x: HostArray, start: int, steps: list[int]) -> HostArray:
        shape, size = [loop.length for loop in self.loops], x.itemsize
        return np.ndarray(shape, x.dtype, x, start * size, [step * size for step in steps])

    def in_image_order(self) -> "Piece | None":
        """The same piece in the image's order, if that joins runs that are slow one by one."""
        loops = sorted(self.loops, key=lambda loop: -loop.image_step)
        run = self.loops[-1]
        joins = len(loops) > 1 and loops[-1] is run and loops[-2].image_step == run.length
        return self._replace(loops=loops) if joins and run.length in _SHORT_SUMS else None

    def with_long_inner_loop(self) -> "Piece":
        """The same piece, with a loop innermost that is long enough to be fast."""
        for index, loop in reversed(list(enumerate(self.loops))):
            if loop.length >= _LONG_LOOP:
                return self._replace(loops=[*self.loops[:index], *self.loops[index + 1 :], loop])
        return self


@functools.cache
def _opaque(size: int) -> np.dtype[Any]:
    return np.dtype(f"u{size}" if size in _WORD_BYTES else f"V{size}")


def pieces(axes: Sequence[Axis], parts: Sequence[list[Part]]) -> Iterator[Piece]:
    """A piece for each choice of one part on every axis, in row-major order."""
    return joined([[place(axis, p) for p in some] for axis, some in zip(axes, parts, strict=True)])


def joined(placed: Sequence[Iterable[Piece]]) -> Iterator[Piece]:
    """The same, from parts that are placed already."""
    for choice in itertools.product(*placed):
        image_starts, patch_starts, loops, weight_starts = zip(*choice, strict=True)
        merged = _merged(itertools.chain(*loops))
        yield Piece(sum(image_starts), sum(patch_starts), merged, sum(weight_starts))


def place(axis: Axis, part: Part) -> Piece:
    window, index, tap = axis.window, part.windows.start, part.taps.start
    loops = (
        Loop(len(part.windows), window.stride * axis.image_step, axis.grid_step),
        Loop(len(part.taps), window.dilation * axis.image_step, axis.tap_step, axis.weight_step),
    )
    return Piece(
        part.first_position(window) * axis.image_step,
        index * axis.grid_step + tap * axis.tap_step,
        [loop for loop in loops if loop.length > 1],
        tap * axis.weight_step,
    )


def _merged(loops: Iterator[Loop]) -> list[Loop]:
    """The fewest loops, in the patches' order. The last is a run, or has length 1."""
    merged = [Loop(1, 1, 1)]
    for loop in sorted(loops, key=lambda loop: loop.patch_step):
        length, image_step, patch_step, weight_step = merged[-1]
        weight_step = weight_step if length > 1 else loop.weight_step
        if loop[1:] == (length * image_step, length * patch_step, length * weight_step):
            merged[-1] = Loop(length * loop.length, image_step, patch_step, weight_step)
        else:
            merged.append(loop)
    return merged[::-1]


def kept_cuts(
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


def move(piece: Piece, image: HostArray, patches: HostArray, *, into_image: bool) -> None:
    """Copy a piece's bits from one array to the other."""
    *loops, run = piece.loops
    size = run.length * image.itemsize
    # A run moves best as one item, unless it is long, or a few elements that make up no word.
    if size >= _LONG_RUN or (run.length <= _FEW_ELEMENTS and size not in _WORD_BYTES):
        views = piece.views(image, patches, 1)
    else:
        views = piece._replace(loops=loops).views(image, patches, run.length)
    target, source = views if into_image else views[::-1]
    _copy_in_long_loops(source, target)


def _copy_in_long_loops(source: HostArray, target: HostArray) -> None:
    """NumPy puts the target's fastest axis innermost however short it is, so loop over those."""
    order = sorted(range(target.ndim), key=target.strides.__getitem__)
    short = list(itertools.takewhile(lambda axis: target.shape[axis] < _LONG_LOOP // 2, order))
    calls = [target.shape[axis] for axis in short]
    if not short or math.prod(calls) * _LEAST_CALL > target.size:
        np.copyto(target, source)
        return
    target, source = target.transpose(order), source.transpose(order)
    for index in itertools.product(*map(range, calls)):
        np.copyto(target[index], source[index])
