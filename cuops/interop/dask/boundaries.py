"""Where the chunks of a resampled axis end."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.interop.dask.graphs import edges
from cuops.plans.base import Plan
from cuops.plans.gather import Gather
from cuops.plans.primitives import Take

#: Equal chunks along an axis are at most this many times as many as the input's.
_MOST_GROWTH = 4


def is_regular(lengths: tuple[int, ...]) -> bool:
    """Whether the chunks are equal but for the last, so that each can be one of a Zarr array's."""
    first, *others = lengths
    if len(others) == 1:
        return first >= others[0]
    return first > 0 and set(others[:-1]) <= {first}


def output_chunks(
    plan: Plan | None, axis: int, inputs: tuple[int, ...], size: int
) -> tuple[int, ...]:
    """The boundaries between the chunks `inputs`, scaled to an axis of `size`. None is empty.

    Regular chunks stay regular: tasks that each stored a part of one Zarr chunk would lose pixels.
    """
    *inner, total = edges(inputs)[1:]
    if not size or not total:
        return (size,)
    bounds = [(2 * edge * size + total) // (2 * total) for edge in inner]
    step = max(bounds[0], 1) if bounds else size
    outputs, centres = _centres(plan, axis)
    if len(centres) and (np.diff(centres) > -0.5).all():
        # A translation, a crop or given spans can put the outputs far from where the sizes would.
        found = np.append(outputs, outputs[-1] + 1)[np.searchsorted(centres, inner)]
        if (np.abs(found - bounds) > 1 + size / total).any():
            first, end = int(outputs[0]), int(outputs[-1]) + 1
            inside = found[(first < found) & (found < end)].tolist()
            widest = int(np.diff([first, *inside, end]).max())
            # The outputs outside `first` to `end` read nothing, and get chunks of a like size.
            outer = max(widest, *inputs)
            bounds = [*range(first - outer, 0, -outer), *inside, *range(end + outer, size, outer)]
            typical = int(np.median(np.diff(inside))) if len(inside) > 2 else widest
            step = max(typical, step // _MOST_GROWTH, 1)
    if is_regular(inputs):
        bounds = list(range(step, size, step))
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
