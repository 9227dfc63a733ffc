"""Integers that sort as pooling orders the elements: NaN above all, and -0 equal to 0."""

import numpy as np

from cuops.backends.host import HostArray
from cuops.plans.pooling import INFINITY_BITS


def keys_of(bits: HostArray, element: str) -> tuple[HostArray, bool]:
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
    keys = negate_by_sign(bits)
    if keys.min() >= -infinity and keys.max() <= infinity:
        return keys, least != np.iinfo(bits.dtype).min
    keys[np.abs(keys) > infinity] = infinity + 1
    return keys, False


def negate_by_sign(x: HostArray) -> HostArray:
    """From sign and magnitude to two's complement, and back."""
    sign = x >> (8 * x.itemsize - 1)
    result: HostArray = x & np.iinfo(x.dtype).max
    result ^= sign
    result -= sign
    return result
