"""The rest of preprocessing after the resize: padding, normalising and layout."""

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen_into
from cuops.backends.numpy.gather.once import CHUNK_BYTES
from cuops.backends.numpy.scratch import temporary
from cuops.plans.elements import STORAGE
from cuops.plans.preprocess import Preprocess

_FEW_CHANNELS = 4


@np.errstate(all="ignore")
def pad_pixel(plan: Preprocess) -> HostArray:
    """One pixel of the result."""
    values = plan.pad_value * plan.gain + plan.bias
    if plan.result == "bool":
        return np.asarray(values != 0)
    pixel = np.empty(plan.channels, STORAGE[plan.result])
    narrow(values, pixel, plan.result)
    return pixel


def pad_around(target: HostArray, place: tuple[slice, ...], pixel: HostArray) -> None:
    rows, columns = place
    beside = target[rows]
    above, below = target[: rows.start], target[rows.stop :]
    for border in (above, below, beside[:, : columns.start], beside[:, columns.stop :]):
        if border.size:
            border[0] = pixel
            border[1:] = border[0]  # whole rows copy faster than pixels


def finish(plan: Preprocess, resized: HostArray, element: str, target: HostArray) -> None:
    """Normalise and convert, as planes, so that NumPy's loops run along rows."""
    source, target = resized.transpose(2, 0, 1), target.transpose(2, 0, 1)
    if plan.resized_element == plan.result and not plan.normalises:
        for planes in _plane_groups(plan):
            np.copyto(target[planes], source[planes], casting="unsafe")
        return
    sums = STORAGE[plan.sums]
    gain, bias = (x.astype(sums)[:, None, None] for x in (plan.gain, plan.bias))
    in_place = target.dtype == sums and target.flags.c_contiguous
    step = max(CHUNK_BYTES // (source[:, 0].size * sums.itemsize), 1)
    for first in range(0, source.shape[1], step):
        band, result = source[:, first : first + step], target[:, first : first + step]
        values = widen_into(
            result if in_place else temporary(band.shape, sums, band), band, element
        )
        if plan.normalises:
            values *= gain
            values += bias
        for planes in () if in_place else _plane_groups(plan):
            narrow(values[planes], result[planes], plan.result)


def _plane_groups(plan: Preprocess) -> list[slice]:
    """A few interleaved channels are stored one by one, or NumPy would loop over them innermost."""
    if plan.channels_first or plan.channels > _FEW_CHANNELS:
        return [slice(None)]
    return [slice(c, c + 1) for c in range(plan.channels)]
