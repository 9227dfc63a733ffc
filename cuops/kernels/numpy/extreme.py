"""The greatest or least tap, along one axis after another, as the greatest of unsigned keys."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import FLOATS, HostArray
from cuops.kernels.numpy.separable import Bands, by_tiles, in_cheap_order, passed, valid_weight
from cuops.kernels.numpy.tiles import TILE_BYTES
from cuops.kernels.numpy.validity import Masked, infinity_key, keys_of, store_keys
from cuops.resample.primitives import Band, band_of
from cuops.resample.reductions import Extreme


def extreme(plan: Extreme, *layouts: Layout) -> Program:
    target, greatest = layouts[len(layouts) // 2], plan.greatest
    dtype_name = target.dtype_name
    bands = {a: band_of(spans, "float64") for a, spans in zip(plan.axes, plan.spans, strict=True)}

    def fill(parts: Bands, x: Masked, out: Masked) -> None:
        # Keys wrap around, so with this taken off, the NaNs at the losing end pass the other.
        turn = ~infinity_key(dtype_name, out.values) if dtype_name in FLOATS else 0

        def terms(some: Masked) -> HostArray:
            keys = keys_of(some.values, dtype_name)
            if not greatest:
                np.invert(keys, out=keys)
            keys -= turn
            return keys * some.valid() if some.validity else keys

        keys = passed(parts, x, terms, _greatest_along, f"u{out.values.itemsize}")
        keys += turn
        store_keys(keys if greatest else ~keys, out.values, dtype_name)
        if x.validity:
            out.keep(valid_weight(parts, x))

    return by_tiles(fill, in_cheap_order(bands), target.shape, (dtype_name,) * 2, plan.validity)


def _greatest_along(band: Band, axis: int, x: HostArray, out: HostArray) -> None:
    out[...] = 0
    run = max(TILE_BYTES // 16 // out.size, 1)
    for first in range(0, band.taps, run):
        live = band.weights[:, first : first + run].T != 0
        inputs = x.take(np.arange(first, first + len(live))[:, None] + band.starts, axis)
        if not live.all():
            inputs *= live.reshape(*live.shape, *[1] * (x.ndim - 1 - axis))
        np.maximum(out, inputs.max(axis), out=out)
