"""Gather one (height, width, channels) image by spans that may never be used again.

Preparing a program costs more than a photo's pixels do. Here each axis has one run of evenly spaced
dense blocks, made by a few array operations, and margins of zeros let them reach past its ends.
The work is on planes, ``[channel, row, column]``, so that no weight is spent between channels.
"""

from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, round_in_place, widen_into
from cuops.backends.numpy.gather.ordered import Order, round_in_order
from cuops.backends.numpy.gather.products import THREADED_PRODUCT
from cuops.backends.numpy.scratch import temporary
from cuops.plans.bands import Band
from cuops.plans.base import Shape, ceil_div, with_sizes
from cuops.plans.elements import STORAGE
from cuops.plans.gather import Gather
from cuops.plans.spans import Spans

CHUNK_BYTES = 2 << 20  # in smaller chunks, threads wait for the GIL

_BLOCK_OUTPUTS = (8, 4, 12, 16)  # BLAS is slow on others
_PAST_A_TIE = 1 + 2.0**-32  # moves a sum of bytes by less than one step of a 22-bit weight


class _Pass(NamedTuple):
    """Block b reads a line from ``b * step`` on. The line is zero outside `inputs`."""

    axis: int  # of the planes
    weights: HostArray  # [block, output, input]
    step: int
    line: int
    inputs: slice
    outputs: int
    overshoots: bool
    order: Order | None = None  # if the order of the taps is prescribed

    @property
    def whole_outputs(self) -> int:
        """With those that fill up the last block."""
        return int(self.weights.shape[0] * self.weights.shape[1])


