"""Weighted sums, by given spans or by those that the kernels compute from a filter."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, INTEGERS, STORAGE, HostArray, sum_dtype
from cuops.kernels.simd import launch
from cuops.kernels.simd.launch import DTYPES
from cuops.resample.primitives import (
    LONGEST_FLOAT32_SUM,
    Gather,
    Sampled,
    Sampler,
    excess_weight,
    outside_weights,
    unless_rows_grow,
)
from cuops.resample.spans import Spans

LONGEST_SPAN = 1024  # as in resample.h
_LARGEST_BLOCK = 12_000  # the taps of one output in one slice of a volume, which the scratch holds
_MOST_SAMPLED_WEIGHTS = 1 << 24
_MOST_KEPT_WEIGHTS = 1 << 12  # of one axis, so that the kept spans take at most 8 MiB

# As in samplers.cuh and weights.h.
_FILTERS = "nearest box linear cubic mitchell lanczos gaussian area mks2013 mks2021 hamming"
_WEIGHTS = ("float", "integer", "short")
_HAS_HOLES, _IS_IDENTITY = 1, 2
_WHOLE_BITS = 22
_NO_BIASES = np.empty(0)


class _Rounding(NamedTuple):
    active: bool = False
    shift: int = 0
    low: float = 0.0
    high: float = 0.0
    to_float32: bool = False


def _packed(
    holes: bool,
    rounding: _Rounding,
    starts: HostArray,
    counts: HostArray,
    weights: HostArray,
    biases: HostArray = _NO_BIASES,
    *,
    excess: float = 0.0,
) -> bytes:
    """What `Spans::read` in simd_src/spans.h takes."""
    return launch.job(weights.shape[1], holes, excess, *rounding, starts, counts, weights, biases)


def gather(plan: Gather, source: Layout, target: Layout) -> Program | None:
    fields = gather_job(plan, source.dtype_name, target.dtype_name)
    return None if fields is None else launch.program("gather", fields, work_of(source, target))


def gather_job(plan: Gather, source: str, target: str) -> bytes | None:
    """The job of a gather between these dtypes, or None if no kernel takes it."""
    arithmetic, sizes = plan.arithmetic, [spans.span_size for spans in plan.spans]
    if source not in DTYPES or target not in DTYPES or not _fit(sizes):
        return None
    order = [axis for axis in arithmetic.stored_passes if axis in plan.axes]
    ties_away = arithmetic.ties_away and target in INTEGERS
    to_float32 = arithmetic.ordered and target == "float32"
    if order and (len(sizes) > 2 or not (ties_away or to_float32)):
        return None
    sums = "int32" if plan.fits_int32(source, target) else plan.sums(source, target)
    if order:
        rows_first = order[0] == plan.axes[0]
    else:
        rows = plan.spans[-2:][0]
        rows_first = unless_rows_grow([rows.input_size], [rows.output_size])
    last = plan.axes[-1] if rows_first else plan.axes[-2:][0]
    passes = {}
    for axis, spans in zip(plan.axes, plan.spans, strict=True):
        rounding = _Rounding(to_float32, to_float32=to_float32)
        if ties_away and (order or axis == last):
            bits = arithmetic.weight_bits * (sums == "int32") * (1 if order else len(sizes))
            limits = np.iinfo(target)
            rounding = _Rounding(True, bits, float(limits.min), float(limits.max))
        passes[axis] = _given_spans(plan, spans, sums, rounding, source in FLOATS)
    return _job(source, target, sums, rows_first, passes)


@np.errstate(all="ignore")
def _given_spans(
    plan: Gather, spans: Spans, sums: str, rounding: _Rounding, has_nan: bool
) -> bytes:
    fill, unit = plan.arithmetic.fill, 2**plan.arithmetic.weight_bits if sums == "int32" else 1
    weights = (spans.weights * unit).astype(sums)
    used = weights != 0
    counts = ((spans.span_size - used[:, ::-1].argmax(axis=1)) * used.any(axis=1)).astype(np.int32)
    holes = (has_nan or bool(fill)) and bool(np.count_nonzero(used) != counts.sum())
    biases = _NO_BIASES
    if fill:
        outside = outside_weights(spans)
        biases = np.where(outside != 0, outside * fill, 0).astype(sums)
    return _packed(
        holes, rounding, spans.starts, counts, weights, biases, excess=excess_weight(spans)
    )


def sampled(plan: Sampled, source: Layout, target: Layout) -> Program | None:
    sampler, dtype_names = plan.sampler, (source.dtype_name, target.dtype_name)
    if not samples(sampler, *dtype_names):
        return None
    inputs, outputs = ([x.shape[axis] for axis in plan.axes] for x in (source, target))
    sizes = [
        min(int(sampler.span_size(i, n / m)), n)
        for i, (n, m) in enumerate(zip(inputs, outputs, strict=True))
    ]
    if not (max(sizes) <= LONGEST_FLOAT32_SUM and _fit(sizes)):
        return None
    if max(map(int.__mul__, sizes, outputs)) > _MOST_SAMPLED_WEIGHTS:
        return None
    integer, passes = sampler.weights != "float", {}
    for i, (axis, n, m, size) in enumerate(zip(plan.axes, inputs, outputs, sizes, strict=True)):
        compute = _kept_spans if m * (size + 2) <= _MOST_KEPT_WEIGHTS else _sampled_spans
        if spans := compute(sampling(sampler, i), n, m, size, integer, source.dtype_name in FLOATS):
            passes[axis] = spans
    if not passes:  # a copy, which keeps every bit
        return None
    axes = list(passes)[-2:]
    rows_first = len(axes) == 1 or sampler.rows_first(
        *([x.shape[axis] for axis in axes] for x in (source, target))
    )
    fields = _job(*dtype_names, "int32" if integer else "float32", rows_first, passes)
    return launch.program("gather", fields, work_of(source, target))


def _sampled_spans(
    sampling: bytes, inputs: int, outputs: int, span_size: int, integer: bool, has_nan: bool
) -> bytes:
    """Nothing, if they leave the axis as it is."""
    tables = *np.empty((2, outputs), np.int32), np.zeros((outputs, span_size), np.int32)
    found = launch.launch("spans", sampling + launch.job(inputs), tables)
    rounding = _Rounding(True, _WHOLE_BITS, 0.0, 255.0) if integer else _Rounding()
    holes = found == _HAS_HOLES and has_nan
    return b"" if found == _IS_IDENTITY else _packed(holes, rounding, *tables)


#: A data loader's shapes are nearly all new, but their heights and widths soon recur.
_kept_spans = functools.lru_cache(512)(_sampled_spans)


def samples(sampler: Sampler, source: str, target: str) -> bool:
    """Whether the kernels compute these weights between these dtypes. They have no float64 ones."""
    if sampler.positions not in ("exact", "edges") or sampler.weights not in _WEIGHTS:
        return False
    return source in DTYPES and target in DTYPES and sum_dtype(source, target) == "float32"


@functools.lru_cache(64)
def sampling(sampler: Sampler, axis: int) -> bytes:
    """The struct `Sampling`."""
    method = sampler.methods[axis]
    kind = _FILTERS.split().index("lanczos" if method.startswith("lanczos") else method)
    radius, weights = float(sampler.radii[axis]), _WEIGHTS.index(sampler.weights)
    return launch.job(kind, sampler.antialias, radius, sampler.from_edges, weights)


def _fit(span_sizes: Sequence[int]) -> bool:
    if len(span_sizes) == 3 and span_sizes[1] * (span_sizes[2] + 8) > _LARGEST_BLOCK:
        return False
    return len(span_sizes) <= 3 and max(span_sizes) <= LONGEST_SPAN


def _job(source: str, target: str, sums: str, rows_first: bool, passes: dict[int, bytes]) -> bytes:
    parts = [launch.job(DTYPES[source], DTYPES[target], DTYPES[sums], rows_first, len(passes))]
    for axis, spans in passes.items():
        parts += launch.job(axis), spans
    return b"".join(parts)


def work_of(*layouts: Layout) -> int:
    """Sums cost by the element, so a byte counts as a float32 does."""
    return sum([math.prod(x.shape) * max(STORAGE[x.dtype_name].itemsize, 4) for x in layouts])
