"""The quick way to pool a band of whole windows: copy each tap's elements into a packed layer.

NumPy is several times faster on those than on strided views, and floats need no keys.
"""

import itertools
import math

import numpy as np

from cuops.backends.numpy.arrays import HostArray
from cuops.backends.numpy.pool_bands import Step, bits_of
from cuops.backends.numpy.scratch import temporary
from cuops.plans.pooling import INFINITY_BITS

_MOST_LAYERS = 2.25  # times the band, whose elements overlapping windows repeat: 3x3 at stride 2


def pool_layers(
    steps: list[Step], bits: HostArray, element: str
) -> tuple[HostArray, HostArray] | None:
    """The maxima's bits, as a temporary, and their first codes. None if keys are needed."""
    steps = steps[::-1]
    shape = bits[steps[0].image].shape
    if element == "bool" or len(steps) * math.prod(shape) > _MOST_LAYERS * bits.size:
        return None
    stack = temporary((len(steps) + 2, *shape), bits.dtype.newbyteorder("="), bits)
    layers, best, spare = stack[:-2], stack[-2], stack[-1]
    for layer, step in zip(layers, steps, strict=True):
        layer[...] = bits[step.image]
    layers.max(0, out=best)
    if element in INFINITY_BITS and not _as_floats(layers, best, spare, INFINITY_BITS[element]):
        return None
    return best, _first_codes(layers, best, [step.code for step in steps])


def _as_floats(layers: HostArray, best: HostArray, spare: HostArray, infinity: int) -> bool:
    """Turn the greatest integers into the greatest floats, unless there is a NaN or a -0."""
    if best.max() > infinity:
        return False
    highest, sign = int(bits_of(layers).max()), 1 << 8 * best.itemsize - 1
    if highest < sign:
        return True
    least = layers.min(0, out=spare)
    if highest > sign + infinity or least.min() == -sign:
        return False
    # Negative floats sort backwards, so a window that has no others takes its least integer.
    least ^= best
    least *= best < 0
    best ^= least
    return True


def _first_codes(layers: HostArray, best: HostArray, codes: list[int]) -> HostArray:
    """Each leading layer without the maximum moves the code on to that of the next."""
    first = np.full(best.shape, codes[0], np.min_scalar_type(codes[-1]))
    missed = np.ones(best.shape, bool)
    for layer, (code, following) in zip(layers, itertools.pairwise(codes), strict=False):
        missed &= layer != best
        gap = first.dtype.type(following - code)
        first += missed.view(np.uint8) if gap == 1 else missed * gap
    return first
