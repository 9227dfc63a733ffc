"""Cut a resampling plan down to some of its outputs, one axis at a time.

A cut keeps the whole plan's weights and arithmetic, which planning for the smaller sizes would not.
A `Clipped` plan cannot be cut, since its range is that of the whole input.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cuops.core.plans import Chain, Piece, Piecewise, Plan, Repeat, Take
from cuops.resample.primitives import Corners, Gather, TapPairs
from cuops.resample.reductions import OverSpans, Vote, WeightedMean
from cuops.resample.spans import Spans, entries, from_entries, unchecked_spans

Positions = NDArray[np.intp]  # along one axis, ascending
Table = TypeVar("Table")

#: Stands in for the inputs of outputs that read none, since a plan needs at least one.
UNREAD: Positions = np.zeros(1, np.intp)


def touched(plan: Plan, axis: int, length: int, outputs: Positions) -> Positions:
    """The inputs that have a weight in `outputs`, which are some of the `length` along `axis`."""
    if isinstance(plan, Chain):
        if axis in plan.axes:
            outputs = touched(plan.second, axis, length, outputs)
            length = plan.sizes[plan.axes.index(axis)]
        return touched(plan.first, axis, length, outputs)
    if isinstance(plan, Piecewise):
        reads = [_touched_by_piece(piece, axis, length, outputs) for piece in plan.pieces]
        return _distinct(np.concatenate(reads))
    assert isinstance(plan, Gather | OverSpans | Take | Repeat | Corners)
    if axis not in plan.axes:
        return outputs
    index = plan.axes.index(axis)
    if isinstance(plan, Gather | OverSpans):
        return _distinct(_entries(plan.spans[index], outputs)[1])
    if isinstance(plan, Take):
        inputs = plan.tables[index][outputs]
        return _distinct(inputs[inputs >= 0])
    if isinstance(plan, Repeat):
        return _distinct(outputs // plan.factors[index])
    pairs = (plan.rows, plan.columns)[index]
    return _distinct(np.concatenate([pairs.low[outputs], pairs.high[outputs]]))


class Cut:
    """Keeps `outputs` of the `length` along `axis`, and `inputs`, which hold all that those touch.

    Plans that share a table share its cut too, so a grid of cuts has tables for its rows and its
    columns, and none for each cell. A `Repeat` is cut only between its inputs.
    """

    def __init__(self, axis: int, length: int, outputs: Positions, inputs: Positions) -> None:
        self._axis, self._length, self._outputs = axis, length, outputs
        self._inputs = inputs if len(inputs) else UNREAD
        self._made: dict[int, tuple[object, Any]] = {}
        self._inner: dict[tuple[int, bytes, bytes], Cut] = {}

    def of(self, plan: Plan) -> Plan:
        """`plan` from an array of the kept inputs to one of the kept outputs."""
        if isinstance(plan, Chain):
            return self._chain(plan)
        if isinstance(plan, Piecewise):
            return Piecewise(tuple(filter(None, map(self._piece, plan.pieces))))
        assert isinstance(plan, Gather | OverSpans | Take | Repeat | Corners)
        if self._axis not in plan.axes:
            assert len(self._outputs) == len(self._inputs)
            return plan
        index = plan.axes.index(self._axis)
        if isinstance(plan, Vote) and plan.nearest:
            plan = replace(plan, nearest=self._one(plan.nearest, index, self._table))
        if isinstance(plan, Gather | OverSpans):
            return _with_spans(plan, self._one(plan.spans, index, self._spans))
        if isinstance(plan, Take):
            return Take(plan.axes, self._one(plan.tables, index, self._table))
        if isinstance(plan, Repeat):
            assert len(self._outputs) == len(self._inputs) * plan.factors[index]
            return plan
        rows, columns = self._one((plan.rows, plan.columns), index, self._pairs)
        return Corners(plan.axes, rows, columns, plan.formula, plan.weight_bits)

    def _one(
        self, tables: tuple[Table, ...], index: int, cut: Callable[[Table], Table]
    ) -> tuple[Table, ...]:
        whole = tables[index]
        if id(whole) not in self._made:  # holding the table keeps its id from being used again
            self._made[id(whole)] = whole, cut(whole)
        return (*tables[:index], self._made[id(whole)][1], *tables[index + 1 :])

    def _renumbered(self, inputs: NDArray[Any]) -> NDArray[np.int32]:
        return np.searchsorted(self._inputs[:-1], inputs).astype(np.int32)

    def _spans(self, whole: Spans) -> Spans:
        starts, count = whole.starts[self._outputs], len(self._inputs)
        low, high = int(self._inputs[0]), int(self._inputs[-1]) + 1
        if high - low == count and low <= starts.min() and starts.max() < high:
            return _over(whole, self._outputs, low, high)
        outputs, inputs, weights = _entries(whole, self._outputs)
        return from_entries(outputs, self._renumbered(inputs), weights, len(starts), count)

    def _table(self, whole: NDArray[np.int32]) -> NDArray[np.int32]:
        inputs = whole[self._outputs]
        return np.where(inputs < 0, inputs, self._renumbered(inputs))

    def _pairs(self, whole: TapPairs) -> TapPairs:
        low, high, *weights = (field[self._outputs] for field in whole)
        return TapPairs(self._renumbered(low), self._renumbered(high), *weights)

    def _within(self, length: int, outputs: Positions, inputs: Positions) -> "Cut":
        key = length, outputs.tobytes(), inputs.tobytes()
        return self._inner.setdefault(key, Cut(self._axis, length, outputs, inputs))

    def _chain(self, plan: Chain) -> Chain:
        axis, length, outputs = self._axis, self._length, self._outputs
        if axis not in plan.axes:  # each output reads the middle at its own position
            second = self._within(length, outputs, outputs).of(plan.second)
            return replace(plan, first=self.of(plan.first), second=second)
        index = plan.axes.index(axis)
        if isinstance(plan.first, Gather | Take) and axis not in plan.first.axes:
            middle = self._inputs
        else:
            middle = touched(plan.second, axis, length, outputs)
            middle = middle if len(middle) else UNREAD
        return replace(
            plan,
            first=self._within(plan.sizes[index], middle, self._inputs).of(plan.first),
            second=self._within(length, outputs, middle).of(plan.second),
            sizes=(*plan.sizes[:index], len(middle), *plan.sizes[index + 1 :]),
        )

    def _piece(self, piece: Piece) -> Piece | None:
        if piece.axis != self._axis:
            return piece._replace(plan=self.of(piece.plan))
        written = range(self._length)[piece.target]
        read = range(self._inputs[-1] + 1)[piece.source]
        target, source = _among(self._outputs, written), _among(self._inputs, read)
        if target.start == target.stop:
            return None
        outputs, inputs = self._outputs[target] - written.start, self._inputs[source] - read.start
        plan = self._within(len(written), outputs, inputs).of(piece.plan)
        return Piece(plan, piece.axis, source, target)


def cut_spans(spans: Spans) -> tuple[Spans, slice]:
    """The same spans over a run of inputs that holds them, and that run.

    Quicker than `touched` and `Cut`, since it never looks at the weights.
    """
    starts = spans.starts
    low, high = int(starts.min()), min(int(starts.max()) + spans.span_size, spans.input_size)
    return _over(spans, slice(None), low, high), slice(low, high)


def narrowed(plan: Plan, axis: int) -> tuple[Plan, slice]:
    """`plan` over a run of inputs along `axis` that holds all that it reads, and that run."""
    if isinstance(plan, Chain):
        first, inputs = narrowed(plan.first, axis)
        return replace(plan, first=first), inputs
    if not isinstance(plan, Gather | OverSpans | Take | Corners) or axis not in plan.axes:
        return plan, slice(0, None)
    index = plan.axes.index(axis)

    def put(tables: tuple[Table, ...], table: Table) -> tuple[Table, ...]:
        return (*tables[:index], table, *tables[index + 1 :])

    if isinstance(plan, Gather | OverSpans):
        spans, inputs = cut_spans(plan.spans[index])
        if isinstance(plan, Vote) and plan.nearest:
            plan = replace(plan, nearest=put(plan.nearest, plan.nearest[index] - inputs.start))
        return _with_spans(plan, put(plan.spans, spans)), inputs
    if isinstance(plan, Take):
        table = plan.tables[index]
        last = int(table.max(initial=0))
        low = int(table.min(initial=last, where=table >= 0))
        return Take(plan.axes, put(plan.tables, np.maximum(table - low, -1))), slice(low, last + 1)
    pairs = (plan.rows, plan.columns)[index]
    low, last = int(np.min(pairs[:2])), int(np.max(pairs[:2]))
    pairs = pairs._replace(low=pairs.low - low, high=pairs.high - low)
    rows, columns = put((plan.rows, plan.columns), pairs)
    return replace(plan, rows=rows, columns=columns), slice(low, last + 1)


def _with_spans(plan: Gather | OverSpans, spans: tuple[Spans, ...]) -> Plan:
    if isinstance(plan, WeightedMean):
        return replace(plan, gather=replace(plan.gather, spans=spans))
    return replace(plan, spans=spans)


def _touched_by_piece(piece: Piece, axis: int, length: int, outputs: Positions) -> Positions:
    if piece.axis != axis:
        return touched(piece.plan, axis, length, outputs)
    written = range(length)[piece.target]
    own = outputs[_among(outputs, written)] - written.start
    return touched(piece.plan, axis, len(written), own) + int(piece.source.start or 0)


def _among(positions: Positions, run: range) -> slice:
    return slice(*np.searchsorted(positions, [run.start, run.stop]).tolist())


def _over(spans: Spans, outputs: slice | Positions, low: int, high: int) -> Spans:
    """The spans of `outputs`, which start among the inputs from `low` to `high`, over those."""
    return unchecked_spans(spans.starts[outputs] - low, spans.weights[outputs], high - low)


def _entries(spans: Spans, outputs: Positions) -> tuple[Positions, Positions, NDArray[np.float64]]:
    return entries(_over(spans, outputs, 0, spans.input_size))


def _distinct(positions: NDArray[Any]) -> Positions:
    """As `numpy.unique`, but quick on positions that lie close together."""
    if not len(positions):
        return positions.astype(np.intp)
    first = int(positions.min())
    seen = np.zeros(int(positions.max()) - first + 1, bool)
    seen[positions - first] = True
    return np.flatnonzero(seen) + first
