"""Max pooling: the greatest key of each window, then the first tap that has it."""

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.numpy.pooling.bands import (
    BAND_ELEMENTS,
    Band,
    Step,
    Task,
    banded_program,
    bits_of,
    grid_tasks,
    raise_to,
)
from cuops.backends.numpy.pooling.codes import named_bits
from cuops.backends.numpy.pooling.keys import keys_of, negate_by_sign
from cuops.backends.numpy.pooling.large import has_large_windows, pool_large
from cuops.backends.numpy.pooling.stack import pool_layers
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.base import Shape, packed_strides
from cuops.plans.pooling import Axis, Pooling


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    element = source.element
    kind = "u" if element.startswith(("uint", "bool")) else "i"
    if has_large_windows(plan.axes):
        return pool_large(plan, element, kind)
    # A tie goes to the least index, so indices in any other order start out row-major.
    steps = [axis.step for axis in plan.axes if axis.step]
    renumbers = steps != sorted(steps, reverse=True)
    flat = zip(plan.axes, packed_strides(source.shape), strict=True)
    tasks = grid_tasks(
        [Axis(axis.window, step, 0) for axis, step in flat] if renumbers else plan.axes,
        element,
    )

    def run(x: HostArray, maxima: HostArray, places: HostArray) -> None:
        x, maxima = bits_of(x, kind), bits_of(maxima, kind)

        def work(task: Task) -> None:
            for band in task:
                _pool(band, x[band.image], element, maxima[band.grid], places[band.grid])
                if renumbers:
                    _renumber(places[band.grid], plan.axes)

        for_each(work, tasks, input_bytes=x.nbytes, thread_bytes=10 * BAND_ELEMENTS)

    return banded_program(run, tasks)


def _renumber(places: HostArray, axes: tuple[Axis, ...]) -> None:
    rest, total = places, 0
    for axis in reversed(axes):
        rest, position = np.divmod(rest, axis.window.size)
        total += position * axis.step
    places[...] = total


def _pool(band: Band, bits: HostArray, element: str, maxima: HostArray, places: HostArray) -> None:
    steps = list(band.steps())
    codes = pool_layers(steps, bits, element, maxima) if band.is_whole(steps) else None
    if codes is None:
        maxima[...], codes = _pool_keys(steps, packed(bits), element, maxima.shape)
    bases = band.bases()
    if bases is None:
        places[...] = codes
    else:
        np.add(bases, codes, out=places, dtype=np.int64, casting="unsafe")


def _pool_keys(
    steps: list[Step], bits: HostArray, element: str, shape: Shape
) -> tuple[HostArray, HostArray]:
    keys, reversible = keys_of(bits, element)
    best = np.full(shape, np.iinfo(keys.dtype).min, keys.dtype)
    for step in steps:
        raise_to(best, step, keys[step.image])
    codes = _first_codes(steps, keys, best)
    if keys is bits:
        return best, codes
    if reversible:
        return negate_by_sign(best), codes
    return named_bits(steps, codes, bits_of(bits)).view(bits.dtype), codes


def _first_codes(steps: list[Step], keys: HostArray, best: HostArray) -> HostArray:
    # Counted down from the last, so that a tap without the maximum, times 0, never wins.
    last = max(int(step.code.max()) if step.across else step.code for step in steps)
    counter = np.min_scalar_type(last)
    lead = np.zeros(best.shape, counter)
    for step in steps:
        found = (keys[step.image] == best[step.grid]).view(np.uint8)
        raise_to(lead, step, found * np.asarray(last - step.code, counter))
    return np.subtract(last, lead, out=lead)
