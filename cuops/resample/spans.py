"""`Spans`: a banded matrix that resamples one axis."""

import operator
import weakref
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuops.core.shapes import AXIS_LIMIT
from cuops.resample.drawing import svg

MOST_WEIGHTS = 2**28
_CHUNK_WEIGHTS = 2**16


def check_table(rows: int, span_size: int) -> None:
    """Refuse a table of weights that would take more than 2 GiB, before it is built."""
    if rows * span_size > MOST_WEIGHTS:
        raise MemoryError(
            f"the spans need {rows} x {span_size} weights, more than the limit of 2**28; "
            "use a shorter axis, or resize an array in memory, which plans a long one in pieces"
        )


def numbered(outputs: range, span_size: int = 1) -> NDArray[np.int64]:
    """The numbers of these outputs, once a table of `span_size` for each is known to fit."""
    check_table(len(outputs), span_size)
    return np.arange(outputs.start, outputs.stop)


class Spans:
    """For each output along an axis, a run of inputs and their weights. Immutable.

    ``out[i] = dot(x[starts[i]:][:span_size], weights[i])``

    Args:
        starts: The first input of each output, from 0 to ``input_size - 1``.
        weights: Finite numbers of shape ``(output_size, span_size)``. A span may run past the end
            of the input, where its weights must be zero.
        input_size: The length of the axis that the spans read.

    Example:
        >>> pairs = Spans([0, 2], [[0.5, 0.5], [0.25, 0.75]], input_size=4)
        >>> pairs.to_dense()
        array([[0.5 , 0.5 , 0.  , 0.  ],
               [0.  , 0.  , 0.25, 0.75]])
        >>> pairs.transpose()
        Spans(input_size=2, output_size=4, span_size=1)
    """

    __slots__ = ("__weakref__", "_input_size", "_starts", "_transposed", "_weights")
    _starts: NDArray[np.int32]
    _weights: NDArray[np.float64]
    _input_size: int
    _transposed: "weakref.ref[Spans] | None"  # weak, or a cache of these would hold it uncounted

    def __init__(self, starts: ArrayLike, weights: ArrayLike, input_size: int) -> None:
        starts, weights, input_size = as_tables(starts, weights, input_size)
        check_table(*weights.shape)
        self._hold(*checked_copies(starts, weights, input_size), input_size)

    def _hold(self, starts: NDArray[Any], weights: NDArray[Any], input_size: int) -> None:
        object.__setattr__(self, "_starts", np.ascontiguousarray(starts, np.int32))
        object.__setattr__(self, "_weights", np.ascontiguousarray(weights, np.float64))
        object.__setattr__(self, "_input_size", input_size)
        object.__setattr__(self, "_transposed", None)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Spans is immutable; make a new one instead of setting {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        return unchecked_spans, (self._starts, self._weights, self._input_size)

    def __sizeof__(self) -> int:
        return self._starts.nbytes + self._weights.nbytes

    def __repr__(self) -> str:
        return (
            f"Spans(input_size={self.input_size}, output_size={self.output_size}, "
            f"span_size={self.span_size})"
        )

    def _repr_svg_(self) -> str:
        """The picture that Jupyter shows."""
        return svg(self)

    @property
    def starts(self) -> NDArray[np.int32]:
        """The first input of each output; read-only."""
        return np.broadcast_to(self._starts, self._starts.shape)

    @property
    def weights(self) -> NDArray[np.float64]:
        """One row for each output; read-only."""
        return np.broadcast_to(self._weights, self._weights.shape)

    @property
    def input_size(self) -> int:
        """The length of the axis that the spans read."""
        return self._input_size

    @property
    def output_size(self) -> int:
        """The number of spans, and so the length of the result."""
        size: int = self._starts.shape[0]  # `len` would fix a symbolic size
        return size

    @property
    def span_size(self) -> int:
        """The number of weights in each span."""
        return int(self._weights.shape[1])

    def transpose(self) -> "Spans":
        """For each input, the outputs that it feeds. Gathering with these gives the gradient."""
        transposed = self._transposed() if self._transposed else None
        if transposed is None:
            outputs, inputs, weights = entries(self)
            transposed = from_entries(inputs, outputs, weights, self.input_size, self.output_size)
            object.__setattr__(self, "_transposed", weakref.ref(transposed))
        return transposed

    def to_dense(self) -> NDArray[np.float64]:
        """The matrix of shape ``(output_size, input_size)`` that the spans stand for."""
        outputs, inputs, weights = entries(self)
        dense = np.zeros((self.output_size, self.input_size))
        dense[outputs, inputs] = weights
        return dense


def unchecked_spans(starts: NDArray[Any], weights: NDArray[Any], input_size: int) -> Spans:
    """Spans that own these arrays, for tables that are right by construction."""
    spans = Spans.__new__(Spans)
    spans._hold(starts, weights, input_size)
    return spans


def tables_of(spans: Spans) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The starts and the weights, without the cost of making them read-only."""
    return spans._starts, spans._weights


def row_chunks(table: NDArray[Any]) -> list[slice]:
    """Runs of a table's rows, short enough that temporaries of their size stay in the cache."""
    rows = max(_CHUNK_WEIGHTS // table.shape[1], 1)
    return [slice(first, min(first + rows, len(table))) for first in range(0, len(table), rows)]


def trimmed_spans(starts: NDArray[Any], weights: NDArray[Any], input_size: int) -> Spans:
    """The shortest spans equal to rows of `weights` that begin at `starts`. Overwrites both.

    A row may begin before the axis or end after it, as long as its weights there are zero.
    """
    width, span_size = weights.shape[1], 1
    for rows in row_chunks(weights):
        chunk = weights[rows]
        (late,) = (chunk[:, 0] == 0).nonzero()
        if len(late):
            some = chunk[late]
            leading = (some != 0).argmax(axis=1)
            starts[rows][late] += leading
            chunk[late] = shifted_rows(some, -leading, width)
        if span_size < width and np.count_nonzero(chunk[:, -1]):
            span_size = width
        elif len(used := np.flatnonzero(chunk[:, span_size:].any(axis=0))):
            span_size += int(used[-1]) + 1
    np.minimum(np.maximum(starts, 0, out=starts), input_size - 1, out=starts)
    return unchecked_spans(starts, weights[:, :span_size], input_size)


def shifted_rows(table: NDArray[Any], shifts: NDArray[Any], width: int) -> NDArray[Any]:
    """Each row moved right by its shift, or left by a negative one, into `width` columns."""
    columns = np.arange(width) - shifts[:, None]
    present = columns.view(np.uintp) < table.shape[1]  # a negative column is then too large
    return np.where(present, table[np.arange(len(table))[:, None], columns * present], 0)


def picking_spans(inputs: NDArray[Any], input_size: int) -> Spans:
    """Spans in which output o copies ``inputs[o]``, or is 0 if that is outside the axis."""
    starts = np.minimum(np.maximum(inputs, 0), input_size - 1)
    return unchecked_spans(starts, (starts == inputs)[:, None], input_size)


def picked_inputs(spans: Spans) -> NDArray[np.int32] | None:
    """The input that each output copies, or -1 if it is 0. None if the spans do more than that."""
    if spans.span_size > 1:
        return None
    ones = spans._weights[:, 0] == 1
    count = np.count_nonzero(ones)
    if count == len(ones):
        return spans._starts
    only_picks = count == np.count_nonzero(spans._weights)
    return np.where(ones, spans._starts, np.int32(-1)) if only_picks else None


def identity_spans(size: int, outputs: range | None = None) -> Spans:
    """Each of `outputs`, by default all, copies the input at its own place."""
    return picking_spans(numbered(outputs or range(size)), size)


def entries(spans: Spans) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The output, input and weight of every tap whose weight is not zero, in row-major order."""
    used = spans._weights != 0
    outputs, taps = np.nonzero(used)
    taps += spans._starts[outputs]
    return outputs, taps, spans._weights[used]


def from_entries(
    outputs: NDArray[Any],
    inputs: NDArray[Any],
    weights: NDArray[Any],
    output_size: int,
    input_size: int,
) -> Spans:
    """The shortest spans that hold these taps. Taps of one output and input add up."""
    check_table(output_size, 1)
    starts = np.full(output_size, input_size, inputs.dtype)
    np.minimum.at(starts, outputs, inputs)
    taps = inputs - starts[outputs]
    span_size = int(taps.max(initial=0)) + 1
    check_table(output_size, span_size)
    starts[starts == input_size] = 0
    table = np.bincount(outputs * span_size + taps, weights, output_size * span_size)
    return unchecked_spans(starts, table.reshape(output_size, span_size), input_size)


def as_tables(
    starts: ArrayLike, weights: ArrayLike, input_size: Any
) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The arguments as arrays of the right shapes, uncopied, and an int."""
    for name, value in ("starts", starts), ("weights", weights), ("input_size", input_size):
        if _is_lazy(value):
            raise TypeError(f"{name} must hold its values now, got a Dask array; compute it first")
    if isinstance(input_size, bool) or not _is_whole(input_size):
        raise TypeError(f"input_size must be an integer, got {input_size!r}")
    input_size = operator.index(input_size)
    if not 1 <= input_size < AXIS_LIMIT:
        raise ValueError(f"input_size must be at least 1 and under 2**31, got {input_size}")
    starts = _table("starts", starts, 1, "iu", "integers")
    weights = _table("weights", weights, 2, "biuf", "real numbers")
    if len(weights) != len(starts):
        raise ValueError(
            f"weights must have a row for each of the {len(starts)} starts, got {len(weights)}"
        )
    return starts, weights, input_size


def checked_copies(
    starts: NDArray[Any], weights: NDArray[Any], input_size: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    if starts.min() < 0 or starts.max() >= input_size:
        raise ValueError(
            f"starts must lie from 0 to {input_size - 1}, got {starts.min()} to {starts.max()}"
        )
    starts, weights = starts.astype(np.int32), weights.astype(np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite, got NaN or infinity")
    if weights[np.arange(weights.shape[1]) >= input_size - starts[:, None]].any():
        raise ValueError(f"weights must be zero where a span runs past input_size, {input_size}")
    return starts, weights


def _is_whole(value: Any) -> bool:
    try:
        operator.index(value)  # an array of any dtype and shape has `__index__`
    except TypeError:
        return False
    return True


def _is_lazy(value: object) -> bool:
    """Whether converting `value` would compute it."""
    if isinstance(value, list | tuple):
        return not {int, float}.issuperset(map(type, value)) and any(map(_is_lazy, value))
    return hasattr(value, "__dask_graph__")


def _table(name: str, values: ArrayLike, rank: int, kinds: str, wanted: str) -> NDArray[Any]:
    try:
        table = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a {rank}-D table on the host: {error}") from None
    if table.ndim != rank or table.size == 0:
        raise ValueError(f"{name} must be {rank}-D and not empty, got shape {table.shape}")
    if table.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold {wanted}, got {table.dtype}")
    return table
