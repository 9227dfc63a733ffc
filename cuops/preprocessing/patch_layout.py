"""Where `preprocess_patches` puts each pixel: rows of patches, image after image."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cuops.core.arguments import integer
from cuops.core.backends import Buffer
from cuops.core.shapes import Shape
from cuops.preprocessing.geometry import Integers

_PIXELS_LAST = "THWC"
_MOST_ELEMENTS = 2**62


@dataclass(frozen=True, eq=False)
class PatchLayout:
    """Each output is one frame. Each array has a row for each output.

    A position y has three digits: ``y // (patch * merge)``, ``y // patch % merge`` and
    ``y % patch``, and so has x. Element (y, x, c) of output m lies in the flat result at
    ``starts[m] + c * channel_stride``, plus the digits of y times `y_strides`, plus those of x
    times `x_strides`. It is written ``copies[m]`` times, `frame_stride` apart.
    """

    patch: int
    merge: int
    frames: int
    channels: int
    order: str  # of a row's axes, with all four letters
    rows: Shape  # the result's shape, but for its last axis
    grids: Integers  # [M, 2]: patches down and across
    first_rows: Integers
    times: Integers  # the first place along a row's time axis
    copies: Integers
    zero_rows: Integers  # that follow the output's own, and that are written with it

    @property
    def row_shape(self) -> Shape:
        lengths = {"C": self.channels, "T": self.frames, "H": self.patch, "W": self.patch}
        return tuple([lengths[axis] for axis in self.order])

    @property
    def row_length(self) -> int:
        return math.prod(self.row_shape)

    @property
    def shape(self) -> Shape:
        return (*self.rows, self.row_length)

    @property
    def channel_stride(self) -> int:
        return self._stride("C")

    @property
    def frame_stride(self) -> int:
        return self._stride("T")

    @property
    def y_strides(self) -> tuple[Integers, int, int]:
        """The first has a value for each output."""
        line = self.merge * self.row_length
        return self.grids[:, 1] * line, line, self._stride("H")

    @property
    def x_strides(self) -> tuple[int, int, int]:
        return self.merge**2 * self.row_length, self.row_length, self._stride("W")

    @property
    def starts(self) -> Integers:
        return self.first_rows * self.row_length + self.times * self.frame_stride

    @property
    def zeros(self) -> tuple[Integers, Integers]:
        """Where each output's run of zeros starts in the flat result, and its length."""
        ends = self.first_rows + self.grids[:, 0] * self.grids[:, 1]
        return ends * self.row_length, self.zero_rows * self.row_length

    def _stride(self, axis: str) -> int:
        return math.prod(self.row_shape[self.order.index(axis) + 1 :])

    def pixels_last(self, result: Buffer) -> Buffer:
        """A view of the packed result as ``(rows, frames, patch, patch, C)``."""
        rows = result.reshape(-1, *self.row_shape)
        return rows.transpose(0, *[1 + self.order.index(axis) for axis in _PIXELS_LAST])

    def with_pixels_last(self, channels: int) -> Self:
        return replace(self, order=_PIXELS_LAST, channels=channels)

    def views(self, result: Buffer, m: int) -> tuple[Buffer, Buffer]:
        """Output m in the packed result, as (copy, y's digits, x's digits, C), and its zeros."""
        (down, across), first, merge = self.grids[m].tolist(), int(self.first_rows[m]), self.merge
        rows, end = result.reshape(-1, self.row_length), first + down * across
        own = rows[first:end].reshape(down // merge, across // merge, merge, merge, *self.row_shape)
        t, h, w, c = (4 + self.order.index(axis) for axis in _PIXELS_LAST)
        copies = slice(int(self.times[m]), int(self.times[m] + self.copies[m]))
        return own.transpose(t, 0, 2, h, 1, 3, w, c)[copies], rows[
            end : end + int(self.zero_rows[m])
        ]

    def repeated(self, count: int) -> Self:
        """For `count` results that follow one another."""
        firsts = np.add.outer(math.prod(self.rows) * np.arange(count), self.first_rows).ravel()
        return replace(
            self,
            rows=(count, *self.rows),
            grids=np.tile(self.grids, (count, 1)),
            first_rows=firsts,
            times=np.tile(self.times, count),
            copies=np.tile(self.copies, count),
            zero_rows=np.tile(self.zero_rows, count),
        )


def checked_layout(
    resized: Integers, lengths: Integers, channels: int, arguments: tuple[Any, ...]
) -> tuple[PatchLayout, Integers]:
    """The layout for images of `lengths` frames each, and each image's ``(t, gh, gw)``."""
    patch, merge, frames = map(integer, ("patch", "merge", "frames"), arguments)
    order, pad_to = _checked_order(arguments[3], frames), arguments[4]
    if np.count_nonzero(bad := resized % (patch * merge)):
        m = bad.any(axis=1).argmax()
        raise ValueError(
            f"resized[{m}] must have a height and width that are multiples of patch * merge, "
            f"{patch * merge}, got {tuple(resized[m].tolist())}"
        )
    grid = np.empty((len(resized), 3), np.int64)
    grid[:, 0], grid[:, 1:] = -(-lengths // frames), resized // patch
    counts = grid.prod(axis=1, dtype=np.float64)  # which cannot wrap around
    if pad_to is not None and (over := counts > (pad_to := integer("pad_to", pad_to))).any():
        m = over.argmax()
        raise ValueError(
            f"images[{m}] must have at most pad_to={pad_to} patches, got {counts[m]:.0f}, in a "
            f"grid of {tuple(grid[m].tolist())}; pass a smaller resized[{m}] or a larger pad_to"
        )
    total = float(counts.sum()) if pad_to is None else len(grid) * pad_to
    if total * max(channels, 1) * frames * patch**2 >= _MOST_ELEMENTS:
        raise MemoryError(f"a result of {total:.0f} patches of {patch} pixels a side is too large")
    counts = counts.astype(np.int64)
    room = counts if pad_to is None else np.full(len(grid), pad_to)
    image = np.arange(len(grid)).repeat(lengths)  # of each output
    frame = np.arange(len(image)) - (lengths.cumsum() - lengths)[image]
    (group, times), is_last = np.divmod(frame, frames), frame == lengths[image] - 1
    grids = grid[image, 1:]
    layout = PatchLayout(
        patch,
        merge,
        frames,
        channels,
        order,
        rows=(int(total),) if pad_to is None else (len(grid), pad_to),
        grids=grids,
        first_rows=(room.cumsum() - room)[image] + group * grids[:, 0] * grids[:, 1],
        times=times,
        copies=np.where(is_last, frames - times, 1),
        zero_rows=(room - counts)[image] * is_last,
    )
    return layout, grid


def _checked_order(order: Any, frames: int) -> str:
    letters = order.upper() if isinstance(order, str) else ""
    if "".join(sorted(letters)) not in ("CHTW", "CHW"):
        raise (ValueError if isinstance(order, str) else TypeError)(
            "order must have each of the letters C, H and W once, and perhaps T, as 'CTHW' and "
            f"'HWC' do, got {order!r}"
        )
    if "T" not in letters and frames > 1:
        raise ValueError(f"order must have a T with frames={frames}, got {order!r}")
    return letters if "T" in letters else f"T{letters}"
