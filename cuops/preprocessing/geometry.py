"""Where each output of `preprocess` comes from: its image, its box and its flip, all at once."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import is_set
from cuops.core.arrays import library_of
from cuops.core.shapes import AXIS_LIMIT, Region, Shape
from cuops.core.transfer import host_table
from cuops.resample.plan import Resample, Rule
from cuops.resample.spans import Spans, entries, from_entries, unchecked_spans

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
    boxes: Boxes  # left, top, right, bottom; by default all that the resize sees
    resized: Integers  # the size to which the box is resized
    corner: Integers  # where that starts in the output, before the flip; a crop's is negative
    flip: NDArray[np.bool_]
    #: Left, top, right and bottom of what each resize sees as its whole image. It overlaps the
    #: image, and may pass its edge.
    crops: Integers | None = None

    @classmethod
    def stretching(cls, sizes: Integers, resized: Integers) -> Self:
        """Each image to a size of its own. `size` is the least that holds them all."""
        size, index = tuple(resized.max(axis=0, initial=1).tolist()), np.arange(len(sizes))
        corner, flip = np.zeros_like(resized), np.zeros(len(sizes), bool)
        return cls(size, sizes, index, False, whole_boxes(sizes), resized, corner, flip)

    @property
    def input_sizes(self) -> Integers:
        """The height and width that each output's resize sees."""
        return self._input_sizes(slice(None))

    def _input_sizes(self, outputs: Any) -> Integers:
        if self.crops is None:
            return np.asarray(self.image_sizes.take(self.image_index[outputs], axis=0))
        crops: Integers = self.crops[outputs]
        return crops[..., :1:-1] - crops[..., 1::-1]

    @property
    def passes_edge(self) -> NDArray[np.bool_]:
        """For each output, whether its crop does."""
        if self.crops is None:
            return np.zeros_like(self.flip)
        return ~_inside(self.crops, self.image_sizes.take(self.image_index, axis=0))

    def placements(self, outputs: Any) -> NDArray[Any]:
        """A row for each of `outputs`. Equal rows mean the same resize, in the same place.

        Their crops may still start in different places.
        """
        sizes = self._input_sizes(outputs)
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
        source = tuple(self._input_sizes(m).tolist())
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

    def in_image(self, m: int, region: Region) -> tuple[int, int, int, int]:
        """A region of what output m's resize sees, as a box in its image."""
        left, top = (0, 0) if self.crops is None else self.crops[m, :2].tolist()
        rows, columns = (range(n)[at] for n, at in zip(self._input_sizes(m), region, strict=True))
        return left + columns.start, top + rows.start, left + columns.stop, top + rows.stop

    def alone(self, m: int) -> Self:
        """Output m from only its image, at the size of its resize."""
        image = int(self.image_index[m])
        one = self.select([m], slice(image, image + 1))
        return replace(one, size=tuple(self.resized[m].tolist()))

    def spans(self, m: int, rule: Rule) -> tuple[Spans, ...]:
        """From its image's rows and columns to those of output m, cropped, padded and flipped."""
        request, corner = self.resize(m, rule, "float64")
        resized = request.rule.spans(request.source, request.target)
        if self.crops is not None:
            starts, sizes = self.crops[m, 1::-1], self.image_sizes[self.image_index[m]]
            resized = tuple(map(_in_image, resized, starts.tolist(), sizes.tolist()))
        rows, columns = (np.arange(n) - at for n, at in zip(self.size, corner, strict=True))
        return tuple(map(_placed, resized, (rows, columns[::-1] if self.flip[m] else columns)))


def _in_image(spans: Spans, start: int, size: int) -> Spans:
    """Spans over a crop from `start`, as spans over its image. What lies outside has no weight."""
    outputs, inputs, weights = entries(spans)
    inputs = inputs.astype(np.int64) + start
    kept = (inputs >= 0) & (inputs < size)
    return from_entries(outputs[kept], inputs[kept], weights[kept], spans.output_size, size)


def _placed(spans: Spans, outputs: NDArray[np.int64]) -> Spans:
    """The spans of these outputs. One that `spans` lacks is padding, and has no weights."""
    nearest = outputs.clip(0, spans.output_size - 1)
    weights = spans.weights[nearest] * (nearest == outputs)[:, None]
    return unchecked_spans(spans.starts[nearest], weights, spans.input_size)


