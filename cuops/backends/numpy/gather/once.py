"""Gather one (height, width, channels) image by spans that may never be used again.

Preparing a program costs more than a photo's pixels do. Here each axis has one run of evenly spaced
dense blocks, made by a few array operations, and margins of zeros let them reach past its ends.
Rows are held as planes, ``[row, channel, column]``, so that no weight is spent between channels.
"""

from typing import NamedTuple

import numpy as np

from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.convert import narrow, widen_into
from cuops.backends.numpy.gather.products import THREADED_PRODUCT
from cuops.backends.numpy.scratch import temporary
from cuops.plans.base import ceil_div
from cuops.plans.elements import STORAGE
from cuops.plans.gather import Gather
from cuops.plans.spans import Spans

#: Of floats on each side of a product. Both sides fit a core's cache.
CHUNK_BYTES = 1 << 19

_BLOCK_OUTPUTS = range(6, 17)


class _Blocks(NamedTuple):
    """Block b reads a line from ``b * step`` on. The inputs lie in that line from `margin` on."""

    weights: HostArray  # [block, output, input]
    step: int
    margin: int
    line: int
    outputs: int


class GatherOnce:
    """For a plan without a fill. A zero weight spreads a NaN or an infinity, as a NaN."""

    def __init__(self, plan: Gather, source: str, target: str) -> None:
        self._source, self._target = source, target
        self._sums, self._ties_away = plan.sums(source, target), plan.arithmetic.ties_away
        spans, stored = dict(zip(plan.axes, plan.spans, strict=True)), plan.arithmetic.stored_passes
        order = [axis for axis in stored or (1, 0) if axis in spans]
        self._passes = [(axis, _blocks(spans[axis], self._sums)) for axis in order]
        self._middle = target if stored else self._sums

    def __call__(self, image: HostArray) -> HostArray:
        x, element = image.swapaxes(1, 2), self._source
        for index, (axis, blocks) in enumerate(self._passes, 1):
            result = self._target if index == len(self._passes) else self._middle
            x, element = (self._across if axis else self._down)(blocks, x, element, result), result
        return x.swapaxes(1, 2)

    def _across(self, blocks: _Blocks, x: HostArray, element: str, result: str) -> HostArray:
        height, channels, width = x.shape
        out = np.empty((height, channels, blocks.outputs), STORAGE[result])
        weights = np.ascontiguousarray(blocks.weights.swapaxes(1, 2))
        count, inputs, outputs = weights.shape
        dtype, item = weights.dtype, weights.itemsize
        for rows in _chunks(blocks, height, channels):
            lines = temporary((rows.stop - rows.start, channels, blocks.line), dtype, x)
            _fill(lines.swapaxes(0, 2), blocks.margin, width)
            widen_into(lines[..., blocks.margin : blocks.margin + width], x[rows], element)
            sums = temporary((len(lines), channels, count * outputs), dtype, lines)
            shape = (count, len(lines) * channels, inputs)
            windows = np.ndarray(
                shape, dtype, lines, 0, (blocks.step * item, blocks.line * item, item)
            )
            np.matmul(windows, weights, sums.reshape(-1, count, outputs).swapaxes(0, 1))
            narrow(sums[..., : blocks.outputs], out[rows], result, ties_away=self._ties_away)
        return out

    def _down(self, blocks: _Blocks, x: HostArray, element: str, result: str) -> HostArray:
        height, channels, width = x.shape
        out = np.empty((blocks.outputs, channels, width), STORAGE[result])
        count, outputs, inputs = blocks.weights.shape
        dtype = blocks.weights.dtype
        for columns in _chunks(blocks, width, channels):
            lines = temporary((blocks.line, channels, columns.stop - columns.start), dtype, x)
            _fill(lines, blocks.margin, height)
            widen_into(lines[blocks.margin : blocks.margin + height], x[..., columns], element)
            sums = temporary((count * outputs, *lines.shape[1:]), dtype, lines)
            pitch, shape = lines[0].nbytes, (count, inputs, lines[0].size)
            windows = np.ndarray(
                shape, dtype, lines, 0, (blocks.step * pitch, pitch, dtype.itemsize)
            )
            np.matmul(blocks.weights, windows, sums.reshape(count, outputs, -1))
            narrow(sums[: blocks.outputs], out[..., columns], result, ties_away=self._ties_away)
        return out


def _fill(lines: HostArray, margin: int, inputs: int) -> None:
    """Zero the margins, which lie along the first axis."""
    lines[:margin] = 0
    lines[margin + inputs :] = 0


def _chunks(blocks: _Blocks, length: int, channels: int) -> list[slice]:
    """Equal runs of the other axis, which fit the cache and leave BLAS unthreaded."""
    count, outputs, inputs = blocks.weights.shape
    line_bytes = max(blocks.line, count * outputs) * blocks.weights.itemsize
    lines = min(CHUNK_BYTES // line_bytes, (THREADED_PRODUCT - 1) // (outputs * inputs))
    step = ceil_div(length, ceil_div(length, max(lines // channels, 1)))
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def _blocks(spans: Spans, sums: str) -> _Blocks:
    starts, taps, total = spans.starts, spans.span_size, spans.output_size
    # The spans at an end of the axis are cut short, so the middle ones set the pace.
    low, high = total // 4, total - 1 - total // 4
    pace = max(int(starts[high] - starts[low]), 0) / max(high - low, 1)
    # A block is as wide as its own spans, and the drift that rounding its step adds up to.
    outputs = min(
        _BLOCK_OUTPUTS, key=lambda n: n * pace + abs(n * pace - round(n * pace)) * total / n
    )
    step, count = round(outputs * pace), ceil_div(total, outputs)
    rows = np.arange(total)
    offsets = starts - rows // outputs * step
    first = int(offsets.min())
    inputs = int(offsets.max()) - min(first, 0) + taps
    margin = max(-first, 0)
    dense = np.zeros(count * outputs * inputs, sums)
    dense[(rows * inputs + offsets + margin)[:, None] + np.arange(taps)] = spans.weights
    line = max((count - 1) * step + inputs, margin + spans.input_size)
    return _Blocks(dense.reshape(count, outputs, inputs), step, margin, line, total)
