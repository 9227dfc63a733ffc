"""Max unpooling: for each tap, the values' bits times whether their indices name that tap."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from cuops.backends.numpy.arrays import HostArray, packed
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.pool_bands import (
    BAND_ELEMENTS,
    Band,
    Step,
    Task,
    banded_program,
    bits_of,
    grid_tasks,
    image_tasks,
)
from cuops.backends.numpy.pool_large import has_large_windows
from cuops.backends.numpy.scratch import temporary
from cuops.backends.numpy.threads import for_each
from cuops.backends.protocol import Layout, Program
from cuops.plans.elements import FLOATS, REAL_PART, sum_element
from cuops.plans.pooling import NumberedWindows, Unpooling
from cuops.plans.windows import Window, overlap

Matches = Iterator[tuple[Step, HostArray]]
_CodesOf = Callable[[Band, HostArray], HostArray]


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    tasks = image_tasks(plan.axes, source.element)
    large = has_large_windows(plan.axes)
    checks = grid_tasks(plan.axes, source.element) if plan.check and not large else []
    element = REAL_PART.get(source.element, source.element)
    windows = tuple(axis.window for axis in plan.axes)
    shared, tiled = overlap(windows), all(map(_tiles, windows))
    codes_of = code_reader(plan, index.element)

    def fill(band: Band, values: HostArray, indices: HostArray, out: HostArray) -> None:
        matches = matches_in(band, codes_of(band, indices))
        if plan.sums:
            _add(matches, values[band.grid], out[band.image], element)
        else:
            _move(matches, values[band.grid], out[band.image], shared, tiled)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        if checks:
            _check(plan, checks, indices, codes_of)
        elif plan.check and indices.size:
            _check_large(plan, tasks, indices, codes_of)
        parts = [(values, out)]
        if source.element in REAL_PART:
            parts = [(values.real, out.real), (values.imag, out.imag)]

        def work(task: Task) -> None:
            for band in task:
                for values_part, out_part in parts:
                    fill(band, values_part, indices, out_part)

        for_each(work, tasks, input_bytes=values.nbytes, thread_bytes=10 * BAND_ELEMENTS)

    return banded_program(run, tasks + checks)


def _tiles(window: Window) -> bool:
    """Whether every element is in exactly one window."""
    adjacent = window.taps == window.extent == window.stride
    return adjacent and window.grid * window.stride - window.before >= window.size


def code_reader(plan: NumberedWindows, element: str) -> _CodesOf:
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


def _move(matches: Matches, values: HostArray, out: HostArray, shared: bool, tiled: bool) -> None:
    values, out = packed(bits_of(values)), bits_of(out)
    if not tiled:
        out[...] = 0
    for step, named in matches:
        if shared:
            np.copyto(out[step.image], values[step.grid], where=named)
        else:
            out[step.image] = values[step.grid] * named


def _add(matches: Matches, values: HostArray, out: HostArray, element: str) -> None:
    terms = widen(values, element, sum_element(element))
    sums = np.zeros(out.shape, terms.dtype)
    for step, named in matches:
        # As bits, because a NaN times zero would reach the window's other elements.
        sums[step.image] += (bits_of(terms)[step.grid] * named).view(terms.dtype)
    narrow(sums, out, element)


def _check(plan: Unpooling, tasks: list[Task], indices: HostArray, codes_of: _CodesOf) -> None:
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


def _check_large(
    plan: Unpooling, tasks: list[Task], indices: HostArray, codes_of: _CodesOf
) -> None:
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
