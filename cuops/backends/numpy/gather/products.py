"""Runs of dense blocks as batched matrix products over strided views of a packed tile."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.plans.bands import Band
from cuops.plans.base import Shape, ceil_div

#: OpenBLAS starts threads of its own from this many multiply-adds on, and those stall whenever
#: another process holds a core.
THREADED_PRODUCT = 7 << 16


class _View(NamedTuple):
    shape: Shape
    offset: int  # in bytes, as are the strides
    strides: Shape


class Product(NamedTuple):
    weights: HostArray
    from_left: bool
    source: _View
    target: _View


class Run(NamedTuple):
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


def _chunks(length: int, block_size: int) -> Iterator[tuple[int, int, int]]:
    """Split the long side of a product until BLAS leaves it unthreaded: (first, count, size)."""
    most = max((THREADED_PRODUCT - 1) // block_size, 1)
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


def from_left(run: Run, band: Band, outer: int, inner: int) -> Iterator[Product]:
    """Blocks times rows of `inner` elements."""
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


def from_right(run: Run, band: Band, outer: int, inner: int) -> Iterator[Product]:
    """Rows of pixels times expanded blocks. It may spoil other runs' outputs if `tiles_rows`."""
    _, width, outputs = run.weights.shape
    firsts, steps = (run.first_input * inner, run.first_output * inner), (run.step * inner, outputs)
    if not tiles_rows(run, band, inner):
        pitches = band.input_size * inner, band.output_size * inner
        yield from _row_products(run.weights, outer, run.blocks, firsts, steps, pitches)
        return
    # The blocks keep their rhythm from row to row, so those of all rows make one tall matrix, which
    # is read in order. BLAS takes no rows that overlap, so neighbours go to different phases.
    blocks = (outer - 1) * (band.input_size // run.step) + run.blocks
    phases = ceil_div(width, steps[0])
    for first, rows, count in (
        (0, blocks // phases, phases),
        (blocks - blocks % phases, 1, blocks % phases),
    ):
        starts = firsts[0] + first * steps[0], firsts[1] + first * steps[1]
        if rows and count:
            pitches = phases * steps[0], phases * steps[1]
            yield from _row_products(run.weights, rows, count, starts, steps, pitches)


def tiles_rows(run: Run, band: Band, inner: int) -> bool:
    """Whether one block, repeated, serves most of a row and would go on into the next."""
    outputs = run.weights.shape[2] // inner
    per_row, rest = divmod(band.output_size, outputs)
    repeats = len(run.weights) == 1 and 2 * run.blocks > per_row > 1
    return repeats and not rest and per_row * run.step == band.input_size


def _row_products(
    weights: HostArray, length: int, blocks: int, firsts: Shape, steps: Shape, pitches: Shape
) -> Iterator[Product]:
    """`length` rows of `blocks` blocks. The last three describe the source, then the target."""
    for first, count, rows in _chunks(length, weights[0].size):
        views = [
            _view(
                weights.itemsize,
                first * pitch + start,
                (count, rows * pitch),
                (blocks, step),
                (rows, pitch),
                (columns, 1),
            )
            for start, step, pitch, columns in zip(
                firsts, steps, pitches, weights.shape[1:], strict=True
            )
        ]
        yield Product(weights, False, *views)
