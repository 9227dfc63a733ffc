"""Compile kernels on first use, and bind their launches into programs."""

import functools
from typing import Any

import cupy

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.driver import DeviceArray, Kernel
from cuops.backends.protocol import Layout, Program
from cuops.plans.elements import STORAGE

C_TYPES = {
    "bool": "Bool",
    "int8": "i8",
    "int16": "i16",
    "int32": "int",
    "int64": "i64",
    "uint8": "u8",
    "uint16": "u16",
    "uint32": "u32",
    "uint64": "u64",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}

WIDEST_ACCESS = 16  # bytes
SHARED_BYTES = 48 << 10  # what every device gives a block without opting in


@functools.cache
def kernel(file: str, name: str, *template_arguments: str | int) -> Kernel:
    """One instantiation of a kernel in cuda_src. Spell a bool argument as 0 or 1."""
    if template_arguments:
        name += f"<{', '.join(map(str, template_arguments))}>"
    return driver.compile_kernel(sources.text(file), name)


def launch(
    function: Kernel,
    grid: tuple[int, ...],
    block: tuple[int, ...],
    *constants: Any,
    shared_bytes: int = 0,
) -> Program:
    """A program of one launch, whose arguments are the program's arrays and then `constants`."""

    def run(*arrays: DeviceArray) -> None:
        function(grid, block, arrays + constants, shared_mem=shared_bytes)

    return Program(run, sum(c.nbytes for c in constants if isinstance(c, cupy.ndarray)))


def access_bytes(*byte_counts: int) -> int:
    """The widest load or store that divides all of these alignments, pitches and lengths."""
    joined = WIDEST_ACCESS
    for count in byte_counts:
        joined |= count
    return joined & -joined


def holds_packs(layout: Layout, length: int) -> bool:
    """Whether the array's address suits `load_pack` of this many elements."""
    return layout.alignment >= min(length * STORAGE[layout.element].itemsize, WIDEST_ACCESS)


def holds_fours(layout: Layout, pitch: int) -> bool:
    """Whether runs of 4 elements, at multiples of `pitch` elements, are aligned words."""
    return pitch % 4 == 0 and holds_packs(layout, 4)


def multiprocessors() -> int:
    return int(driver.properties()["multiProcessorCount"])


def fills_device(blocks: int) -> bool:
    """Whether a grid is large enough to hide memory's latency on every multiprocessor."""
    return blocks >= 4 * multiprocessors()


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
