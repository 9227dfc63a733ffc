"""Where each output of `preprocess` comes from: its image, its box and its flip, all at once."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import is_set
from cuops.core.arrays import library_of
from cuops.core.shapes import Shape
from cuops.core.transfer import host_table
from cuops.resample.plan import Resample, Rule
from cuops.resample.spans import Spans, unchecked_spans

Integers = NDArray[np.int64]
Boxes = NDArray[np.float64]

_NUMBERS = frozenset({bool, int, float})
_LEAST_PHOTOGRAPH = 16  # pixels along each side; of a smaller image, a part of one may be meant


@dataclass(frozen=True, eq=False)
class Geometry:
    """M outputs from N images. Each array but `image_sizes` has a row for each output."""

    size: Shape  # (height, width)
    image_sizes: Integers  # [N, 2]
    image_index: Integers
    has_boxes: bool
    boxes: Boxes  # left, top, right, bottom; by default the whole image
    resized: Integers  # the size to which the box is resized
    corner: Integers  # where that starts in the output, before the flip; a crop's is negative
    flip: NDArray[np.bool_]

    def placements(self, outputs: Any) -> NDArray[Any]:
        """A row for each of `outputs`. Equal rows mean the same resize, in the same place."""
        sizes = self.image_sizes[self.image_index[outputs]]
        return np.hstack([sizes, self.boxes[outputs], self.resized[outputs], self.corner[outputs]])

    def select(self, outputs: Any, images: slice) -> Self:
        """Some of the outputs, which all come from this run of the images."""
        some = self._with_rows(outputs)
        index = some.image_index - images.start
        return replace(some, image_sizes=self.image_sizes[images], image_index=index)

    def repeated(self, count: int) -> Self:
        """The same outputs from each of `count` sets of images."""
        every = self._with_rows(np.tile(np.arange(len(self.image_index)), count))
        index = np.add.outer(len(self.image_sizes) * np.arange(count), self.image_index).ravel()
        return replace(every, image_sizes=np.tile(self.image_sizes, (count, 1)), image_index=index)

    def _with_rows(self, outputs: Any) -> Self:
        tables = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "image_sizes"}
        return replace(
            self, **{k: v[outputs] for k, v in tables.items() if isinstance(v, np.ndarray)}
        )

    def resize(self, m: int, rule: Rule, result: str) -> tuple[Resample, Shape]:
        """Output m's resize, of only what a crop keeps, and where that starts in the output."""
        source = tuple(self.image_sizes[self.image_index[m]].tolist())
        resized, corner = tuple(self.resized[m].tolist()), self.corner[m].tolist()
        if self.has_boxes:
            left, top, right, bottom = self.boxes[m].tolist()
            boxed = rule.in_box(((top, bottom), (left, right)))
            assert boxed is not None  # `preprocess` refuses boxes for the other rules
            rule = boxed
        axes = zip(resized, corner, self.size, strict=True)
        kept = tuple([range(max(-at, 0), min(size - at, n)) for n, at, size in axes])
        if kept != rule.outputs(resized):
            rule = replace(rule, kept=kept)
        return Resample(rule, (0, 1), source, resized, result), tuple([max(at, 0) for at in corner])

    def spans(self, m: int, rule: Rule) -> tuple[Spans, ...]:
        """From its image's rows and columns to those of output m, cropped, padded and flipped."""
        request, corner = self.resize(m, rule, "float64")
        resized = request.rule.spans(request.source, request.target)
        rows, columns = (np.arange(n) - at for n, at in zip(self.size, corner, strict=True))
        return tuple(map(_placed, resized, (rows, columns[::-1] if self.flip[m] else columns)))


def _placed(spans: Spans, outputs: NDArray[np.int64]) -> Spans:
    """The spans of these outputs. One that `spans` lacks is padding, and has no weights."""
    nearest = outputs.clip(0, spans.output_size - 1)
    weights = spans.weights[nearest] * (nearest == outputs)[:, None]
    return unchecked_spans(spans.starts[nearest], weights, spans.input_size)


