"""What taps read past the ends of an axis: other inputs, or a constant."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.core.arguments import items_of, one_of, scalar
from cuops.core.arrays import is_image
from cuops.core.backends import Backend, Buffer, Layout, Program
from cuops.core.dtypes import FLOATS, REAL_PART, STORAGE, held_as, middle_dtype, widen
from cuops.core.plans import Chain, Piece, Piecewise, Plan, Repeat, Take, prepare, temporary_layout
from cuops.core.shapes import Shape
from cuops.core.windows import PAD_MODES, Edge, inputs_at
from cuops.resample.filters import Floats
from cuops.resample.plan import spans_plan
from cuops.resample.primitives import Arithmetic, Gather
from cuops.resample.spans import Spans, trimmed_spans
from cuops.resample.transposes import summed_back

_BLOCK_BYTES = 4 << 20  # of copies of a constant, from which the outputs get it


def checked_pad_mode(pad_mode: Any) -> Edge | None:
    if pad_mode is None:
        return None
    if isinstance(pad_mode, str) and pad_mode.lower() == "wrap":
        raise ValueError(
            "pad_mode must not be 'wrap', whose spans would be as long as the axis; pad with "
            "numpy.pad first, or call cuops.compat.scipy.shift or zoom with mode='grid-wrap'"
        )
    return PAD_MODES[PAD_MODES.index(one_of("pad_mode", pad_mode, PAD_MODES))]


def check_plain_pictures(given: Any, pad_mode: Any) -> None:
    """One constant for all channels is no pixel of a picture whose channels are recoded."""
    if checked_pad_mode(pad_mode) != "constant":
        return
    for image in filter(is_image, items_of(given)):
        if image.has_transparency_data or image.mode == "LAB":
            raise ValueError(
                "pad_mode must not be 'constant' to interpolate a Pillow image with transparency "
                f"or in mode LAB, got one in mode {image.mode}; add a border with "
                "PIL.ImageOps.expand, or pass numpy.asarray(x) for bare channels"
            )


class Fill(NamedTuple):
    """A constant by its bits, so that a cache tells the two zeros apart and finds a NaN again."""

    bits: bytes
    dtype_name: str

    @property
    def number(self) -> Any:
        held = np.frombuffer(self.bits, STORAGE[self.dtype_name])
        return (
            widen(held, self.dtype_name, "float64") if self.dtype_name in FLOATS else held
        ).item()

    def held(self, dtype_name: str) -> NDArray[Any]:
        """As an array of one element. JAX may have narrowed the result since it was checked."""
        return _held(self.number, dtype_name)


def checked_fill(
    pad_value: Any, pad_mode: Edge | None, dtype_name: str, result: str
) -> Fill | None:
    """`pad_value` as an element of the result, or None if all its bits are zero."""
    number = scalar("pad_value", pad_value)
    if not isinstance(number, numbers.Complex):
        raise TypeError(f"pad_value must be one number, got {pad_value!r}")
    if pad_mode != "constant":
        if number != 0:
            raise ValueError(
                f"pad_value needs pad_mode='constant', got {pad_value!r} with pad_mode={pad_mode!r}"
            )
        return None
    if number.imag and dtype_name not in REAL_PART:
        raise ValueError(f"pad_value must be real, since x is {dtype_name}, got {pad_value!r}")
    bits = _held(number, result).tobytes()
    return Fill(bits, result) if any(bits) else None


def _held(number: Any, result: str) -> NDArray[Any]:
    held = held_as(number, result)
    if held is None:
        raise ValueError(
            f"pad_value must be a value that the result's {result} can hold, got {number!r}"
        )
    return held.reshape(1)


def folded_taps(
    first: NDArray[np.int64], values: Floats, size: int, edge: Edge, width: int
) -> tuple[NDArray[np.int64], Floats]:
    """Runs of taps from `first` on, as starts and `width` columns inside an axis of `size`.

    Each value is added where its tap reads, or dropped if that is a constant. `width` is the
    shorter of a run and the axis, or the axis if it wraps.
    """
    rows, taps = values.shape
    if width == taps and first.min() >= 0 and first.max() + taps <= size:
        return first, values
    places = first[:, None] + np.arange(taps)
    inputs = inputs_at(places, size, edge)
    if edge == "constant":
        values = np.where(inputs == places, values, 0)
    starts = np.minimum(inputs.min(axis=1), size - width)
    inputs += (np.arange(rows) * width - starts)[:, None]
    return starts, np.bincount(inputs.ravel(), values.ravel(), rows * width).reshape(rows, width)


def unfolded_spans(
    first: NDArray[np.int64], weights: Floats, size: int, edge: Edge
) -> tuple[Spans, NDArray[np.int32]]:
    """Spans over the stretches of the padded axis that the runs read, and the input at each place.

    Their transpose is short even where outputs far apart read one input. Overwrites `weights`.
    """
    taps = weights.shape[1]
    # One place to spare, so that the spans are never the identity, which a plan would leave out.
    steps = np.append(np.diff(first), -1)
    steps[(steps < 0) | (steps > taps)] = taps
    steps[-1] += 1
    starts = steps.cumsum() - steps
    places = np.repeat(first - starts, steps) + np.arange(steps.sum())
    table = inputs_at(places, size, edge).astype(np.int32)
    return trimmed_spans(starts, weights, len(table)), table


def unfolded_transpose(
    axes: Shape,
    spans: Sequence[Spans],
    tables: Mapping[int, NDArray[np.int32]],
    source: Shape,
    dtype_name: str,
    result: str,
) -> Plan:
    """The transpose of a take by `tables` from the sizes `source`, followed by `spans`."""
    middle = middle_dtype(dtype_name, result) if tables else result
    plan = spans_plan(axes, tuple(axis.transpose() for axis in spans), dtype_name, middle)
    return summed_back(plan, middle, tables, dict(zip(axes, source, strict=True)))


def by_parts(real: Plan, imaginary: Plan) -> Plan:
    """A plan for each part of a complex array."""
    parts = (real, slice(0, 1)), (imaginary, slice(1, 2))
    return Piecewise(tuple(Piece(plan, -1, part, part) for plan, part in parts))


def filled_plan(
    axes: Shape, spans: tuple[Spans, ...], dtype_name: str, result: str, fill: Fill, picks: bool
) -> Plan:
    """`spans_plan`, where `fill` gets the weight by which a span falls short of 1."""
    if picks:
        return with_fill(spans_plan(axes, spans, dtype_name, result), fill)
    number = fill.number

    def plan(part: float, source: str, target: str) -> Plan:
        return spans_plan(axes, spans, source, target, Arithmetic(fill=float(part)))

    if dtype_name not in REAL_PART or number.real == number.imag:
        return plan(number.real, dtype_name, result)
    reals = REAL_PART[dtype_name], REAL_PART[result]
    return by_parts(plan(number.real, *reals), plan(number.imag, *reals))


def with_fill(plan: Plan, fill: Fill) -> Plan:
    """A take or a gather, in which the outputs that read no input get `fill`, bit for bit."""
    return _Filled(plan, fill.dtype_name, Take((), ()), fill=fill)


@dataclass(frozen=True, kw_only=True)
class _Filled(Chain):
    """`first`, and then `fill` over its blank outputs.

    That step moves nothing, so `second` is a take along no axis, and it needs no temporary.
    """

    fill: Fill

    def compose(self, backend: Backend, source: Layout, target: Layout) -> Program:
        reading, device = prepare(backend, self.first, (source, target)), backend.device
        element = self.fill.held(target.dtype_name)
        most = _BLOCK_BYTES // element.itemsize
        boxes = [box for rim in self._rims(target.shape) for box in _boxes(rim, most)]
        if not boxes:
            return reading
        shapes = [tuple(map(len, box)) for box in boxes]
        places = [tuple(slice(run.start, run.stop) for run in box) for box in boxes]
        length, constant = max(map(math.prod, shapes)), device.from_numpy(element)
        layouts = [temporary_layout((n,), target.dtype_name) for n in (1, length)]
        repeating = prepare(backend, Repeat((0,), (length,)), layouts)

        def run(x: Buffer, out: Buffer) -> None:
            reading.run(x, out)
            block = device.empty((length,), element.dtype)
            repeating.run(constant, block)
            for shape, place in zip(shapes, places, strict=True):
                device.copy(block[: math.prod(shape)].reshape(shape), out[place])

        return Program(run, reading.table_bytes)

    def _rims(self, shape: Shape) -> Iterator[list[range]]:
        """For each run of blank outputs along an axis, its extent along every axis."""
        plan = self.first
        if isinstance(plan, Gather):
            blanks = [~spans.weights.any(axis=1) for spans in plan.spans]
        else:
            assert isinstance(plan, Take)
            blanks = [table < 0 for table in plan.tables]
        for axis, blank in zip(plan.axes, blanks, strict=True):
            ends = np.flatnonzero(np.diff(blank, prepend=False, append=False))
            for start, stop in ends.reshape(-1, 2).tolist():
                yield [range(start, stop) if a == axis else range(n) for a, n in enumerate(shape)]


def _boxes(whole: list[range], most: int) -> Iterator[tuple[range, ...]]:
    """A box, cut into boxes of at most this many elements."""
    cuts = []
    for run in reversed(whole):
        step = max(min(len(run), most), 1)
        cuts.append([run[at : at + step] for at in range(0, len(run), step)])
        most //= step
    return itertools.product(*reversed(cuts))
