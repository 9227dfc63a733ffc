"""The heaviest label: by a thread for each small window, and by a block for each large one."""

import math

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import INTEGERS, STORAGE
from cuops.core.shapes import ceil_div
from cuops.kernels.cuda import sources, windows
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import kernel, launch, multiprocessors, power_of_two
from cuops.kernels.cuda.validity import validity_record
from cuops.kernels.cuda.windows import NEAR_AXES, THREADS, WARP, Placed, Reduced
from cuops.resample.primitives import band_of
from cuops.resample.reductions import Vote

_FILE = "vote.cu"
_SMALL_WINDOW = 64  # taps; a thread walks them once for every few labels among them
_TAPS_PER_LANE = 4
_RESIDENT_THREADS = 1024  # on a multiprocessor


def vote(plan: Vote, *layouts: Layout) -> Program | None:
    source, target = layouts[0], layouts[len(layouts) // 2]
    if source.strides and source.dtype_name not in INTEGERS:  # offsets must tell the first tap
        return None
    bands = {a: band_of(spans, "float64") for a, spans in zip(plan.axes, plan.spans, strict=True)}
    longest = sorted(bands, key=lambda axis: (bands[axis].taps, axis), reverse=True)
    order = [*sorted(longest[:NEAR_AXES], reverse=True), *longest[NEAR_AXES:]]
    reduced: Reduced = {axis: bands[axis] for axis in order}
    nearest = plan.nearest and np.concatenate([plan.nearest[plan.axes.index(a)] for a in order])
    validity = validity_record(plan.validity, source.dtype_name, source.dtype_name)
    constants = *windows.tables(reduced), nearest, validity
    extents = windows.box_extents([reduced], target.shape, 0)
    taps, item = [bands[axis].taps for axis in order], STORAGE[source.dtype_name].itemsize
    lanes, words = _lanes(taps), 0
    if lanes:
        slot_words, threads = sources.constant(_FILE, "SLOT_WORDS"), math.prod(lanes)
        blocks = min(math.prod(extents), multiprocessors() * _RESIDENT_THREADS // threads)
        # Fewer slots cost rounds only where labels are many, and fewer blocks would always idle.
        room = max(windows.WORKSPACE_BYTES // (8 * slot_words * blocks), 2)
        slots = min(power_of_two(math.prod(taps)), 256**item, power_of_two(room + 1) // 2)
        function, words = kernel(_FILE, "vote_by_slots"), blocks * slots * slot_words
        slot_bits = np.int32(slots.bit_length() - 1)
        program = launch(function, (blocks,), (threads,), *constants, slot_bits)
    else:
        function = kernel(_FILE, "vote", "u64" if item == 8 else "u32")
        program = launch(function, (ceil_div(math.prod(extents), THREADS),), (THREADS,), *constants)
    shapes = [
        windows.windows(reduced, box, Placed.whole(source), Placed.whole(target), lanes)
        for box in windows.boxes(target.shape, extents)
    ]

    def run(*arrays: DeviceArray) -> None:
        workspace = [empty((words,), np.dtype("u8"))] if words else []
        for shape in shapes:
            program.run(*windows.with_masks(arrays), shape, *workspace)

    return Program(run, program.table_bytes + sum(shape.nbytes for shape in shapes))


def _lanes(taps: list[int]) -> list[int]:
    """How many threads of a block lie along each near axis. None do if the window is small."""
    if math.prod(taps) <= _SMALL_WINDOW:
        return []
    wanted = max(power_of_two(math.prod(taps[:NEAR_AXES])) // _TAPS_PER_LANE, WARP)
    left, lanes = min(wanted, sources.constant(_FILE, "TALLY_THREADS")), []
    for count in taps[:NEAR_AXES]:
        lanes.append(min(power_of_two(count), left))
        left //= lanes[-1]
    return [lanes[0] * left, *lanes[1:]]