def whole_boxes(sizes: Integers) -> Boxes:
    boxes = np.zeros((len(sizes), 4))
    boxes[:, 2:] = sizes[:, ::-1]
    return boxes


def whole_images(box_index: Any, sizes: Integers) -> tuple[Boxes, Integers]:
    """Each output's box and image, where no boxes are given."""
    if box_index is None:
        return whole_boxes(sizes), np.arange(len(sizes))
    table = on_host("box_index", box_index, "iu", "integers")
    if table.ndim != 1:
        raise ValueError(
            f"box_index must have one value for each output without boxes, got shape {table.shape}"
        )
    index = _checked_index(table, len(table), len(sizes))
    return whole_boxes(sizes.take(index, axis=0)), index


def checked_boxes(
    boxes: Any, box_index: Any, sizes: Integers, normalized: Any, crop_first: bool
) -> tuple[Boxes, Integers]:
    """Each output's box and image."""
    scales = is_set("normalized_boxes", normalized)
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
    if not crop_first and not _inside(table, sides).all():
        table = _snapped(table, sides[:, [1, 0, 1, 0]], step)
        if not (good := _inside(table, sides)).all():
            m = int(good.argmin())
            raise ValueError(
                _box_fault(m, table[m], *_outside_fault(table[m], index[m], *sides[m]))
            )
    small = normalized is None and len(table) and 0 <= table.min() < table.max() <= 1 + step
    if small and sides.min(axis=1).max() >= _LEAST_PHOTOGRAPH:
        raise ValueError(
            "normalized_boxes is needed, since every box lies within 0 to 1: pass True if boxes "
            "are fractions of the image's sides, or False for parts of its first pixel"
        )
    if crop_first:  # a fraction of a side is a whole pixel only to within its rounding
        table = _checked_crops(table, index, sides, step if scales else 0)
    return table, index


@np.errstate(invalid="ignore")
def _checked_crops(boxes: Boxes, index: Integers, sides: Integers, step: float) -> Boxes:
    crops, limits = np.rint(boxes), sides[:, ::-1]
    starts, ends = crops[:, :2], crops[:, 2:]
    is_whole = abs(boxes - crops) <= step * np.maximum(abs(crops), np.tile(limits, 2))
    overlaps, lengths = (starts < limits) & (ends > 0), ends - starts
    good = overlaps & (lengths > 0) & (lengths < AXIS_LIMIT)
    if is_whole.all() and good.all():
        return crops
    m = int((is_whole.all(axis=1) & good.all(axis=1)).argmin())
    if not is_whole[m].all():
        wanted = "have whole pixels as its edges with crop_first=True"
    elif not overlaps[m].all():
        wanted = f"overlap images[{index[m]}], which is {sides[m, 1]} wide and {sides[m, 0]} high"
    else:
        wanted = "have sides from 1 to under 2**31"
    raise ValueError(_box_fault(m, boxes[m], wanted))


def _inside(boxes: NDArray[Any], sides: Integers) -> NDArray[np.bool_]:
    (left, top, right, bottom), (height, width) = boxes.T, sides.T
    good: NDArray[np.bool_] = (np.minimum(left, top) >= 0) & (left < right) & (top < bottom)
    good &= (right <= width) & (bottom <= height)
    return good


def _snapped(boxes: Boxes, limits: Integers, step: float) -> Boxes:
    """With the edges that only rounding has carried out of the image put back on its border."""
    clipped = boxes.clip(0, limits)
    return np.where(abs(boxes - clipped) <= np.minimum(limits * step, 0.5), clipped, boxes)


def _outside_fault(box: Boxes, image: int, height: int, width: int) -> tuple[str, str]:
    swapped = box.min() >= 0 and box[2] <= height and box[3] <= width
    return (
        f"lie inside images[{image}], which is {width} wide and {height} high",
        "; x comes before y in a box"
        if swapped
        else "; clip it to the image, or pass crop_first=True",
    )


def _box_fault(m: int, box: Boxes, wanted: str, hint: str = "") -> str:
    """That it must do what is `wanted`, unless it is no box at all."""
    if not np.isfinite(box).all():
        wanted, hint = "be finite", ""
    elif (box[:2] >= box[2:]).any():
        wanted = "not be empty or inverted: it needs left < right and top < bottom"
        hint = "; for (x, y, width, height), pass (x, y, x + width, y + height)"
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
