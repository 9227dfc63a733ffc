"""The plan of a resampling whose result is kept within the range of its input."""

import math
from dataclasses import dataclass
from typing import ClassVar

from cuops.plans.base import Plan


@dataclass(frozen=True)
class Clip:
    """Clamp the target, in place, from the source's least value to its greatest.

    A NaN is no part of a range, and stays a NaN.
    """

    primitive: ClassVar[str] = "clip_to_range"

    #: How many leading axes count images, each with a range of its own.
    batch_axes: int
    #: The range is multiplied by this.
    gain: float = 1.0
    #: Neither end of the range is then below this.
    floor: float = -math.inf
    #: The range grows to hold this value, if the target's own range holds it.
    cval: float | None = None


@dataclass(frozen=True)
class Clipped:
    """`resample` from the source to the target, then `clip` on the same two arrays."""

    primitive: ClassVar[str] = "clipped"

    resample: Plan
    clip: Clip
