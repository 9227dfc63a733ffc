"""Plan an axis in pieces, where its whole table would pass the bound on memory."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cuops.core.plans import Deferred, Piece, Piecewise, Plan, Repeat
from cuops.resample.cutting import narrowed
from cuops.resample.primitives import Clipped
from cuops.resample.spans import Spans, entries, from_entries

#: What planning holds at its peak for each weight, temporaries included.
PLANNING_BYTES = 64

_TABLE_BYTES = 12  # what a program keeps for each weight, at most
_BLOCKS = 8  # of outputs in a piece; a transposed piece plans whole blocks


class LongAxis(NamedTuple):
    """`inputs` and `outputs` are the forward op's sizes, even where its transpose is planned."""

    axis: int
    inputs: int
    outputs: int
    span_size: float
    length: int  # the outputs of a piece
    repeats: bool  # as `Rule.repeats`

    def forward(self, plan_of: Callable[[range], Plan]) -> Plan:
        """`plan_of` gives the plan from every input to a run of outputs."""

        def piece(outputs: range) -> Piece:
            plan = plan_of(outputs)
            plan, inputs = narrowed(plan.resample if isinstance(plan, Clipped) else plan, self.axis)
            return Piece(plan, self.axis, inputs, slice(outputs.start, outputs.stop))

        sample = plan_of(range(1))
        if isinstance(sample, Repeat):  # it has no table
            return sample
        plan = self._joined(piece, self._runs(self.length), self.outputs, self.inputs)
        return Clipped(plan, sample.clip) if isinstance(sample, Clipped) else plan  # by one range

    def transposed(
        self,
        spans_of: Callable[[range], Spans],
        plan_of: Callable[[Spans], Plan],
    ) -> Plan:
        """`spans_of` gives a run's forward spans, and `plan_of` the plan of transposed ones."""
        blocks = self._blocks(spans_of)
        firsts, ends, lows, highs = np.array(blocks, np.int64).reshape(-1, 4).T

        def piece(inputs: range) -> Piece:
            feeds = (lows < inputs.stop) & (highs > inputs.start)
            outputs = range(firsts[feeds][0], ends[feeds][-1]) if feeds.any() else range(1)
            rows, columns, weights = entries(spans_of(outputs))
            own = (columns >= inputs.start) & (columns < inputs.stop)
            spans = from_entries(
                columns[own] - inputs.start, rows[own], weights[own], len(inputs), len(outputs)
            )
            source, target = (slice(run.start, run.stop) for run in (outputs, inputs))
            return Piece(plan_of(spans), self.axis, source, target)

        # Inputs that no output reads get pieces of their own, whose spans are then short.
        cuts = {0, *np.sort(lows)[:: _BLOCKS - 2].tolist(), int(highs.max(initial=0)), self.inputs}
        most = math.ceil(self.length * max(self.span_size, self.inputs / self.outputs))
        runs = [
            range(start, min(start + most, high))
            for low, high in itertools.pairwise(sorted(cuts))
            for start in range(low, high, most)
        ]
        return self._joined(piece, runs, self.inputs, self.outputs)

    def _blocks(self, spans_of: Callable[[range], Spans]) -> list[tuple[int, int, int, int]]:
        """The bounds of each short run of outputs that reads anything, and of what it reads."""

        def reach(outputs: range) -> tuple[None, slice]:
            spans = spans_of(outputs)
            starts = spans.starts[spans.weights.any(axis=1)]
            if not len(starts):
                return None, slice(0, 0)
            high = min(int(starts.max()) + spans.span_size, self.inputs)
            return None, slice(int(starts.min()), high)

        runs = self._runs(max(self.length // _BLOCKS, self._period(self.outputs), 1))
        reads = map(self._shared(reach, self.outputs, self.inputs), runs)
        return [
            (run.start, run.stop, read.start, read.stop)
            for run, (_, read) in zip(runs, reads, strict=True)
            if read.stop
        ]

    def _period(self, size: int) -> int:
        """After how many inputs or outputs, of `size`, the weights repeat in a piece. Else 0."""
        periods = math.gcd(self.inputs, self.outputs)
        fits = self.repeats and self.outputs // periods * _BLOCKS <= self.length
        return size // periods if fits else 0

    def _runs(self, length: int) -> list[range]:
        length -= length % (self._period(self.outputs) or 1)
        return [range(at, min(at + length, self.outputs)) for at in range(0, self.outputs, length)]

    def _joined(
        self, piece: Callable[[range], Piece], runs: Sequence[range], made: int, read: int
    ) -> Plan:
        """The `runs` of an axis of `made`, from one of `read`."""
        if not self._period(made):
            weights = math.ceil(self.outputs * (self.span_size + 1)) + made
            return Deferred(len(runs), lambda i: piece(runs[i]), _TABLE_BYTES * weights)
        shared = self._shared(lambda run: piece(run)[::2], made, read)
        return Piecewise(
            tuple(
                Piece(plan, self.axis, source, slice(run.start, run.stop))
                for run, (plan, source) in zip(runs, map(shared, runs), strict=True)
            )
        )

    def _shared(
        self, work: Callable[[range], tuple[Any, slice]], made: int, read: int
    ) -> Callable[[range], tuple[Any, slice]]:
        """`work`, done once for runs that lie whole periods apart and far from both ends.

        It gives a value, and the slice that the run reads.
        """
        period, margin = self._period(made), 2 * (self.span_size + 1) * made / self.inputs
        known: dict[tuple[int, int], tuple[int, Any, slice]] = {}

        def recall(run: range) -> tuple[Any, slice]:
            if not period or run.start < margin or run.stop > made - margin:
                return work(run)
            key = run.start % period, len(run)
            if key not in known:
                known[key] = run.start, *work(run)
            start, value, source = known[key]
            shift = (run.start - start) * read // made
            return value, slice(source.start + shift, source.stop + shift)

        return recall
