"""Resizes with no-data, masks or alpha, by simd_src/weighted_mean.cpp."""

import math

import numpy as np

from cuops.core.axis_cache import per_axis
from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.kernels.simd import launch, means
from cuops.kernels.simd.gather import gather_job, work_of
from cuops.resample.reductions import Alpha, WeightedMean
from cuops.resample.spans import Spans, tables_of

_MOST_CHANNELS = 32  # as in weighted_mean.cpp
_MOST_BYTES = 950 << 10, 520 << 10  # of one output's inputs in an image's stage, and a volume's
#: Where the weights of all taps add up to 1 but for this much rounding, they count as 1, so that a
#: tile without invalid inputs needs only one sum. It is less than any threshold's distance from 1.
_MOST_ROUNDING = 2.0**-17


def weighted_mean(plan: WeightedMean, *layouts: Layout) -> Program | None:
    source, target = layouts[0], layouts[len(layouts) // 2]
    names, alpha = (source.dtype_name, target.dtype_name), plan.alpha or Alpha()
    if 0 in source.shape or 0 in target.shape or not all(map(_all_have_taps, plan.spans)):
        return None
    gather = gather_job(plan.gather, *names)
    if gather is None:
        return None
    sums = plan.gather.sums(*names)
    parts = means.parts_of(target.shape, plan.axes, whole_pixels=plan.alpha is not None)
    if not _fits(plan, parts, source, sums):
        return None
    rounding = sum([_rounding(spans, sums) for spans in plan.spans]) if plan.validity else math.inf
    weight = 0 if plan.alpha is None else 1 + alpha.in_bytes
    fields = (
        launch.job(weight, float(alpha.limit), alpha.multiplies, alpha.divides),
        means.validity_fields(
            plan.validity, *names, rounding if rounding <= _MOST_ROUNDING else -1.0
        ),
        gather,
        means.volume_fields(parts, plan.validity),
    )
    return launch.program("weighted_mean", b"".join(fields), 2 * work_of(source, target))


def _fits(plan: WeightedMean, parts: means.Parts, source: Layout, sums: str) -> bool:
    """Whether the scratch holds the buffers of one output pixel, whatever the strides."""
    taps = {axis: spans.span_size for axis, spans in zip(plan.axes, plan.spans, strict=True)}
    slices, rows, columns = (taps.get(axis, 1) for axis in parts[:3])
    channels = source.shape[parts[3]] if parts[3] >= 0 else 1
    item = STORAGE[source.dtype_name].itemsize
    if plan.alpha is None:
        channels, both = min(channels, _MOST_CHANNELS), 2 * item + 2
    else:
        both = item + (2 if source.dtype_name == "uint8" else STORAGE[sums].itemsize)
    row = max(columns * channels, means.WIDE) * both + 4 * 96
    return slices * rows * row + 16 * channels <= _MOST_BYTES[parts[0] >= 0]


@per_axis
def _all_have_taps(spans: Spans) -> bool:
    return bool(tables_of(spans)[1].any(axis=1).all())


@per_axis
def _rounding(spans: Spans, sums: str) -> float:
    """A bound on the distance from 1 of an output's weights, once they are added in `sums`."""
    weights = tables_of(spans)[1]
    if np.einsum("ot->o", np.abs(weights)).max() > 2:
        return math.inf
    distance = np.abs(np.einsum("ot->o", weights) - 1).max()
    return float(distance) + (spans.span_size + 4) * float(np.finfo(sums).eps) / 2
