"""Find the first index that names no element of its own window."""

import itertools

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.pooling.bands import BAND_ELEMENTS, Band, Task
from cuops.backends.numpy.pooling.codes import CodesOf, matches_in
from cuops.backends.threads import for_each
from cuops.plans.pooling import Unpooling


def check_indices(
    plan: Unpooling, tasks: list[Task], indices: HostArray, codes_of: CodesOf
) -> None:
    bad: list[int] = []

    def work(task: Task) -> None:
        for band in task:
            codes = codes_of(band, indices)
            if _surely_good(band, codes):
                continue
            good = np.zeros(codes.shape, bool)
            _mark_good(band, codes, good)
            if not good.all():
                first = np.add(np.unravel_index(good.argmin(), good.shape), _corner(band))
                bad.append(int(np.ravel_multi_index(tuple(first), indices.shape)))

    for_each(work, tasks, input_bytes=indices.nbytes, thread_bytes=10 * BAND_ELEMENTS)
    if bad:
        raise plan.bad_index(int(indices.flat[min(bad)]), min(bad))


def check_large(plan: Unpooling, tasks: list[Task], indices: HostArray, codes_of: CodesOf) -> None:
    """By bands of the image, since one window is too large for a band of windows."""
    good = np.zeros(indices.shape, bool)
    for band in itertools.chain(*tasks):
        _mark_good(band, codes_of(band, indices), good[band.grid])
    if not good.all():
        raise plan.bad_index(int(indices.flat[good.argmin()]), int(good.argmin()))


def _mark_good(band: Band, codes: HostArray, good: HostArray) -> None:
    for step, named in matches_in(band, codes):
        good[step.grid] |= named.any(step.across, keepdims=True) if step.across else named


def _surely_good(band: Band, codes: HostArray) -> bool:
    """A quick test, for windows that are all inside the image and count their taps from 0."""
    steps = list(band.steps())
    if not band.is_whole(steps) or {step.code for step in steps} != set(range(len(steps))):
        return False
    return bool(codes.min() >= 0 and codes.max() < len(steps))


def _corner(band: Band) -> list[int]:
    return [part.start for part in band.grid]