class GatherOnce:
    """For our own arithmetic and Pillow's. A zero weight spreads a NaN or an infinity, as a NaN.

    Attributes:
        element: Of the result. Bytes and ordered sums are rounded, but stay floats for later sums.
    """

    def __init__(self, plan: Gather, source: str, target: str) -> None:
        self._source, self._target, self._arithmetic = source, target, plan.arithmetic
        sums, spans = plan.sums(source, target), dict(zip(plan.axes, plan.spans, strict=True))
        scale = _PAST_A_TIE if plan.arithmetic.weight_bits else 1
        order = [axis for axis in plan.arithmetic.stored_passes or (1, 0) if axis in spans]
        self._passes = [_pass(axis + 1, spans[axis], sums, scale) for axis in order]
        if plan.arithmetic.ordered:
            self._passes = [_in_order(one, spans[one.axis - 1], target) for one in self._passes]
        stays_float = target == "uint8" or plan.arithmetic.ordered
        self._sums, self.element = sums, sums if stays_float else target

    def __call__(self, image: HostArray) -> HostArray:
        """The result may be one of this thread's temporaries."""
        x = self._first_pass(image.transpose(2, 0, 1))
        for one in self._passes[1:]:
            out = temporary(with_sizes(x.shape, [one.axis], [one.whole_outputs]), x.dtype, x)
            step = _chunk(one, x.shape[3 - one.axis], x.size)
            for first in range(0, x.shape[3 - one.axis], step):
                chunk = _along(3 - one.axis, first, first + step)
                _apply(one, x, chunk, out[chunk])
            x = out
        if self._target == "uint8":
            self._round(x, any(one.overshoots for one in self._passes))
        for one in self._passes:
            x = x[_along(one.axis, 0, one.outputs)]
        if self.element != self._sums:
            sums, x = x, np.empty(x.shape, STORAGE[self._target])
            narrow(sums, x, self._target, ties_away=self._arithmetic.ties_away)
        return x.transpose(1, 2, 0)

    def _first_pass(self, x: HostArray) -> HostArray:
        """Widen and sum a chunk at a time, into the lines that the second pass reads."""
        one, *later = self._passes
        other, dtype = 3 - one.axis, one.weights.dtype
        budget = CHUNK_BYTES // (one.line * dtype.itemsize)
        step = _chunk(one, x.shape[other], budget)
        planes = min(max(budget // step, 1), len(x))
        lines, inside = _lines(one, with_sizes(x.shape, [0, other], [planes, step]), x)
        shape = with_sizes(x.shape, [one.axis], [one.whole_outputs])
        whole, out = (
            _lines(later[0], shape, lines) if later else [temporary(shape, dtype, lines)] * 2
        )
        for first in range(0, x.shape[other], step):
            for plane in range(0, len(x), planes):
                chunk = (slice(plane, plane + planes), *_along(other, first, first + step)[1:])
                source, target = x[chunk], out[chunk]
                used = (slice(len(source)), *_along(other, 0, source.shape[other])[1:])
                widen_into(inside[used], source, self._source)
                _apply(one, lines, used, target)
                if later and self._arithmetic.stored_passes and not one.order:
                    self._round(target, one.overshoots)
        return whole

    def _round(self, sums: HostArray, overshoots: bool) -> None:
        if self._target != "uint8":
            round_in_place(sums, self._target, ties_away=self._arithmetic.ties_away)
            return
        np.rint(sums, out=sums)
        if overshoots:
            sums.clip(0, 255, out=sums)


def _along(axis: int, first: int, end: int | None) -> tuple[slice, ...]:
    return (slice(None),) * axis + (slice(first, end),)


def _lines(one: _Pass, shape: Shape, beside: HostArray) -> tuple[HostArray, HostArray]:
    """A temporary with zeros in the margins, and the part of it that is left for the inputs."""
    lines = temporary(with_sizes(shape, [one.axis], [one.line]), one.weights.dtype, beside)
    lines[_along(one.axis, 0, one.inputs.start)] = 0
    lines[_along(one.axis, one.inputs.stop, None)] = 0
    return lines, lines[_along(one.axis, one.inputs.start, one.inputs.stop)]


def _chunk(one: _Pass, length: int, most: int) -> int:
    """The length of equal runs of the other axis, which leave BLAS unthreaded."""
    most = min(most, (THREADED_PRODUCT - 1) // one.weights[0].size)
    if one.order:  # its runs are copied
        most = min(most, CHUNK_BYTES // (max(one.line, one.whole_outputs) * one.weights.itemsize))
    return ceil_div(length, ceil_div(length, max(most, 1)))


def _apply(one: _Pass, lines: HostArray, used: tuple[slice, ...], out: HostArray) -> None:
    _multiply(one, lines, used, out)
    if one.order is None:
        return
    for plane, sums in zip(lines[used], out, strict=True):
        packed = np.ascontiguousarray(plane), np.ascontiguousarray(sums)
        round_in_order(one.order, *(x[None] if one.axis == 1 else x[..., None] for x in packed))
        if packed[1] is not sums:
            sums[...] = packed[1]


def _multiply(one: _Pass, lines: HostArray, used: tuple[slice, ...], out: HostArray) -> None:
    """Apply the blocks to ``lines[used]``, where `used` does not cut the axis of the pass."""
    count, outputs, inputs = one.weights.shape
    shape = (count, *with_sizes(lines.shape, [one.axis], [inputs]))
    strides = (one.step * lines.strides[one.axis], *lines.strides)
    windows = np.ndarray(shape, lines.dtype, lines, 0, strides)[(slice(None), *used)].swapaxes(0, 1)
    if one.axis == 1:
        np.matmul(one.weights, windows, out.reshape(len(out), count, outputs, -1))
    else:
        blocks = out.reshape(len(out), -1, count, outputs).swapaxes(1, 2)
        np.matmul(windows, one.weights.swapaxes(1, 2), blocks)


def _pass(axis: int, spans: Spans, sums: str, scale: float) -> _Pass:
    starts, weights, (total, taps) = spans.starts, spans.weights, spans.weights.shape
    # The spans at an end of the axis are cut short, so the middle ones set the pace.
    low, high = total // 4, total - 1 - total // 4
    pace = max(int(starts[high] - starts[low]), 0) / max(high - low, 1)
    # A block is as wide as its own spans, and the drift that rounding its step adds up to.
    outputs = min(
        _BLOCK_OUTPUTS, key=lambda n: max(n, 8) * pace + abs(n * pace - round(n * pace)) * total / n
    )
    step, count, rows = round(outputs * pace), ceil_div(total, outputs), np.arange(total)
    offsets = starts - rows // outputs * step
    margin = max(-int(offsets.min()), 0)
    inputs = margin + int(offsets.max()) + taps
    dense = np.zeros((count, outputs, inputs), sums)
    dense.put((rows * inputs + offsets + margin)[:, None] + np.arange(taps), weights * scale)
    if axis == 2:  # stored as the product reads them
        dense = dense.swapaxes(1, 2).copy().swapaxes(1, 2)
    inside = slice(margin, margin + spans.input_size)
    line = max((count - 1) * step + inputs, inside.stop)
    # Over thousands of taps, the rounding of whole weights can add up to half a level too.
    overshoots = taps > 4096 or bool(weights.min() < 0)
    return _Pass(axis, dense, step, line, inside, total, overshoots)


def _in_order(one: _Pass, spans: Spans, element: str) -> _Pass:
    starts = np.zeros(one.whole_outputs, np.int32)
    weights = np.zeros((one.whole_outputs, spans.span_size))
    starts[: one.outputs], weights[: one.outputs] = spans.starts + one.inputs.start, spans.weights
    return one._replace(order=Order.of(Band(starts, weights, one.line), element))
