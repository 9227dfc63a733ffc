"""The requests that do more with their taps than add them up, and the checks that lead to them."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cuops.core.arguments import one_of
from cuops.core.arrays import parse_dtype
from cuops.core.dtypes import REAL_PART, STORAGE
from cuops.core.plans import Chain, Plan, Take
from cuops.core.request import Chunked, ChunkTask, Request, Results
from cuops.core.shapes import Chunks, Shape, ceil_div, positions
from cuops.resample.conventions import own, pillow
from cuops.resample.conventions.pillow_reducing import Reduced
from cuops.resample.cutting import narrowed
from cuops.resample.nodata import Missing, checked_missing
from cuops.resample.plan import Resample, Rule, changing_axes
from cuops.resample.primitives import Arithmetic, Gather, Sampled
from cuops.resample.reductions import Alpha, BlockMean, Extreme, Validity, Vote, WeightedMean
from cuops.resample.spans import (
    Spans,
    identity_spans,
    numbered,
    picked_inputs,
    picking_spans,
    tables_of,
    unchecked_spans,
)

#: The reductions whose result is one of the taps.
SELECTIONS = ("vote", "max", "min")

#: Negative weights can leave next to no alpha, and so a quotient of any size.
LARGEST_COLOUR = float(np.finfo(np.float16).max)


@dataclass(frozen=True)
class Aggregate(Resample):
    """A resampling by one of `SELECTIONS`, or by a sum that leaves inputs out or weights them."""

    reduce: str = "sum"
    ties: str = "lowest"
    missing: Missing | None = None
    alpha: bool = False

    @classmethod
    def of(cls, plain: Resample, **settings: Any) -> "Aggregate":
        return cls(plain.rule, plain.axes, plain.source, plain.target, plain.result, **settings)

    def results(self, shape: Shape) -> Results:
        (values,) = super().results(shape)
        return (values, (values[0], "bool")) if self.missing and self.missing.masked else (values,)

    def sampled(self, shape: Shape, dtype_name: str) -> Sampled | None:
        return None

    def whole_plan(self, shape: Shape, dtype_name: str) -> Plan:
        if self.alpha:
            return self._alpha_plan(dtype_name)
        spans, validity = self.rule.spans(self.source, self.target), self._validity(dtype_name)
        tables = [table for table in map(picked_inputs, spans) if table is not None]
        picks = len(tables) == len(spans) and dtype_name == self.result
        if picks and not (validity and validity.masked):
            return Take(self.axes, tuple(tables))
        axes, spans = changing_axes(self.axes, spans)
        if picks or self.reduce in ("max", "min"):  # of one tap, it keeps every bit
            return Extreme(axes, spans, self.reduce != "min", validity)
        if self.reduce == "vote":
            return Vote(axes, spans, self._nearest(axes), validity)
        return WeightedMean(Gather(axes, spans), validity)

    def _validity(self, dtype_name: str) -> Validity | None:
        return self.missing.validity(dtype_name, self.result) if self.missing else None

    def _nearest(self, axes: tuple[int, ...]) -> tuple[Any, ...] | None:
        if self.ties == "lowest":
            return None
        assert isinstance(self.rule, own.Resize)
        rule = replace(self.rule, methods=("nearest",) * len(self.axes))
        spans = dict(zip(self.axes, rule.spans(self.source, self.target), strict=True))
        return tuple([tables_of(spans[axis])[0] for axis in axes])

    def _alpha_plan(self, dtype_name: str) -> Plan:
        rule = self.rule
        if dtype_name != "uint8" or not isinstance(rule, pillow.Resize | Reduced):
            gather = Gather(*changing_axes(self.axes, rule.spans(self.source, self.target)))
            is_narrow = STORAGE[dtype_name].itemsize == 1 or self.result == "float16"
            return WeightedMean(gather, alpha=Alpha(limit=LARGEST_COLOUR) if is_narrow else Alpha())
        sizes = tuple(map(len, rule.outputs(self.target)))
        plain = rule.plan(self.axes, self.source, self.target, "uint8", "uint8")
        plan = _in_pillows_bytes(plain, self.axes, self.source, sizes)
        if self.result == "uint8":
            return plan
        return Chain(plan, "uint8", Gather(self.axes[:1], (identity_spans(sizes[0]),)))

    def check_differentiable(self) -> None:
        if self.reduce in SELECTIONS:
            cause = f"reduce={self.reduce!r}"
        else:
            cause = self.missing.argument if self.missing else "alpha=True"
        raise TypeError(
            f"cuops gives no derivative under {cause}, which is not linear; take x out of the "
            "gradient with x.detach() or jax.lax.stop_gradient(x)"
        )

    def channels_last(self, dtype_name: str) -> Request | None:
        if self.reduce in SELECTIONS:
            return replace(self, axes=tuple([axis - 1 for axis in self.axes]))
        return None if self.alpha else super().channels_last(dtype_name)

    def joined_axes(self, rank: int) -> tuple[int, ...]:
        return (rank - 1,) if self.alpha else ()


def _in_pillows_bytes(plain: Plan, axes: tuple[int, ...], source: Shape, target: Shape) -> Plan:
    """Pillow's `plain` plan for bytes, on colours that are premultiplied for its duration."""

    def picking(tables: Sequence[Any], sizes: Shape, alpha: Alpha) -> Plan:
        arithmetic = Arithmetic(ties_away=True, weight_bits=pillow.WEIGHT_BITS, stored_passes=axes)
        spans = tuple(map(picking_spans, tables, sizes))
        return WeightedMean(Gather(axes, spans, arithmetic), alpha=alpha)

    alpha = Alpha(in_bytes=True)
    if isinstance(plain, Gather):
        return WeightedMean(plain, alpha=alpha)
    if isinstance(plain, Take):
        return picking(plain.tables, source, alpha)
    inputs = []
    for axis, size in zip(axes, source, strict=True):
        plain, read = narrowed(plain, axis)
        inputs.append(numbered(range(size)[read]))
    before = picking(inputs, source, alpha._replace(divides=False))
    after = picking([np.arange(size) for size in target], target, alpha._replace(multiplies=False))
    return Chain(before, "uint8", Chain(plain, "uint8", after), axes, tuple(map(len, inputs)))


