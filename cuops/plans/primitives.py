"""The plans that resampling comes down to. Their `axes` ascend."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from cuops.plans.spans import Spans


@dataclass(frozen=True)
class Gather:
    """Weighted sums along each of `axes`, rounded once into the target's element."""

    primitive: ClassVar[str] = "gather"

    axes: tuple[int, ...]
    spans: tuple[Spans, ...]


@dataclass(frozen=True)
class Take:
    """Along each of `axes`, output o copies input ``table[o]``; an entry of -1 gives zero."""

    primitive: ClassVar[str] = "take"

    axes: tuple[int, ...]
    tables: tuple[NDArray[np.int32], ...]