def checked_boxes(
    boxes: Any, box_index: Any, sizes: Integers, normalized: Any
) -> tuple[Boxes, Integers]:
    """Each output's box and image. Without `boxes`, they are the whole images."""
    scales = is_set("normalized_boxes", normalized)
    if boxes is None:
        if box_index is not None:
            raise ValueError(f"box_index must be None without boxes, got {box_index!r}")
        whole = np.zeros((len(sizes), 4))
        whole[:, 2:] = sizes[:, ::-1]
        return whole, np.arange(len(sizes))
    table = on_host("boxes", boxes, "iuf", "real numbers")
    if table.shape[1:] != (4,) and table.shape != (0,):
        raise ValueError(
            "boxes must have shape (M, 4), with (left, top, right, bottom) in each row, "
            f"got shape {table.shape}{'; for one box, pass [box]' * (table.shape == (4,))}"
        )
    step = 2.0**-10 if table.dtype == np.float16 else 2.0**-23  # of rounding; Pillow's is float32
    table = np.array(table.reshape(-1, 4), np.float64, order="C")
    index = _checked_index(box_index, len(table), len(sizes))
    sides = sizes.take(index, axis=0)
    if scales:
        with np.errstate(all="ignore"):
            table *= sides[:, [1, 0, 1, 0]]
    if not _inside(table, sides).all():
        table = _snapped(table, sides[:, [1, 0, 1, 0]], step)
        if not (good := _inside(table, sides)).all():
            m = int(good.argmin())
            raise ValueError(_box_fault(m, table[m], index[m], *sides[m]))
    small = normalized is None and len(table) and table.max() <= 1 + step
    if small and sides.min(axis=1).max() >= _LEAST_PHOTOGRAPH:
        raise ValueError(
            "normalized_boxes is needed, since every box lies within 0 to 1: pass True if boxes "
            "are fractions of the image's sides, or False for parts of its first pixel"
        )
    return table, index


def _inside(boxes: Boxes, sides: Integers) -> NDArray[np.bool_]:
    (left, top, right, bottom), (height, width) = boxes.T, sides.T
    good: NDArray[np.bool_] = (np.minimum(left, top) >= 0) & (left < right) & (top < bottom)
    good &= (right <= width) & (bottom <= height)
    return good


def _snapped(boxes: Boxes, limits: Integers, step: float) -> Boxes:
    """With the edges that only rounding has carried out of the image put back on its border."""
    clipped = boxes.clip(0, limits)
    return np.where(abs(boxes - clipped) <= np.minimum(limits * step, 0.5), clipped, boxes)


def _box_fault(m: int, box: Boxes, image: int, height: int, width: int) -> str:
    hint = ""
    if not np.isfinite(box).all():
        wanted = "be finite"
    elif (box[:2] >= box[2:]).any():
        wanted = "not be empty or inverted: it needs left < right and top < bottom"
        hint = "; for (x, y, width, height), pass (x, y, x + width, y + height)"
    else:
        wanted = f"lie inside images[{image}], which is {width} wide and {height} high"
        swapped = box.min() >= 0 and box[2] <= height and box[3] <= width
        hint = "; x comes before y in a box" if swapped else "; clip it to the image"
    return f"boxes[{m}] must {wanted}, got (left, top, right, bottom) = {tuple(box.tolist())}{hint}"


def _checked_index(box_index: Any, count: int, images: int) -> Integers:
    if box_index is None:
        if count > images:
            raise ValueError(
                f"box_index is needed for {count} boxes in {images} images: "
                f"without it, boxes[{images}] would be in images[{images}]"
            )
        if 0 < count < images:
            raise ValueError(
                f"box_index is needed for {count} boxes in {images} images: without it, "
                f"images[{count}] would be dropped; name each box's image, or give each image a box"
            )
        return np.arange(count)
    index = _per_output("box_index", box_index, count, "iu", "integers")
    if (bad := (index < 0) | (index >= images)).any():
        m = bad.argmax()
        raise IndexError(
            f"box_index[{m}] must be at least 0 and under the number of images, {images}, "
            f"got {index[m]}"
        )
    return index.astype(np.int64)


def checked_flip(flip: Any, count: int) -> NDArray[np.bool_]:
    if flip is None:
        return np.zeros(count, bool)
    given = _per_output("flip", flip, count, "biu", "True or False")
    flags = given.astype(bool)
    if given.dtype.kind != "b" and (bad := flags != given).any():
        raise ValueError(f"flip[{bad.argmax()}] must be True or False, got {given[bad.argmax()]}")
    return flags


def _per_output(name: str, value: Any, count: int, kinds: str, wanted: str) -> NDArray[Any]:
    table = on_host(name, value, kinds, wanted)
    if table.ndim == 0:
        return np.full(count, table)
    if table.shape != (count,):
        raise ValueError(
            f"{name} must have one value for each of the {count} outputs, got shape {table.shape}"
        )
    return table


def on_host(name: str, value: Any, kinds: str, wanted: str) -> NDArray[Any]:
    if isinstance(value, list | tuple | range | int | float | np.generic):
        value = _with_host_items(name, value)
        try:
            table = np.asarray(value)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must be a rectangular nest of numbers: {error}") from None
    else:
        table = host_table(name, value)
    if table.size and table.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold {wanted}, got {table.dtype}")
    return table


def _with_host_items(name: str, value: Any) -> Any:
    """NumPy would fail on a GPU's tensor, drop a tangent, or compute a lazy array."""
    if not isinstance(value, list | tuple):
        return host_table(name, value) if library_of(value) else value
    if _NUMBERS.issuperset(map(type, value)):
        return value
    return [_with_host_items(name, item) for item in value]
