"""Read indices as codes, which count from each window's first tap, and match them with taps."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.numpy.convert import widen
from cuops.backends.numpy.pooling.bands import Band, Step, raise_to
from cuops.backends.numpy.scratch import temporary
from cuops.plans.elements import FLOATS
from cuops.plans.pooling import NumberedWindows

Matches = Iterator[tuple[Step, HostArray]]
CodesOf = Callable[[Band, HostArray], HostArray]


def code_reader(plan: NumberedWindows, element: str) -> CodesOf:
    """A function from a band and all the indices, of `element`, to that band's codes."""
    greatest = sum((a.window.size + a.window.extent) * (a.step + a.tap_step) for a in plan.axes)
    return functools.partial(_codes, element=element, greatest=greatest)


def _codes(band: Band, indices: HostArray, element: str, greatest: int) -> HostArray:
    """The band's indices less their windows' bases. No element's index is above `greatest`."""
    codes, bases = indices[band.grid], band.bases()
    if element in FLOATS:
        return np.trunc(widen(codes, element, "float64"))
    if bases is None:
        return packed(codes)
    # A difference that wraps around still matches one index only, if the type holds them all.
    dtype = np.dtype("int32" if element == "int32" and greatest < 1 << 31 else "int64")
    result = temporary(codes.shape, dtype, codes)
    return np.subtract(codes, bases.astype(dtype), result, dtype=dtype, casting="unsafe")


def matches_in(band: Band, codes: HostArray) -> Matches:
    """Each step of the band, and which of its elements their windows' indices name."""
    for step in band.steps():
        yield step, codes[step.grid] == step.code


def named_bits(steps: Iterable[Step], codes: HostArray, bits: HostArray) -> HostArray:
    """For each window, the unsigned `bits` of the element that its code names, or zero."""
    picked = np.zeros(codes.shape, f"u{bits.itemsize}")
    for step in steps:
        raise_to(picked, step, bits[step.image] * (codes[step.grid] == step.code))
    return picked
