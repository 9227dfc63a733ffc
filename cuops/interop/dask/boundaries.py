"""Where the chunks of a resampled axis end."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.interop.dask.graphs import edges
from cuops.plans.base import Plan
from cuops.plans.gather import Gather
from cuops.plans.primitives import Take


def output_chunks(
    plan: Plan | None, axis: int, inputs: tuple[int, ...], size: int
) -> tuple[int, ...]:
    """The boundaries between the chunks `inputs`, scaled to an axis of `size`. None is empty."""
    *inner, total = edges(inputs)[1:]
    if not size or not total:
        return (size,)
    bounds = [(2 * edge * size + total) // (2 * total) for edge in inner]
    outputs, centres = _centres(plan, axis)
    if len(centres) and (np.diff(centres) > -0.5).all():
        # A translation, a crop or given spans can put the outputs far from where the sizes would.
        found = np.append(outputs, outputs[-1] + 1)[np.searchsorted(centres, inner)]
        if (np.abs(found - bounds) > 1 + size / total).any():
            bounds = _around(found, int(outputs[0]), int(outputs[-1]) + 1, size, max(inputs))
    return tuple(b - a for a, b in itertools.pairwise(sorted({0, *bounds, size})))


def _centres(plan: Plan | None, axis: int) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """The outputs that read any input, and where each reads. Other plans only ever resize."""
    if isinstance(plan, Take) and axis in plan.axes:
        table = plan.tables[plan.axes.index(axis)]
        return np.flatnonzero(table >= 0), table[table >= 0] + 0.5
    if isinstance(plan, Gather) and axis in plan.axes:
        spans = plan.spans[plan.axes.index(axis)]
        outputs = np.flatnonzero(spans.weights.any(axis=1))
        sizes = np.abs(spans.weights[outputs])
        sizes /= sizes.max(axis=1, keepdims=True)  # so that no sum overflows
        offsets = sizes @ (np.arange(spans.span_size) + 0.5) / sizes.sum(axis=1)
        return outputs, spans.starts[outputs] + offsets
    return np.zeros(0, np.intp), np.zeros(0)


def _around(found: NDArray[np.intp], first: int, end: int, size: int, least: int) -> list[int]:
    """Only the outputs from `first` to `end` read anything. The rest get chunks of a like size."""
    inside: list[int] = found[(first < found) & (found < end)].tolist()
    step = max(int(np.diff([first, *inside, end]).max()), least)
    return [*range(first - step, 0, -step), *inside, *range(end + step, size, step)]