def selected_dtype(reduce: str, dtype_name: str, dtype: Any) -> str:
    """The result's dtype under one of `SELECTIONS`."""
    if dtype_name in REAL_PART:
        raise TypeError(f"reduce={reduce!r} needs values that have an order, got {dtype_name}")
    if dtype is not None and parse_dtype("dtype", dtype) != dtype_name:
        raise TypeError(
            f"dtype must be None or x's own, {dtype_name}, since reduce={reduce!r} keeps every "
            f"bit, got {dtype!r}"
        )
    return dtype_name


@functools.lru_cache(64)
def _has_lobes(rule: Rule, count: int) -> bool:
    """Whether the filter has negative weights, which any small enlargement shows."""
    return any((spans.weights < 0).any() for spans in rule.spans((16,) * count, (37,) * count))


def aggregated(
    plain: Resample,
    shape: Shape,
    dtype_name: str,
    like: str | None,
    reduce: str,
    ties: Any,
    nodata: Any,
    masked: bool,
    min_valid: Any,
    alpha: bool,
) -> Resample:
    """The request of `resize` under these arguments, from the one without them."""
    ties = one_of("ties", ties, ("nearest", "lowest"))
    if ties != "nearest" and reduce != "vote":
        raise ValueError(f"ties needs reduce='vote', got {ties!r} with reduce={reduce!r}")
    leaves_out = nodata is not None or masked
    if like is not None and like.lower() in ("scipy", "scikit-image") and (leaves_out or alpha):
        raise ValueError(
            f"like={like!r} has splines, fills and clips that are no weighted mean, so it takes no "
            "nodata, masked array or alpha; leave like out"
        )
    lobes = (leaves_out or reduce != "sum") and _has_lobes(plain.rule, len(plain.axes))
    if lobes and reduce != "sum":
        raise ValueError(
            f"method must have no negative weights under reduce={reduce!r}, as cubic, mitchell, "
            "lanczos3 and lanczos5 do; pass 'linear', 'area', 'box', 'gaussian' or 'nearest'"
        )
    missing = checked_missing(nodata, masked, min_valid, dtype_name, plain.result, lobes=lobes)
    if not alpha:
        if reduce == "sum" and not missing:
            return plain
        return Aggregate.of(plain, reduce=reduce, ties=ties, missing=missing)
    if reduce != "sum" or missing:
        other = missing.argument if missing else f"reduce={reduce!r}"
        raise ValueError(f"alpha=True weights a sum by the last channel, so cannot go with {other}")
    if len(shape) - 1 in plain.axes or shape[-1] < 2:
        raise ValueError(
            "alpha=True needs a last axis that is not spatial and holds colours and then alpha, "
            f"got shape {tuple(shape)} with axes {plain.axes}"
        )
    if dtype_name in REAL_PART or plain.result in REAL_PART:
        raise TypeError(f"alpha=True needs real numbers, got {dtype_name} to {plain.result}")
    return plain if only_copies(plain) else Aggregate.of(plain, alpha=True)


