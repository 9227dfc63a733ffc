"""The plan of `preprocess`: where each output comes from, and what is done to its pixels."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.base import Plan, Shape
from cuops.plans.conventions import native, pillow
from cuops.plans.cutting import Region, narrowed
from cuops.plans.elements import sum_element
from cuops.plans.gather import Gather
from cuops.plans.resample import Resample, Rule
from cuops.plans.spans import Spans, unchecked_spans


class Part(NamedTuple):
    """How the host plans one output."""

    plan: Plan  # from ``image[source]`` to an array of `shape`
    source: Region
    shape: Shape  # (height, width, channels)
    window: Region  # of that array
    place: Region  # where the window goes in the output, before any flip


@dataclass(frozen=True, eq=False)
class Preprocess:
    """M outputs from N images. Random boxes never repeat, so it is made anew for each call."""

    size: Shape  # (height, width)
    channels: int
    element: str
    result: str
    channels_first: bool
    image_sizes: NDArray[np.int64]  # [N, 2]
    image_index: NDArray[np.int64]  # [M]
    boxes: NDArray[np.float64]  # [M, 4]: left, top, right, bottom; by default the whole image
    has_boxes: bool
    #: [M, 2]: the size to which the box is resized.
    resized: NDArray[np.int64]
    #: [M, 2]: where that starts in the output, before the flip. A crop's corner is negative.
    corner: NDArray[np.int64]
    flip: NDArray[np.bool_]  # [M]
    rule: Rule  # for a whole image
    like: str | None
    #: Ours without `like` (two joined by a comma if the axes differ), Pillow's under Pillow.
    method: str
    antialias: bool
    #: The resized pixel is rounded to this, and then becomes ``pixel * gain + bias``.
    resized_element: str
    gain: NDArray[np.float64]  # [C]
    bias: NDArray[np.float64]  # [C]
    normalises: bool
    #: [C], before gain and bias. It is float64, or the 64-bit integers that the result gets.
    pad_value: NDArray[Any]

    @property
    def shape(self) -> Shape:
        """The result's."""
        return batch_shape(len(self.image_index), self.size, self.channels, self.channels_first)

    @property
    def sums(self) -> str:
        """The float in which gain and bias are applied."""
        return sum_element(self.element, self.result)

    def linear_part(self) -> "Preprocess":
        """The plan that maps a tangent of the images to that of the result."""
        zeros = np.zeros(self.channels)
        return replace(self, rule=self.rule.linear_part(), bias=zeros, pad_value=zeros)

    def spans(self, m: int) -> tuple[Spans, ...]:
        """From its image's rows and columns to those of output m, cropped, padded and flipped.

        For float images, `linear_part` is a gather by these, times `gain`.
        """
        request, corner = self._resize(m)
        resized = request.rule.spans(request.source, request.target)
        rows, columns = (np.arange(n) - at for n, at in zip(self.size, corner, strict=True))
        return tuple(map(_placed, resized, (rows, columns[::-1] if self.flip[m] else columns)))

    def part(self, m: int) -> Part:
        request, corner = self._resize(m)
        made = tuple(map(len, request.rule.outputs(request.target)))
        place = tuple(slice(at, at + n) for at, n in zip(corner, made, strict=True))
        region, shape = list(_all_of(request.source)), (*request.source, self.channels)
        if not (self.has_boxes or request.rule.kept):
            plan = request.bounded_plan(shape, self.element)
        elif isinstance(plan := request.plan(shape, self.element), Gather):
            for axis in (0, 1):  # a gather's passes cover all the input that it is given
                plan, region[axis] = narrowed(plan, axis)
        return Part(plan, tuple(region), (*made, self.channels), _all_of(made), place)

    def _resize(self, m: int) -> tuple[Resample, Shape]:
        """Output m's resize, of only what a crop keeps, and where that starts in the output."""
        source = tuple(self.image_sizes[self.image_index[m]].tolist())
        resized, corner = tuple(self.resized[m].tolist()), self.corner[m].tolist()
        rule, axes = self.rule, zip(resized, corner, self.size, strict=True)
        if self.has_boxes:
            left, top, right, bottom = self.boxes[m].tolist()
            box = (top, bottom), (left, right)
            if isinstance(rule, native.Resize):
                rule = native.ResizeBox(rule.methods, rule.antialias, box)
            else:
                assert isinstance(rule, pillow.Resize)  # no other library takes a box
                rule = replace(rule, box=box)
        kept = tuple([range(max(-at, 0), min(size - at, n)) for n, at, size in axes])
        if kept != rule.outputs(resized):
            rule = replace(rule, kept=kept)
        request = Resample(rule, (0, 1), source, resized, self.resized_element)
        return request, tuple([max(at, 0) for at in corner])


def _all_of(size: Shape) -> Region:
    return tuple(slice(0, n) for n in size)


def _placed(spans: Spans, outputs: NDArray[np.int64]) -> Spans:
    """The spans of these outputs. One that `spans` lacks is padding, and has no weights."""
    nearest = outputs.clip(0, spans.output_size - 1)
    weights = spans.weights[nearest] * (nearest == outputs)[:, None]
    return unchecked_spans(spans.starts[nearest], weights, spans.input_size)


def batch_shape(count: int, size: Shape, channels: int, channels_first: bool) -> Shape:
    return (count, channels, *size) if channels_first else (count, *size, channels)
