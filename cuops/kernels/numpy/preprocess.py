"""Place a resized image in its output of `preprocess`: pad, flip, normalise and lay out."""

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray, narrow, widen
from cuops.kernels.numpy.tiles import Tile, all_of, for_each_tile, tiles_of
from cuops.preprocessing.values import Values


def place(plan: Values, target: Layout) -> Program:
    padding = plan.pad_pixel()

    def run(pixels: HostArray, out: HostArray, top: int, left: int, flip: bool) -> None:
        out = out.transpose(1, 2, 0) if plan.channels_first else out
        out = out[:, ::-1] if flip else out
        if pixels.shape != out.shape:
            out[0] = padding
            out[1:] = out[0]  # whole rows copy faster than pixels
        _normalise(plan, pixels, out[top : top + pixels.shape[0], left : left + pixels.shape[1]])

    return Program(run)


@np.errstate(all="ignore")
def _normalise(plan: Values, resized: HostArray, target: HostArray) -> None:
    """``target = resized * gain + bias``, on planes, so that NumPy's loops run along rows."""
    if plan.resized == plan.result and not plan.normalises:
        target[...] = resized
        return
    planes, target = resized.transpose(2, 0, 1), target.transpose(2, 0, 1)
    gain, bias = (x.astype(plan.sums)[:, None, None] for x in (plan.gain, plan.bias))

    def fill(tile: Tile) -> None:
        values = widen(planes[tile], plan.resized, plan.sums)
        if plan.normalises:
            values *= gain[tile[0]]
            values += bias[tile[0]]
        narrow(values, target[tile], plan.result)

    for_each_tile(fill, tiles_of(all_of(planes.shape), gain.itemsize), resized.nbytes)
