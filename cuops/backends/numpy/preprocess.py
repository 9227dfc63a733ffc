"""Preprocess a batch, one output after another: resize, pad, normalise and place."""

from collections.abc import Sequence

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.tiles import Tile, for_each_tile, shape_of, tiles_of, whole
from cuops.backends.prepare import prepare
from cuops.backends.protocol import Backend, Layout
from cuops.plans.elements import INTEGERS, STORAGE
from cuops.plans.preprocess import Preprocess


def preprocess(
    backend: Backend,
    plan: Preprocess,
    images: Sequence[HostArray],
    out: HostArray,
    outputs: Sequence[int],
) -> Sequence[int]:
    targets = out.transpose(0, 2, 3, 1) if plan.channels_first else out
    padding = pad_pixel(plan)
    for m in outputs:
        part = plan.part(m)
        source = images[plan.image_index[m]][part.source]
        resized = np.empty(part.shape, STORAGE[plan.resized_element])
        layouts = Layout(source.shape, plan.element, 1), Layout(part.shape, plan.resized_element, 1)
        # The program stays out of the cache, which random boxes would flush.
        prepare(backend, part.plan, layouts).run(source, resized)
        target = targets[m, :, ::-1] if plan.flip[m] else targets[m]
        if shape_of(part.place) != plan.size:
            target[0] = padding
            target[1:] = target[0]  # whole rows copy faster than pixels
        normalise(plan, resized[part.window], target[part.place])
    return ()


@np.errstate(all="ignore")
def pad_pixel(plan: Preprocess) -> HostArray:
    """The pixel of the result that fills the padding."""
    if plan.result in INTEGERS and plan.pad_value.dtype == plan.result:  # past float64's digits
        return plan.pad_value
    values = plan.pad_value * plan.gain + plan.bias
    if plan.result == "bool":
        return np.asarray(values != 0)
    pixel = np.empty(plan.channels, STORAGE[plan.result])
    narrow(values, pixel, plan.result)
    return pixel


@np.errstate(all="ignore")
def normalise(plan: Preprocess, resized: HostArray, target: HostArray) -> None:
    """``target = resized * gain + bias``, on planes, so that NumPy's loops run along rows."""
    if plan.resized_element == plan.result and not plan.normalises:
        target[...] = resized
        return
    planes, target = resized.transpose(2, 0, 1), target.transpose(2, 0, 1)
    gain, bias = (x.astype(plan.sums)[:, None, None] for x in (plan.gain, plan.bias))

    def fill(tile: Tile) -> None:
        values = widen(planes[tile], plan.resized_element, plan.sums)
        if plan.normalises:
            values *= gain[tile[0]]
            values += bias[tile[0]]
        narrow(values, target[tile], plan.result)

    for_each_tile(fill, tiles_of(whole(planes.shape), gain.itemsize), resized.nbytes)
