"""Clamp a result to the range of its input."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.plans import in_turn, temporary_layout
from cuops.core.shapes import ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.device import empty
from cuops.kernels.cuda.driver import DeviceArray
from cuops.kernels.cuda.launch import C_TYPES, holds_fours, kernel, launch
from cuops.resample.primitives import Clip

_FILE = "clip.cu"
_PART_LENGTH = 2048  # the least that is worth a warp of its own
_MOST_PARTS = 4096  # of one image, whose ranges a single warp joins
_MOST_BLOCKS = 1 << 16


def clip_to_range(plan: Clip, source: Layout, target: Layout) -> Program:
    images = math.prod(source.shape[: plan.batch_axes])
    source_ranges = _range_finder(source, images)
    target_ranges = None if plan.cval is None else _range_finder(target, images)
    bounds = sources.record(
        _FILE, "ClipBounds", gain=plan.gain, floor=plan.floor, cval=plan.cval or 0.0
    )
    clamp = _launch("clamp_to_ranges", target, images, _part_bits(target, images), bounds)

    def run(x: DeviceArray, out: DeviceArray) -> None:
        clamp.run(out, source_ranges(x), target_ranges(out) if target_ranges else None)

    return Program(run)


def _range_finder(layout: Layout, images: int) -> Callable[[DeviceArray], DeviceArray]:
    bits = _part_bits(layout, images)
    program = _launch("find_ranges", layout, images, bits)
    if bits:
        pairs = temporary_layout((images, 2 << bits), "float64")
        program = in_turn(empty, (program, _launch("find_ranges", pairs, images, 0)), (pairs,))

    def find(x: DeviceArray) -> DeviceArray:
        ranges = empty((images, 2), np.dtype(np.float64))
        program.run(x, ranges)
        return ranges

    return find


def _part_bits(layout: Layout, images: int) -> int:
    parts = min(math.prod(layout.shape) // images // _PART_LENGTH, _MOST_PARTS)
    return max(parts.bit_length() - 1, 0)


def _launch(name: str, layout: Layout, images: int, part_bits: int, *constants: Any) -> Program:
    length, parts = math.prod(layout.shape) // images, images << part_bits
    threads, warp = sources.constant(_FILE, "CLIP_THREADS"), sources.constant(_FILE, "WARP")
    function = kernel(
        _FILE, name, C_TYPES[layout.dtype_name], 4 if holds_fours(layout, length) else 1
    )
    shape = sources.record(_FILE, "ClipShape", length=length, parts=parts, part_bits=part_bits)
    grid = (min(ceil_div(parts * warp, threads), _MOST_BLOCKS),)
    return launch(function, grid, (threads,), shape, *constants)
