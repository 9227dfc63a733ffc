"""The quick way to pool a band of whole windows: each tap's elements make one layer of a stack.

NumPy is several times faster on packed layers than on short strided runs, and floats need no keys.
"""

import itertools
import math

import numpy as np

from cuops.backends.host import HostArray, is_row_major
from cuops.backends.numpy.convert import keeps_subnormals
from cuops.backends.numpy.pooling.bands import Step, bits_of
from cuops.backends.numpy.scratch import temporary
from cuops.plans.pooling import INFINITY_BITS

_HARDWARE_FLOATS = ("float32", "float64")
_MOST_LAYERS = 2.25  # times the band, whose elements overlapping windows repeat: 3x3 at stride 2


def pool_layers(
    steps: list[Step], bits: HostArray, element: str, maxima: HostArray
) -> HostArray | None:
    """Fill `maxima` and return their first codes, or None if keys are needed."""
    steps = steps[::-1]
    shape = bits[steps[0].image].shape
    if element == "bool" or len(steps) * math.prod(shape) > _MOST_LAYERS * bits.size:
        return None
    layers = temporary((len(steps) + 2, *shape), bits.dtype.newbyteorder("="), bits)
    stack, spare = layers[:-2], layers[-2]
    best = maxima if is_row_major(maxima) else layers[-1]
    for layer, step in zip(stack, steps, strict=True):
        _copy_runs(bits[step.image], layer)
    if element in _HARDWARE_FLOATS and keeps_subnormals():
        if not _float_maxima(stack, best.view(element)):
            return None
    else:
        stack.max(axis=0, out=best)
        if element in INFINITY_BITS and not _as_floats(stack, best, spare, INFINITY_BITS[element]):
            return None
    maxima[...] = best
    return _first_codes(stack, best, [step.code for step in steps])


def _copy_runs(source: HostArray, target: HostArray) -> None:
    """Adjacent channels move as one item, which saves NumPy a loop for each pixel."""
    if source.dtype == target.dtype and source.strides[-1] == source.itemsize:
        run = f"V{source.shape[-1] * source.itemsize}" if source.shape[-1] > 1 else source.dtype
        source, target = source.view(run), target.view(run)
    target[...] = source


def _float_maxima(stack: HostArray, best: HostArray) -> bool:
    """Fill `best` with the greatest floats, unless there is a NaN, or a -0 that may tie with 0."""
    least = stack.view(best.dtype).max(axis=0, out=best).min()
    if least > 0:
        return True
    return not np.isnan(least) and bool(
        (best != 0).all() or stack.min() != np.iinfo(stack.dtype).min
    )


def _as_floats(stack: HostArray, best: HostArray, spare: HostArray, infinity: int) -> bool:
    """Turn the greatest integers into the greatest floats, unless there is a NaN or a -0."""
    if best.max() > infinity:
        return False
    sign, highest = 1 << 8 * best.itemsize - 1, int(bits_of(stack).max())
    if highest < sign:
        return True
    least = stack.min(axis=0, out=spare)
    if highest > sign + infinity or least.min() == -sign:
        return False
    # Negative floats sort backwards, so a window that has no others takes its least integer.
    least ^= best
    least *= best < 0
    best ^= least
    return True


def _first_codes(stack: HostArray, best: HostArray, codes: list[int]) -> HostArray:
    """Each leading layer without the maximum moves the code on to that of the next."""
    missed = (stack[:-1] != best).view(np.uint8)
    first = np.zeros(best.shape, np.min_scalar_type(codes[-1]))
    for layer, (following, code) in zip(missed[::-1], itertools.pairwise(codes[::-1]), strict=True):
        first += following - code
        first *= layer
    if codes[0]:
        first += codes[0]
    return first
