"""Weighted sums, by given spans or by those that the kernels compute from a filter."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.protocol import Layout, Program
from cuops.backends.simd import launch
from cuops.backends.simd.launch import DTYPES, Field
from cuops.plans.elements import FLOATS, INTEGERS, STORAGE, sum_element
from cuops.plans.gather import LONGEST_FLOAT32_SUM, Gather, outside_weights
from cuops.plans.sampler import Sampled, Sampler, unless_rows_grow
from cuops.plans.spans import Spans

LONGEST_SPAN = 1024  # as in resample.h
_LARGEST_BLOCK = 12_000  # the taps of one output in one slice of a volume, which the scratch holds
_MOST_SAMPLED_WEIGHTS = 1 << 24

# As in samplers.cuh and weights.h.
_FILTERS = "nearest box linear cubic mitchell lanczos gaussian area mks2013 mks2021 hamming"
_WEIGHTS = ("float", "whole", "short")
_HAS_HOLES, _IS_IDENTITY = 1, 2
_WHOLE_BITS = 22


class _Rounding(NamedTuple):
    active: bool = False
    shift: int = 0
    low: float = 0.0
    high: float = 0.0


class _Pass(NamedTuple):
    """The fields that `Spans::read` takes, after the number of the axis."""

    axis: int
    holes: bool
    rounding: _Rounding
    starts: HostArray
    counts: HostArray
    weights: HostArray
    biases: HostArray = np.empty(0)


def gather(plan: Gather, source: Layout, target: Layout) -> Program | None:
    fields = gather_job(plan, source.element, target.element)
    return None if fields is None else launch.program("gather", fields, _work(source, target))


def gather_job(plan: Gather, source: str, target: str) -> bytes | None:
    """The job of a gather between these elements, or None if no kernel takes it."""
    arithmetic, sizes = plan.arithmetic, [spans.span_size for spans in plan.spans]
    if source not in DTYPES or target not in DTYPES or not _fit(sizes):
        return None
    order = [axis for axis in arithmetic.stored_passes if axis in plan.axes]
    if order and (len(sizes) > 2 or target not in INTEGERS or not arithmetic.ties_away):
        return None
    sums = "int32" if plan.fits_int32(source, target) else plan.sums(source, target)
    if order:
        rows_first = order[0] == plan.axes[0]
    else:
        rows = plan.spans[-2:][0]
        rows_first = unless_rows_grow([rows.input_size], [rows.output_size])
    last = plan.axes[-1] if rows_first else plan.axes[-2:][0]
    passes = []
    for axis, spans in zip(plan.axes, plan.spans, strict=True):
        rounding = _Rounding()
        if arithmetic.ties_away and target in INTEGERS and (order or axis == last):
            bits = arithmetic.weight_bits * (sums == "int32") * (1 if order else len(sizes))
            limits = np.iinfo(target)
            rounding = _Rounding(True, bits, float(limits.min), float(limits.max))
        passes.append(_given_pass(plan, axis, spans, sums, rounding, source in FLOATS))
    return _job(source, target, sums, rows_first, passes)


@np.errstate(all="ignore")
def _given_pass(
    plan: Gather, axis: int, spans: Spans, sums: str, rounding: _Rounding, has_nan: bool
) -> _Pass:
    fill, weights = plan.arithmetic.fill, spans.weights
    weights = (weights * 2**plan.arithmetic.weight_bits if sums == "int32" else weights).astype(
        sums
    )
    used = weights != 0
    counts = ((spans.span_size - used[:, ::-1].argmax(axis=1)) * used.any(axis=1)).astype(np.int32)
    holes = (has_nan or bool(fill)) and bool(np.count_nonzero(used) != counts.sum())
    made = _Pass(axis, holes, rounding, spans.starts, counts, weights)
    if not fill:
        return made
    outside = outside_weights(spans)
    return made._replace(biases=np.where(outside != 0, outside * fill, 0).astype(sums))


def sampled(plan: Sampled, source: Layout, target: Layout) -> Program | None:
    sampler, elements = plan.sampler, (source.element, target.element)
    inputs, outputs = ([x.shape[axis] for axis in plan.axes] for x in (source, target))
    sizes = [
        min(int(sampler.span_size(i, n / m)), n)
        for i, (n, m) in enumerate(zip(inputs, outputs, strict=True))
    ]
    if not (samples(*elements) and max(sizes) <= LONGEST_FLOAT32_SUM and _fit(sizes)):
        return None
    if max(map(int.__mul__, sizes, outputs)) > _MOST_SAMPLED_WEIGHTS:
        return None
    whole, passes = sampler.weights != "float", []
    rounding = _Rounding(True, _WHOLE_BITS, 0.0, 255.0) if whole else _Rounding()
    for i, axis in enumerate(plan.axes):
        tables = *np.empty((2, outputs[i]), np.int32), np.zeros((outputs[i], sizes[i]), np.int32)
        found = launch.launch("spans", sampling(sampler, i) + launch.job(inputs[i]), tables)
        if found != _IS_IDENTITY:
            holes = found == _HAS_HOLES and source.element in FLOATS
            passes.append(_Pass(axis, holes, rounding, *tables))
    if not passes:  # a copy, which keeps every bit
        return None
    axes = [one.axis for one in passes[-2:]]
    rows_first = len(axes) == 1 or sampler.rows_first(
        *([x.shape[axis] for axis in axes] for x in (source, target))
    )
    fields = _job(*elements, "int32" if whole else "float32", rows_first, passes)
    return launch.program("gather", fields, _work(source, target))


def samples(source: str, target: str) -> bool:
    """Whether the kernels compute weights between these elements. They have no float64 ones."""
    return source in DTYPES and target in DTYPES and sum_element(source, target) == "float32"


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


def _job(source: str, target: str, sums: str, rows_first: bool, passes: list[_Pass]) -> bytes:
    fields: list[Field] = [DTYPES[source], DTYPES[target], DTYPES[sums], rows_first, len(passes)]
    for axis, holes, rounding, starts, counts, weights, biases in passes:
        fields += (axis, weights.shape[1], holes, *rounding, starts, counts, weights, biases)
    return launch.job(*fields)


def _work(*layouts: Layout) -> int:
    """Sums cost by the element, so a byte counts as a float32 does."""
    return sum([math.prod(x.shape) * max(STORAGE[x.element].itemsize, 4) for x in layouts])
