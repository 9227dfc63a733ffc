"""Sums near the largest float, such as those of a no-data value.

A partial sum can overflow although the whole fits. Weights that a power of two has scaled down
leave room for it and change no digit. The sum is then scaled back, and stays at the largest float
if it passes that by no more than its `slack`, which bounds its relative rounding error.
"""

import numpy as np

#: The dtypes whose values can come near the end of their sums' range.
REACH_THE_LIMIT = ("bfloat16", "float32", "float64")
#: The host adds again with this scale, and only where a sum overflowed. As in simd_src/headroom.h.
HOST_SCALE = 2.0**-32


def largest_sum(result: str) -> float:
    """The 16-bit floats round a small excess away by themselves, and integers saturate."""
    return float(np.finfo(np.float64 if result == "float64" else np.float32).max)


def slack_of(terms: int, sums: str) -> float:
    return (terms + 4) * float(np.finfo(sums).eps)
