"""Max unpooling: for each tap, the values' bits times whether their indices name that tap."""

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.pooling.bands import (
    BAND_ELEMENTS,
    Band,
    Task,
    banded_program,
    bits_of,
    grid_tasks,
    image_tasks,
)
from cuops.backends.numpy.pooling.check import check_indices, check_large
from cuops.backends.numpy.pooling.codes import Matches, code_reader, matches_in
from cuops.backends.numpy.pooling.large import has_large_windows
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.elements import REAL_PART, sum_element
from cuops.plans.pooling import Unpooling
from cuops.plans.windows import Window, overlap


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    tasks = image_tasks(plan.axes, source.element)
    large = has_large_windows(plan.axes)
    check, checks = check_large if large else check_indices, []
    if plan.check and 0 not in index.shape:
        checks = tasks if large else grid_tasks(plan.axes, source.element)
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
            check(plan, checks, indices, codes_of)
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
