"""Resize one output's part of its image."""

import functools
from collections.abc import Callable

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.gather.once import GatherOnce
from cuops.backends.prepare import prepare
from cuops.backends.protocol import Backend, Layout
from cuops.plans.elements import FLOATS, STORAGE
from cuops.plans.gather import Gather
from cuops.plans.preprocess import Part, Preprocess

#: Evenly spaced blocks drift from their spans, so their weights grow with the square of a side.
_LONGEST_BLOCKED_SIDE = 2048
PILLOWS = ("pillow", "pillow-12")

#: From a part's source to the resized pixels, and the element that holds them.
Resize = Callable[[HostArray], tuple[HostArray, str]]


def resizer(backend: Backend, plan: Preprocess, part: Part, is_large: bool) -> Resize:
    """What applies `part` to its source. It stays out of the cache, which boxes would flush."""
    source = (*[inputs.stop - inputs.start for inputs in part.source], plan.channels)
    layouts = Layout(source, plan.element, 1), Layout(part.shape, plan.resized_element, 1)
    program = functools.cache(lambda: prepare(backend, part.plan, layouts))

    def by_program(x: HostArray) -> tuple[HostArray, str]:
        resized = np.empty(part.shape, STORAGE[plan.resized_element])
        program().run(x, resized)
        return resized, plan.resized_element

    if is_large or max(part.shape[:2]) > _LONGEST_BLOCKED_SIDE:
        return by_program
    # Other libraries go the way of `resize`, so that float sums fall on the same side of a tie.
    if not isinstance(part.plan, Gather) or plan.like not in (None, *PILLOWS):
        return by_program
    once = GatherOnce(part.plan, plan.element, plan.resized_element)

    def by_blocks(x: HostArray) -> tuple[HostArray, str]:
        resized = once(x)
        spoiled = plan.element in FLOATS and _has_nan(resized, once.element)
        return by_program(x) if spoiled else (resized, once.element)

    return by_blocks


def _has_nan(x: HostArray, element: str) -> bool:
    if element == "bfloat16":
        return bool((x & 0x7FFF).max() > 0x7F80)
    return bool(np.isnan(x).any())
