"""One axis, by collecting each output's own taps.

Slower than dense blocks, but it takes any spans, and no NaN passes through a zero weight.
"""

import math

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import widen
from cuops.plans.bands import Band

_CHUNK_ELEMENTS = 1 << 17


def gather_taps(band: Band, axis: int, x: HostArray, element: str, out: HostArray) -> None:
    """Fill the packed `out`, whose dtype is that of the weights."""
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    x = x.reshape(outer, -1, inner)
    sums = out.reshape(outer, -1, inner)
    step = max(_CHUNK_ELEMENTS // (outer * band.taps * inner), 1)
    for first in range(0, band.output_size, step):
        rows = slice(first, first + step)
        weights = band.weights[rows]
        inputs = band.starts[rows, None] + np.arange(band.taps)
        taps = widen(x.take(inputs, axis=1), element, out.dtype.name)
        if not weights.all():
            taps[:, weights == 0] = 0
        np.einsum("omti,mt->omi", taps, weights, out=sums[:, rows])
