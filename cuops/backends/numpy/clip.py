"""Clamp a result to the range of its input."""

from collections.abc import Iterator

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.protocol import Layout, Program
from cuops.plans.clip import Clip
from cuops.plans.elements import sum_element

_RUN = 1 << 16  # bfloat16 values that are widened at once


def clip_to_range(plan: Clip, source: Layout, target: Layout) -> Program:
    @np.errstate(all="ignore")
    def run(x: HostArray, out: HostArray) -> None:
        bounds = np.maximum(_ranges(x, source.element, plan.batch_axes) * plan.gain, plan.floor)
        if plan.cval is not None:
            cval = np.array(plan.cval, sum_element(target.element))
            least, greatest = _ranges(out, target.element, plan.batch_axes)
            held = np.where((least <= cval) & (cval <= greatest), cval, np.nan)
            bounds = np.stack([np.fmin(bounds[0], held), np.fmax(bounds[1], held)])
        _clamp(out.reshape(bounds.shape[1], -1), target.element, bounds)

    return Program(run)


def _ranges(x: HostArray, element: str, batch_axes: int) -> HostArray:
    """The least value of each image, and below them the greatest, in float64."""
    if element == "bfloat16":
        images = (x[index] for index in np.ndindex(x.shape[:batch_axes]))
        return np.stack([_bfloat16_range(image) for image in images], axis=1)
    axes = tuple(range(batch_axes, x.ndim))
    return np.array([np.fmin.reduce(x, axes), np.fmax.reduce(x, axes)], np.float64).reshape(2, -1)


def _bfloat16_range(image: HostArray) -> HostArray:
    ends = [_ranges(widen(bits, "bfloat16", "float32"), "float32", 0) for bits in _runs(image)]
    return _ranges(np.array(ends), "float64", 0)[:, 0]


def _runs(x: HostArray) -> Iterator[HostArray]:
    yield from np.nditer(x, ["external_loop", "buffered"], buffersize=_RUN)


def _clamp(images: HostArray, element: str, bounds: HostArray) -> None:
    if element != "bfloat16":
        ends = np.empty(bounds.shape, images.dtype)
        narrow(bounds, ends, element)
        images.clip(ends[0, :, None], ends[1, :, None], out=images)
        return
    for image, (low, high) in zip(images, bounds.T, strict=True):
        for first in range(0, len(image), _RUN):
            bits = image[first : first + _RUN]
            narrow(widen(bits, element, "float32").clip(low, high), bits, element)
