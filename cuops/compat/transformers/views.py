"""An image after its resizes, crops and padding, of which no pixel is made until it is drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuops.compat.transformers.kinds import assign, beside, empty_like
from cuops.compat.transformers.settings import Fill, Settings
from cuops.core.arrays import Array, dtype_name_of
from cuops.preprocessing.api import preprocess

Size = tuple[int, int]  # (height, width)

BLACK, ZERO = (0, 0, 0), None


@dataclass(frozen=True, eq=False)
class View:
    """`source` is resized to `resized`, and put at `corner` on `size` pixels of `fill`."""

    name: str
    source: "Array | View"  # (H, W, 3) bytes, or a view that is drawn as such first
    size: Size
    resized: Size
    corner: Size = (0, 0)
    resample: int | None = None  # None if the source keeps its size
    fill: Fill = BLACK

    @property
    def is_padded(self) -> bool:
        return not _holds(self.resized, (-self.corner[0], -self.corner[1]), self.size)

    @property
    def is_blank(self) -> bool:
        axes = zip(self.corner, self.resized, self.size, strict=True)
        return any(not -length < at < side for at, length, side in axes)

    @property
    def image(self) -> Array:
        return self.source.image if isinstance(self.source, View) else self.source

    def settled(self) -> "View":
        """The same picture, as the whole of its source."""
        if self.resample is None and self.corner == (0, 0) and self.size == self.resized:
            return self
        return View(self.name, self, self.size, self.size)

    def resize(self, size: Size, resample: int) -> "View":
        if min(size) < 1:
            raise ValueError(f"{self.name} is too narrow: {self.size} would be resized to {size}")
        if size == self.size:
            return self
        return replace(self.settled(), size=size, resized=size, resample=resample)

    def window(self, start: Size, size: Size, fill: Fill = BLACK) -> "View":
        """The `size` pixels from `start` on, with `fill` where they lie outside."""
        view = self
        if _holds(self.size, start, size):
            fill = self.fill
        elif not _holds(self.size, self.corner, self.resized) or (
            self.is_padded and fill != self.fill
        ):
            view = self.settled()  # or what was cut off would show again
        corner = (view.corner[0] - start[0], view.corner[1] - start[1])
        return replace(view, size=size, corner=corner, fill=fill)

    def cropped(self, s: Settings, size: Size) -> "View":
        """The centre, on black if the image is too small. Each backend rounds its own way."""
        whole = math.trunc if s.like == "torch" else math.floor
        top, left = (whole((have - want) / 2) for have, want in zip(self.size, size, strict=True))
        return self.window((top, left), size)

    def padded(self, size: Size, fill: Fill, *, centred: bool = False) -> "View":
        rows, columns = size[0] - self.size[0], size[1] - self.size[1]
        if min(rows, columns) < 0:
            raise ValueError(f"{self.name} cannot be padded to {size}: it comes to {self.size}")
        return self.window((-(rows // 2), -(columns // 2)) if centred else (0, 0), size, fill)

    def squared(self, fill: Sequence[int]) -> "View":
        return self.padded((max(self.size), max(self.size)), tuple(fill), centred=True)

    def tiles(self, size: Size) -> "list[View]":
        """Row by row. The last of each axis may be smaller."""
        (height, width), (rows, columns) = self.size, size
        return [
            self.window((top, left), (min(rows, height - top), min(columns, width - left)))
            for top in range(0, height, rows)
            for left in range(0, width, columns)
        ]

    def zeros(self) -> "View":
        """A tile of this size that only fills up a batch."""
        return View(self.name, self.image, self.size, (1, 1), self.size, fill=ZERO)


def _holds(outer: Size, start: Size, size: Size) -> bool:
    return all(0 <= at <= side - n for side, at, n in zip(outer, start, size, strict=True))


def drawn(s: Settings, views: list[View]) -> Array | list[Array]:
    """Normalised, with channels first: one array, or a list if the sizes differ."""
    if len({view.size for view in views}) > 1:
        return [drawn(s, [view])[0] for view in views]
    fills = [view.fill for view in views if view.is_padded and not view.is_blank]
    fill = ZERO if ZERO in fills else next(iter(fills), BLACK)
    views = [
        view.settled() if view.is_padded and view.fill != fill and not view.is_blank else view
        for view in views
    ]
    values, zero = s.values()
    if s.do_flip_channel_order:
        values["channel_order"] = (2, 1, 0)
    pad_value = zero if fill is ZERO else fill
    batch = _placed(s, views, sources(s, views), pad_value=pad_value, channels_first=True, **values)
    for m, view in enumerate(views):
        if view.is_blank:
            pixel = np.subtract(view.fill or zero, zero) * values.get("rescale", 1)
            pixel = pixel.astype(dtype_name_of("the batch", batch))[:, None, None]
            assign(batch[m], beside(pixel, batch))
    return batch


def sources(s: Settings, views: Sequence[View]) -> list[Array]:
    """The bytes that each view resizes. A view among the sources is drawn once."""
    inner = list(dict.fromkeys(view.source for view in views if isinstance(view.source, View)))
    made = {}
    for view, source in zip(inner, sources(s, inner) if inner else [], strict=True):
        if view.resample is None and not view.is_padded:
            (top, left), (height, width) = view.corner, view.size
            made[view] = source[-top : height - top, -left : width - left]
        else:
            made[view] = _placed(s, [view], [source], pad_value=view.fill)[0]
            if view.is_blank:
                assign(made[view], beside(np.array(view.fill, np.uint8), source))
    return [made[view.source] if isinstance(view.source, View) else view.source for view in views]


def _placed(s: Settings, views: list[View], images: list[Array], **values: Any) -> Array:
    """Since `preprocess` makes no output without a pixel, a blank one gets a stray first pixel."""
    rows = [
        (image[:1, :1], (1, 1), (0, 0)) if view.is_blank else (image, view.resized, view.corner)
        for view, image in zip(views, images, strict=True)
    ]
    arrays, resized, corner = map(list, zip(*rows, strict=True))
    resample = next((view.resample for view in views if view.resample is not None), None)
    options = {"input_channels_first": False, **s.sampling(resample), **values}
    return preprocess(arrays, views[0].size, resized=resized, corner=corner, **options)


def mask(sizes: Sequence[Size], canvas: View, dtype: Any = np.int64) -> Array:
    """Ones over each size, from the top left of `canvas`. It is made on the images' device."""
    levels = beside(np.array([0, 1], dtype), canvas.image)
    masks = empty_like(levels, (len(sizes), *canvas.size))
    assign(masks, levels[:1])
    for m, (height, width) in enumerate(sizes):
        if height:
            assign(masks[m, :height, :width], levels[1:])
    return masks
