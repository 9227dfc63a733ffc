"""Cut one axis's spans into dense blocks, and the blocks into evenly spaced runs.

A few neighbouring outputs make a dense block over the inputs that they touch. Blocks whose inputs
are evenly spaced form one strided view, so BLAS does the work with no gather, in one call.
"""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.gather.products import Product, Run, from_left, from_right, tiles_rows
from cuops.plans.bands import Band
from cuops.plans.base import Shape

_FEW_CHANNELS = 4
_MOST_TABLE_ELEMENTS = 1 << 20
_ROWS_AT_ONCE = 4  # that a matrix-vector product takes; a remainder is slow
_LONGEST_RUN = 1024  # blocks
_COPY_COST = 28  # of taking channels apart, in multiply-adds
_LONG_ROW = 1024
_WORTH_A_CALL = 1 << 18  # multiply-adds
_MEMORY_COST = 12  # of reading or writing an element, in multiply-adds


def urgency(band: Band, inner_shape: Shape) -> float:
    """Passes sorted by this do the least work: each one's growth of the array, over its cost."""
    inner = math.prod(inner_shape)
    growth = band.output_size / band.input_size
    width = band.taps + (_block_outputs(band, inner) - 1) / growth
    repeats = inner if inner <= _FEW_CHANNELS else 1
    return (growth - 1) / (growth * (width * repeats + _MEMORY_COST) + _MEMORY_COST)


def prefers_planes(band: Band, channels: int) -> bool:
    """Whether taking a few channels apart costs less than multiplying by the zeros between them."""
    step = band.input_size / band.output_size
    width = band.taps + (_block_outputs(band, channels) - 1) * step
    wasted = width * (channels - 1) * band.weights.itemsize / 4
    too_large = band.output_size * (width + 1) * channels**2 > _MOST_TABLE_ELEMENTS
    return channels <= _FEW_CHANNELS and (too_large or wasted > _COPY_COST * (step + 1))


def is_tiny(band: Band, lines: int, inner: int) -> bool:
    """Whether one dense block for the whole array beats the calls that several would take."""
    repeats = inner if inner <= _FEW_CHANNELS else 1
    return band.output_size * band.input_size * max(lines * repeats, 64) <= _WORTH_A_CALL


def slack(band: Band) -> int:
    """How many more inputs than its own a block may read, to keep in step with its neighbours."""
    return band.taps // 8 + 1


def _block_outputs(band: Band, inner: int) -> int:
    # BLAS repacks both sides of a matrix product, and neither side of a matrix-vector product. That
    # makes single outputs faster along long rows, if enough of them keep in step to share a call.
    step = band.input_size / band.output_size
    in_step = min(slack(band) / max(abs(step - round(step)), 1e-9), 64)
    if step >= 1.5 and inner >= _LONG_ROW and in_step * band.taps * inner >= _WORTH_A_CALL:
        return 1
    return min(16 if inner <= _FEW_CHANNELS and step * inner <= 1 else 8, band.output_size)


class Tables:
    """Makes products, and keeps the dense weights that several tiles share."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, list[Run]] = {}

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
            whole = is_tiny(band, lines, inner)
            outputs = band.output_size if whole else _block_outputs(band, inner)
            found = _runs(band, outputs) if _blocks_pay(band, outputs, channels, lines) else ()
            self._runs[key, channels] = [_expanded(run, channels) for run in found]
        make = from_right if channels else from_left
        runs = self._runs[key, channels]
        if channels:
            runs = sorted(runs, key=lambda run: not tiles_rows(run, band, inner))
        return [product for run in runs for product in make(run, band, outer, inner)]


def _blocks_pay(band: Band, outputs: int, channels: int, lines: int) -> bool:
    low, high = band.windows(outputs)
    width = int((high - low).max())
    elements = band.output_size * width * max(channels, 1) ** 2
    reused = lines >= 64 or elements <= _MOST_TABLE_ELEMENTS >> 4
    return reused and width <= 12 * band.taps + 48 and elements <= _MOST_TABLE_ELEMENTS


def _runs(band: Band, outputs: int) -> Iterator[Run]:
    low, high = band.windows(outputs)
    whole_blocks = band.output_size // outputs
    widest = int((high - low).max())
    multiple = _ROWS_AT_ONCE if outputs == 1 and widest >= _ROWS_AT_ONCE - 1 else 1
    limits = _Limits(band.input_size, widest + max(widest // 8, slack(band), multiple), multiple)
    first = 0
    while first < len(low):
        ahead = slice(first, max(min(first + _LONGEST_RUN, whole_blocks), first + 1))
        starts = low[ahead]
        # The blocks at an end of the axis have a rhythm of their own.
        gaps = np.diff(starts)
        steps = {int(gaps[0]), round(np.median(gaps))} if len(gaps) else {0}
        origins, width = max(
            (_longest_run(starts, high[ahead], step, limits) for step in sorted(steps)),
            key=lambda run: len(run[0]),
        )
        count = len(origins)
        part = band.part(slice(first * outputs, (first + count) * outputs), 0, band.input_size)
        weights = part.blocks(part.output_size // count, origins, width)
        # Equal blocks, as in any simple ratio, share one matrix, which then stays in the cache.
        weights = weights[:1].copy() if (weights == weights[0]).all() else weights
        step = int(origins[-1] - origins[0]) // max(count - 1, 1)
        yield Run(first * outputs, int(origins[0]), step, count, weights)
        first += count


class _Limits(NamedTuple):
    inputs: int
    width: int
    multiple: int  # of the width


def _longest_run(
    low: HostArray, high: HostArray, step: int, limits: _Limits
) -> tuple[HostArray, int]:
    """The origins and the width of evenly spaced windows that hold the most of the first blocks."""
    offsets = np.arange(len(low)) * step
    least, most = np.minimum.accumulate(low - offsets), np.maximum.accumulate(high - offsets)
    widths = np.minimum(-((least - most) // limits.multiple) * limits.multiple, limits.inputs)
    latest = np.minimum(least, limits.inputs - widths - np.maximum(offsets, 0))
    earliest = np.maximum(most - widths, -np.minimum(offsets, 0))
    last = np.flatnonzero((widths <= limits.width) & (earliest <= latest))[-1]
    return latest[last] + offsets[: last + 1], int(widths[last])


def _expanded(run: Run, channels: int) -> Run:
    """For a few channels: ``[block, input * channel, output * channel]``, to avoid transposes."""
    if not channels:
        return run
    identity = np.eye(channels, dtype=run.weights.dtype)[None]
    return run._replace(weights=np.kron(run.weights.transpose(0, 2, 1), identity).copy())
