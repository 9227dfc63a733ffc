"""The transpose of unpooling: for each tap, the image's bits times whether the indices name it."""

import threading

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.numpy.convert import narrow, widen
from cuops.backends.numpy.pooling.bands import (
    BAND_ELEMENTS,
    Band,
    Task,
    banded_program,
    bits_of,
    grid_tasks,
    image_tasks,
    raise_to,
)
from cuops.backends.numpy.pooling.codes import code_reader, matches_in, named_bits
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.elements import REAL_PART, STORAGE, sum_element
from cuops.plans.pooling import Picking


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program:
    # A band of the image holds all the rivals for its elements, and one of windows all their terms.
    tasks = (grid_tasks if plan.sums else image_tasks)(plan.axes, source.element)
    element = REAL_PART.get(source.element, source.element)
    codes_of = code_reader(plan, index.element)

    def picked(band: Band, codes: HostArray, image: HostArray) -> HostArray:
        if plan.sums:
            return _sums(band, codes, image, element)
        if plan.last_only:
            return _last_bits(band, codes, bits_of(image))
        return named_bits(band.steps(), codes, bits_of(image))

    def run(image: HostArray, indices: HostArray, out: HostArray) -> None:
        out[...] = 0
        parts, lock = [(image, out)], threading.Lock()
        if source.element in REAL_PART:
            parts = [(image.real, out.real), (image.imag, out.imag)]

        def work(task: Task) -> None:
            for band in task:
                codes = codes_of(band, indices)
                for image_part, out_part in parts:
                    bits = picked(band, codes, image_part[band.image])
                    with lock:  # bands may share a window, for which all but one have zero
                        bits_of(out_part)[band.grid] |= bits

        for_each(work, tasks, input_bytes=image.nbytes, thread_bytes=24 * BAND_ELEMENTS)

    return banded_program(run, tasks)


def _last_bits(band: Band, codes: HostArray, bits: HostArray) -> HostArray:
    """From the last window to the first, each leaves a zero in place of what it takes."""
    picked = np.zeros(codes.shape, f"u{bits.itemsize}")
    left = bits.astype(picked.dtype, order="C")
    for step in band.steps(backwards=True):
        taken = left[step.image] * (codes[step.grid] == step.code)
        left[step.image] ^= taken
        raise_to(picked, step, taken)
    return picked


def _sums(band: Band, codes: HostArray, image: HostArray, element: str) -> HostArray:
    sums = np.zeros(codes.shape, sum_element(element))
    for step, named in matches_in(band, codes):
        terms = np.where(named, widen(image[step.image], element, sums.dtype.name), 0)
        sums[step.grid] += terms.sum(step.across, keepdims=True)
    result = np.empty(codes.shape, STORAGE[element])
    narrow(sums, result, element)
    return bits_of(result)
