"""The order in which the shrinking kernel streams input rows through its slots."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.bands import Band
from cuops.plans.base import ceil_div

SLOT_COUNTS = (2, 4, 6, 10)  # linear, cubic, lanczos3 and lanczos5, at any shrink


class Schedule(NamedTuple):
    """Steps that each read one row into the slots, and may finish the output in the first slot."""

    slots: int
    steps: NDArray[np.int32]  # a row for each `Step` of the kernel
    first_steps: NDArray[np.int64]  # for each output, the first step that it needs
    batch_ends: NDArray[np.int64]

    def strips(self, outputs: int, lookahead: int) -> NDArray[np.int64]:
        """The step at which each strip of this many outputs begins."""
        first = np.minimum.reduceat(self.first_steps, np.arange(0, len(self.first_steps), outputs))
        return np.asarray(first - first % lookahead)


def schedule(band: Band, batch_rows: int, lookahead: int) -> Schedule | None:
    """The steps for these spans, or None if a row feeds too many unfinished outputs.

    Outputs finish in order, one a step. Rows that nothing reads are skipped. Steps of zero weight
    are added where several outputs end on one row, and to fill each batch up to whole lookaheads.
    """
    outputs, taps = np.nonzero(band.weights)
    if not len(outputs):
        return None
    rows, positions = np.unique(band.starts[outputs] + taps, return_inverse=True)
    last = np.full(band.output_size, -1)
    np.maximum.at(last, outputs, positions)
    last = np.maximum.accumulate(last)
    oldest = np.searchsorted(last, np.arange(len(rows)))  # the first unfinished output at each row
    slot = outputs - oldest[positions]
    slots = next((count for count in SLOT_COUNTS if slot.max() < count), None)
    if slots is None:
        return None

    extra_steps = np.cumsum(np.diff(last, prepend=-1) == 0)
    finishing = last + extra_steps
    batch_lasts = np.minimum(np.arange(0, len(last), batch_rows) + batch_rows, len(last)) - 1
    lengths = np.diff(finishing[batch_lasts], prepend=-1)
    filling = -lengths % lookahead
    # The table opens with one lookahead of steps that only name the first rows.
    shift = (lookahead + np.cumsum(filling) - filling).repeat(batch_rows)[: len(last)]
    finishing += shift
    reading = np.arange(len(rows)) + (np.append(0, extra_steps)[:-1] + shift)[oldest]
    batch_ends = lookahead + np.cumsum(lengths + filling)

    read_rows = np.full(batch_ends[-1] + lookahead, rows[0])
    read_rows[reading] = rows
    steps = np.zeros(
        (batch_ends[-1], ceil_div(8 + slots * band.weights.itemsize, 16) * 4), np.int32
    )
    steps[:, 0] = np.maximum.accumulate(read_rows)[lookahead:]
    steps[:, 1] = -1
    steps[finishing, 1] = np.arange(len(last)) % batch_rows
    steps[:, 2:].view(band.weights.dtype)[reading[positions], slot] = band.weights[outputs, taps]
    first_steps = finishing.copy()
    np.minimum.at(first_steps, outputs, reading[positions])
    return Schedule(slots, steps, first_steps, batch_ends)
