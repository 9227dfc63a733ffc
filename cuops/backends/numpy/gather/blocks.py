"""One axis of a packed ``[outer, axis, inner]`` tile, as batches of small matrix products.

A few neighbouring outputs make a dense block over the inputs that they touch. Blocks whose inputs
are evenly spaced form one strided view, so BLAS does the work with no gather, in one call.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.numpy.arrays import HostArray
from cuops.plans.bands import Band
from cuops.plans.base import Shape, ceil_div

#: OpenBLAS starts threads of its own from this many multiply-adds on, and those stall whenever
#: another process holds a core.
_THREADED_PRODUCT = 1 << 19
_FEW_CHANNELS = 4
_SMALL_AXIS = 48 * 48  # weights; up to here one dense block beats the calls that several take
_MOST_TABLE_ELEMENTS = 1 << 20
_MEMORY_COST = 12  # of reading or writing an element, in multiply-adds


class _View(NamedTuple):
    shape: Shape
    offset: int  # in bytes, as are the strides
    strides: Shape


class Product(NamedTuple):
    weights: HostArray
    from_left: bool
    source: _View
    target: _View


class _Run(NamedTuple):
    """Blocks of equal size: block b reads the inputs from ``first_input + b * step`` on."""

    first_output: int
    first_input: int
    step: int
    blocks: int
    weights: HostArray  # [block, output, input], or its expansion for a few channels


def multiply(products: Sequence[Product], x: HostArray, out: HostArray) -> None:
    dtype = out.dtype
    for weights, from_left, source, target in products:
        inputs = np.ndarray(source.shape, dtype, x, source.offset, source.strides)
        outputs = np.ndarray(target.shape, dtype, out, target.offset, target.strides)
        if from_left:
            np.matmul(weights, inputs, outputs)
        else:
            np.matmul(inputs, weights, outputs)


def urgency(band: Band, inner_shape: Shape) -> float:
    """Passes sorted by this do the least work: each one's growth of the array, over its cost."""
    inner = math.prod(inner_shape)
    growth = band.output_size / band.input_size
    width = band.taps + (_block_outputs(band, inner) - 1) / growth
    repeats = inner if inner <= _FEW_CHANNELS else 1
    return (growth - 1) / (growth * (width * repeats + _MEMORY_COST) + _MEMORY_COST)


def _block_outputs(band: Band, inner: int) -> int:
    if band.output_size * band.input_size <= _SMALL_AXIS:
        return band.output_size
    return min(16 if inner == 1 else 8, band.output_size)


class Tables:
    """Makes products, and keeps the dense weights that several tiles share."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, list[_Run]] = {}

    @property
    def nbytes(self) -> int:
        return sum(run.weights.nbytes for runs in self._runs.values() for run in runs)

    def products(
        self, key: Hashable, band: Band, outer: int, inner: int, lines: int
    ) -> list[Product]:
        """What applies the band named `key`, or nothing where dense blocks would not pay.

        `lines` counts the whole array's lines along the axis, over which the blocks are reused.
        """
        channels = inner if inner <= _FEW_CHANNELS else 0
        if (key, channels) not in self._runs:
            outputs = _block_outputs(band, inner)
            runs = _runs(band, outputs) if _blocks_pay(band, outputs, channels, lines) else ()
            self._runs[key, channels] = [_expanded(run, channels) for run in runs]
        make = _from_right if channels else _from_left
        return [p for run in self._runs[key, channels] for p in make(run, band, outer, inner)]


def _blocks_pay(band: Band, outputs: int, channels: int, lines: int) -> bool:
    low, high = band.windows(outputs)
    width = int((high - low).max())
    elements = band.output_size * width * max(channels, 1) ** 2
    reused = lines >= 64 or elements <= _MOST_TABLE_ELEMENTS >> 4
    return reused and width <= 12 * band.taps + 48 and elements <= _MOST_TABLE_ELEMENTS


def _runs(band: Band, outputs: int) -> Iterator[_Run]:
    low, high = band.windows(outputs)
    whole_blocks = band.output_size // outputs
    widest = int((high - low).max())
    ranges = [(0, whole_blocks)] + [(whole_blocks, len(low))] * (whole_blocks < len(low))
    while ranges:
        first, end = ranges.pop()
        count = end - first
        step = round(int(low[end - 1] - low[first]) / max(count - 1, 1))
        origins = np.arange(count) * step
        origins += (low[first:end] - origins).min()
        width = int((high[first:end] - origins).max())
        # The blocks at an end of the axis break the rhythm; rounding the step makes it drift.
        if width > 2 * widest:
            cut = (first + end) // 2
        elif origins[0] < 0 or origins[0] + width > band.input_size:
            cut = first + 1
        elif origins[-1] < 0 or origins[-1] + width > band.input_size:
            cut = end - 1
        elif width > widest * 1.125 + 1:
            cut = (first + end) // 2
        else:
            part = band.part(slice(first * outputs, end * outputs), 0, band.input_size)
            weights = part.blocks(part.output_size // count, origins, width)
            # Equal blocks, as in any simple ratio, share one matrix, which then stays in the cache.
            weights = weights[:1].copy() if (weights == weights[0]).all() else weights
            yield _Run(first * outputs, int(origins[0]), step, count, weights)
            continue
        ranges += [(cut, end), (first, cut)]


def _expanded(run: _Run, channels: int) -> _Run:
    """For a few channels: ``[block, input * channel, output * channel]``, to avoid transposes."""
    if not channels:
        return run
    identity = np.eye(channels, dtype=run.weights.dtype)[None]
    return run._replace(weights=np.kron(run.weights.transpose(0, 2, 1), identity).copy())


def _chunks(length: int, block_size: int) -> Iterator[tuple[int, int, int]]:
    """Split the long side of a product until BLAS leaves it unthreaded: (first, count, size)."""
    most = max((_THREADED_PRODUCT - 1) // block_size, 1)
    fewest = ceil_div(length, most)
    count = next((c for c in range(fewest, 2 * fewest) if length % c == 0), None)
    if count:
        yield 0, count, length // count
    else:
        yield 0, length // most, most
        yield length - length % most, 1, length % most


def _view(itemsize: int, offset: int, *dimensions: tuple[int, int]) -> _View:
    shape, strides = zip(*dimensions, strict=True)
    return _View(shape, offset * itemsize, tuple(stride * itemsize for stride in strides))


def _from_left(run: _Run, band: Band, outer: int, inner: int) -> Iterator[Product]:
    _, outputs, width = run.weights.shape
    sides = (
        (band.input_size, run.first_input, run.step, width),
        (band.output_size, run.first_output, outputs, outputs),
    )
    for first, count, columns in _chunks(inner, outputs * width):
        views = [
            _view(
                run.weights.itemsize,
                start * inner + first,
                (outer, length * inner),
                (count, columns),
                (run.blocks, step * inner),
                (rows, inner),
                (columns, 1),
            )
            for length, start, step, rows in sides
        ]
        yield Product(run.weights, True, *views)


def _from_right(run: _Run, band: Band, outer: int, inner: int) -> Iterator[Product]:
    _, width, outputs = run.weights.shape
    sides = (
        (band.input_size * inner, run.first_input * inner, run.step * inner, width),
        (band.output_size * inner, run.first_output * inner, outputs, outputs),
    )
    for first, count, rows in _chunks(outer, outputs * width):
        views = [
            _view(
                run.weights.itemsize,
                first * pitch + start,
                (count, rows * pitch),
                (run.blocks, step),
                (rows, pitch),
                (columns, 1),
            )
            for pitch, start, step, columns in sides
        ]
        yield Product(run.weights, False, *views)
