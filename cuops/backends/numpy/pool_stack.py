"""The quick way to pool a band of whole windows: each tap's elements make one layer.

NumPy is several times faster on packed layers than on short strided runs, and floats need no keys.
"""

import itertools
import math

import numpy as np

from cuops.backends.numpy.arrays import HostArray, is_row_major
from cuops.backends.numpy.pool_bands import Step, bits_of
from cuops.backends.numpy.scratch import temporary
from cuops.plans.pooling import INFINITY_BITS

_LONG_RUN = 32  # adjacent channels; from here on a view is as fast as a copy
_MOST_LAYERS = 2.25  # times the band, whose elements overlapping windows repeat: 3x3 at stride 2


def pool_layers(
    steps: list[Step], bits: HostArray, element: str, maxima: HostArray
) -> HostArray | None:
    """Fill `maxima` and return their first codes, or None if keys are needed."""
    steps = steps[::-1]
    shape = bits[steps[0].image].shape
    if element == "bool" or len(steps) * math.prod(shape) > _MOST_LAYERS * bits.size:
        return None
    layers = [bits[step.image] for step in steps]
    copies = not (
        is_row_major(bits) and layers[0].strides[-1] == bits.itemsize and shape[-1] >= _LONG_RUN
    )
    best, spare, *stack = temporary(
        (2 + len(steps) * copies, *shape), bits.dtype.newbyteorder("="), bits
    )
    if copies:
        for copy, layer in zip(stack, layers, strict=True):
            copy[...] = layer
        layers = stack
    best = _reduce(np.maximum, layers, maxima if is_row_major(maxima) else best)
    if element in INFINITY_BITS:
        highest = max(int(bits_of(part).max()) for part in (stack if copies else [bits]))
        if not _as_floats(layers, highest, best, spare, INFINITY_BITS[element]):
            return None
    maxima[...] = best
    return _first_codes(layers, best, [step.code for step in steps])


def _reduce(choose: np.ufunc, layers: list[HostArray], out: HostArray) -> HostArray:
    choose(layers[0], layers[-1], out=out)
    for layer in layers[1:-1]:
        choose(out, layer, out=out)
    return out


def _as_floats(
    layers: list[HostArray], highest: int, best: HostArray, spare: HostArray, infinity: int
) -> bool:
    """Turn the greatest integers into the greatest floats, unless there is a NaN or a -0.

    `highest` is the greatest of the bits as an unsigned number.
    """
    if best.max() > infinity:
        return False
    sign = 1 << 8 * best.itemsize - 1
    if highest < sign:
        return True
    least = _reduce(np.minimum, layers, spare)
    if highest > sign + infinity or least.min() == -sign:
        return False
    # Negative floats sort backwards, so a window that has no others takes its least integer.
    least ^= best
    least *= best < 0
    best ^= least
    return True


def _first_codes(layers: list[HostArray], best: HostArray, codes: list[int]) -> HostArray:
    """Each leading layer without the maximum moves the code on to that of the next."""
    first = np.full(best.shape, codes[0], np.min_scalar_type(codes[-1]))
    missed = np.ones(best.shape, bool)
    for layer, (code, following) in zip(layers, itertools.pairwise(codes), strict=False):
        missed &= layer != best
        gap = first.dtype.type(following - code)
        first += missed.view(np.uint8) if gap == 1 else missed * gap
    return first
