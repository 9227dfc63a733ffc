"""Max pooling: the greatest key of each window, then the first tap that has it."""

import numpy as np

from cuops.backends.numpy.arrays import HostArray, packed
from cuops.backends.numpy.pool_bands import (
    BAND_ELEMENTS,
    Band,
    Step,
    Task,
    banded_program,
    bits_of,
    grid_tasks,
    raise_to,
)
from cuops.backends.numpy.pool_stack import pool_layers
from cuops.backends.numpy.threads import for_each
from cuops.backends.protocol import Layout, Program
from cuops.plans.base import Shape, packed_strides
from cuops.plans.pooling import INFINITY_BITS, Axis, Pooling


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    # A tie goes to the least index, so indices in any other order start out row-major.
    steps = [axis.step for axis in plan.axes if axis.step]
    renumbers = steps != sorted(steps, reverse=True)
    flat = zip(plan.axes, packed_strides(source.shape), strict=True)
    tasks = grid_tasks(
        [Axis(axis.window, step, 0) for axis, step in flat] if renumbers else plan.axes,
        source.element,
    )
    element = source.element
    kind = "u" if element.startswith(("uint", "bool")) else "i"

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
    keys, reversible = _keys(bits, element)
    best = np.full(shape, np.iinfo(keys.dtype).min, keys.dtype)
    for step in steps:
        raise_to(best, step, keys[step.image])
    codes = _first_codes(steps, keys, best)
    if keys is bits:
        return best, codes
    return _negate_by_sign(best) if reversible else _chosen_bits(steps, bits, codes), codes


def _keys(bits: HostArray, element: str) -> tuple[HostArray, bool]:
    """Integers in the elements' order, and whether they tell the bits."""
    if element in INFINITY_BITS:
        return _float_keys(bits, INFINITY_BITS[element])
    if element == "bool" and bits.max() > 1:  # a view of bytes, all true but zero
        return (bits != 0).view(np.uint8), False
    return bits, True


def _float_keys(bits: HostArray, infinity: int) -> tuple[HostArray, bool]:
    """The keys tell the bits if there is no NaN and no -0.

    Comparing floats would be slow for 16 bits, and wrong where a library flushes subnormals.
    """
    least = bits.min()
    if least >= 0 and bits.max() <= infinity:
        return bits, True
    keys = _negate_by_sign(bits)
    if keys.min() >= -infinity and keys.max() <= infinity:
        return keys, least != np.iinfo(bits.dtype).min
    keys[np.abs(keys) > infinity] = infinity + 1
    return keys, False


def _negate_by_sign(x: HostArray) -> HostArray:
    """From sign and magnitude to two's complement, and back."""
    sign = x >> (8 * x.itemsize - 1)
    result: HostArray = x & np.iinfo(x.dtype).max
    result ^= sign
    result -= sign
    return result


def _first_codes(steps: list[Step], keys: HostArray, best: HostArray) -> HostArray:
    # Counted down from the last, so that a tap without the maximum, times 0, never wins.
    last = max(int(step.code.max()) if step.across else step.code for step in steps)
    counter = np.min_scalar_type(last)
    lead = np.zeros(best.shape, counter)
    for step in steps:
        found = (keys[step.image] == best[step.grid]).view(np.uint8)
        raise_to(lead, step, found * np.asarray(last - step.code, counter))
    return np.subtract(last, lead, out=lead)


def _chosen_bits(steps: list[Step], bits: HostArray, codes: HostArray) -> HostArray:
    unsigned = bits_of(bits)
    chosen = np.zeros(codes.shape, unsigned.dtype)
    for step in steps:
        raise_to(chosen, step, unsigned[step.image] * (codes[step.grid] == step.code))
    return chosen.view(bits.dtype)
