"""Room for sums near the largest float. A kernel cannot see an overflow, so it always has room."""

import math
from typing import NamedTuple

from cuops.plans.headroom import largest_sum

_MOST_GAIN = 2.0**20  # room costs as much at the small end, where a GPU flushes float32 to zero


class Headroom(NamedTuple):
    """The struct of this name in convert.cuh. The default leaves sums as they are."""

    down: float = 1.0
    up: float = 1.0
    reach: float = 0.0

    @classmethod
    def of(cls, scale: float, slack: float, result: str) -> "Headroom":
        return cls(scale, 1 / scale, largest_sum(result) * scale * (1 + slack))


def scale_for(gain: float, slack: float) -> float:
    """The power of two that keeps in range a sum of up to `gain` times the largest float."""
    return 2.0 ** -math.frexp(min(max(gain, 1) * (1 + slack), _MOST_GAIN))[1]