def only_copies(plain: Resample) -> bool:
    """Whether no colour is weighted by its alpha. Pillow copies an image that keeps its size."""
    is_pillows = isinstance(plain.rule, pillow.Resize)
    return plain.rule.picks or (is_pillows and plain.source == plain.target)


@dataclass(frozen=True)
class Blocks(Rule):
    """Output o is the mean of the inputs from ``o * factor`` up to ``(o + 1) * factor``."""

    factors: tuple[int, ...]

    def spans(self, source: Shape, target: Shape) -> tuple[Spans, ...]:
        return tuple(map(_block_spans, source, self.factors, self.outputs(target)))

    def span_size(self, index: int, step: float) -> float:
        return self.factors[index]

    def repeats(self, index: int, inputs: int, outputs: int) -> bool:
        return inputs == outputs * self.factors[index]

    def depends_on_layout(self, dtype_name: str, result: str) -> bool:
        return False


def _block_spans(size: int, factor: int, blocks: range) -> Spans:
    taps = min(factor, size)
    starts = numbered(blocks, taps) * factor
    lengths = np.minimum(size - starts, taps)[:, None]
    return unchecked_spans(starts, (np.arange(taps) < lengths) / lengths, size)


@dataclass(frozen=True)
class Downsample(Aggregate):
    """An aggregate under `Blocks`, where "sum" is the exact mean. Its chunks need no halo."""

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        assert isinstance(self.rule, Blocks)
        if self.reduce != "sum":
            return super().plan(shape, dtype_name)
        factors = zip(self.axes, map(min, self.rule.factors, self.source), strict=True)
        shrinking = {axis: factor for axis, factor in factors if factor > 1}
        if max(self.rule.factors) == 1 and dtype_name == self.result:  # whatever a chunk's sizes
            return super().plan(shape, dtype_name)
        blocks = shrinking or {self.axes[0]: 1}
        return BlockMean(tuple(blocks), tuple(blocks.values()), self._validity(dtype_name))

    def check_differentiable(self) -> None:
        if self.reduce != "sum" or self.missing:
            super().check_differentiable()

    def derivative_plan(self, shape: Shape, dtype_name: str, transposed: bool) -> Plan:
        if not transposed:
            return self.plan(shape, dtype_name)
        linear = Resample(self.rule, self.axes, self.source, self.target, self.result)
        return linear.derivative_plan(shape, dtype_name, transposed)

    @property
    def halo_axes(self) -> tuple[int, ...]:
        return ()

    def chunked(self, inputs: Sequence[Chunks]) -> Chunked:
        """Regular chunks of whole blocks, about as large as the given ones."""
        assert isinstance(self.rule, Blocks)
        shape = tuple(map(sum, inputs[0]))
        factors = dict(zip(self.axes, self.rule.factors, strict=True))
        read, made = [], []
        for axis, size in enumerate(self.results(shape)[0][0]):
            factor = factors.get(axis, 1)
            step = max(ceil_div(max(inputs[0][axis]), factor), 1)
            full = max(ceil_div(size, step) - 1, 0)
            made.append((*[step] * full, size - full * step))
            read.append((*[step * factor] * full, shape[axis] - full * step * factor))

        @functools.cache
        def part(source: Shape, target: Shape) -> Request:
            sizes = [tuple([whole[axis] for axis in self.axes]) for whole in (source, target)]
            return replace(self, source=sizes[0], target=sizes[1])

        parts = map(part, itertools.product(*read), itertools.product(*made))
        places = zip(positions(tuple(made)), parts, strict=True)
        tasks = [ChunkTask(at, request, [(0, at)]) for at, request in places]
        return Chunked([tuple(read)], tuple(made), tasks)
