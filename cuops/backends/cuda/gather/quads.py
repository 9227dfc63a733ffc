"""Spans as windows of whole quads of taps, which both shrinking kernels read four at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuops.plans.bands import Band
from cuops.plans.base import ceil_div

QUAD = 4


class Windows(NamedTuple):
    starts: NDArray[np.int32]
    weights: NDArray[Any]  # the second axis counts quads

    @property
    def quads(self) -> int:
        return int(self.weights.shape[1])


def quads_from(band: Band, starts: NDArray[np.int32]) -> int:
    """How many quads hold every span, if the windows begin at `starts`."""
    return ceil_div(int((band.starts - starts).max()) + band.taps, QUAD)


def quad_windows(band: Band, starts: NDArray[np.int32], quads: int, multiple: int) -> Windows:
    """With ``[output, quad, tap]`` weights. Outputs of zero weight fill up to a `multiple`."""
    missing = -band.output_size % multiple
    weights = np.pad(band.blocks(1, starts, quads * QUAD)[:, 0], ((0, missing), (0, 0)))
    return Windows(np.pad(starts, (0, missing), mode="edge"), weights.reshape(-1, quads, QUAD))
