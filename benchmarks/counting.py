"""What a call would launch and execute on an H100, from the emulator and the machine code."""

import contextlib
import math
import time
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple
from unittest import mock

import cupy
import numpy as np

import cuops
from benchmarks import ours
from benchmarks.jobs import Array, Job, outputs_of
from cuops.kernels.cuda import driver
from tests.emulator import Device, Launch, emulated_gpu, host_view
from tests.emulator.memory import LAZY_BYTES
from tests.emulator.nvrtc import compile_kernel
from tests.emulator.sass.counts import WARP

MULTIPROCESSORS, REGISTERS, SHARED_BYTES, WARPS, BLOCKS = 132, 65536, 228 << 10, 64, 32
SAMPLE = 32  # blocks of each launch
MOST_LAUNCHES = 8  # of a call whose instructions are counted
RANDOM_RESIZES = 1000
_NOISE = 65521  # elements before it repeats; a prime, so that no row is like the next
_STEPS = 500  # that are tried for a sample


class Activity(NamedTuple):
    """What one call asks of the device."""

    launches: list[Launch]
    uploads: int
    waits: int
    temporary_bytes: int
    moved_bytes: float  # of its inputs and outputs

    def per_byte(self, launch: Launch) -> float:
        """What an instruction that one warp of the sampled blocks issues adds to I."""
        return WARP * math.prod(launch.grid) / launch.counts.blocks / self.moved_bytes

    def instructions(self, *launches: Launch) -> float:
        """I, of these launches or of all: the threads' instructions for each byte moved."""
        return sum(x.counts.issued.total() * self.per_byte(x) for x in launches or self.launches)


class Resources(NamedTuple):
    registers: int
    spill_bytes: int
    resident_warps: int


def _h100(execute: bool = True) -> contextlib.AbstractContextManager[Device]:
    return emulated_gpu(machine_code=True, execute=execute, multiprocessors=MULTIPROCESSORS)


def count(job: Job, sample: int = SAMPLE) -> tuple[Activity, Activity]:
    """The first call, and a warm one that runs `sample` blocks of each of its launches."""
    with _h100() as device:
        arrays = _untouched_inputs(job)
        call = ours.call(job, arrays)
        device.blocks = lambda total: ()
        first = _activity(device, job, call)
        if sample and len(first.launches) <= MOST_LAUNCHES:
            for x in arrays:
                _fill(job, host_view(x).reshape(-1))
            device.blocks = lambda total: _spread(total, sample)
        return first, _activity(device, job, call)


def _spread(total: int, sample: int) -> Array:
    """Evenly stepped blocks. The step is the one that best covers every axis the grid may have.

    Blocks at an image's edge do less, so a sample in step with the images would mislead.
    """
    if total <= sample:
        return np.arange(total)
    steps = np.unique(np.linspace(1, total - 1, _STEPS).astype(int))
    choices = (total // 2 + steps[np.gcd(steps, total) == 1, None] * np.arange(sample)) % total
    clumping = np.zeros(len(choices))
    for period in np.flatnonzero(total % np.arange(1, total + 1) == 0) + 1:
        places = np.sort(choices % period) / period
        clumping += np.square(np.diff(places, append=places[:, :1] + 1)).sum(axis=1)
    return np.asarray(choices[clumping.argmin()])


def _untouched_inputs(job: Job) -> list[Any]:
    return [cupy.empty(ours.stored_shape(job, shape), t) for shape, t in job.input_layouts()]


def _fill(job: Job, flat: Any) -> None:
    """Indices steer branches, as do NaN, which fills new memory, and a zero that is divided.

    A large array starts as zeros, and most of its pages are never touched.
    """
    rng = np.random.default_rng(0)
    if flat.dtype.kind == "f" and (flat.nbytes < LAZY_BYTES or job.kind == "blend"):
        noise = rng.random(_NOISE)
    elif flat.dtype != job.dtype:
        noise = rng.integers(0, job.window ** len(job.spatial), _NOISE).astype(float)
    else:
        return
    whole = flat.size - flat.size % _NOISE
    flat[:whole].reshape(-1, _NOISE)[...] = noise.astype(flat.dtype)
    flat[whole:] = noise[: flat.size - whole]


def _activity(device: Device, job: Job, call: Callable[[], Any]) -> Activity:
    device.launches, device.uploads, device.waits, device.allocated_bytes = [], 0, 0, 0
    outputs = sum(x.nbytes for x in outputs_of(call()))
    temporaries, moved = device.allocated_bytes - outputs, job.input_bytes() + outputs
    return Activity(device.launches, device.uploads, device.waits, temporaries, moved)


def resources(launch: Launch) -> Resources:
    kernel = compile_kernel(launch.code, launch.name, 90, launch.options)
    warps, shared = -(-math.prod(launch.block) // WARP), kernel.shared_bytes + launch.shared_bytes
    # A warp takes registers in units of 256 from one of four files; a block costs 1 KiB extra.
    by_registers = REGISTERS // 4 // (-(-kernel.registers // 8) * 256) * 4 // warps
    blocks = min(BLOCKS, WARPS // warps, by_registers, SHARED_BYTES // (shared + 1024))
    return Resources(kernel.registers, kernel.spill_bytes, blocks * warps)


def fused_share(like: str | None, count: int = RANDOM_RESIZES) -> float:
    """How many random RGB resizes between 64 and 4000 pixels take a single fused launch."""
    rng, fused = np.random.default_rng(0), 0
    with _h100(execute=False) as device:
        for _ in range(count):
            source, size = rng.integers(64, 4001, (2, 2)).tolist()
            method = str(rng.choice(["linear", "cubic", "lanczos3"]))
            x = cupy.empty((*source, 3), "uint8" if like else rng.choice(["uint8", "float32"]))
            device.launches.clear()
            cuops.resize(x, size, method=method, like=like)
            fused += [launch.name.startswith("resize_") for launch in device.launches] == [True]
    return fused / count


@contextlib.contextmanager
def _only_python() -> Iterator[None]:
    """Allocations cost as little as from CuPy's pool, and launches do nothing."""
    with (
        _h100(execute=False),
        mock.patch.object(driver, "compile_kernel", return_value=lambda *_, **__: None),
    ):
        memory = cupy.empty(32 * LAZY_BYTES, np.uint8).data
        cupy.cuda.set_allocator(lambda size: memory)
        yield


def _microseconds(call: Callable[[], Any], calls: int = 1) -> float:
    """Of this thread's own time, which leaves out a busy machine's other work."""
    return timeit.timeit(call, timer=time.thread_time, number=calls) / calls * 1e6


def warm_microseconds(job: Job) -> float:
    """Python's part of a warm call."""
    with _only_python():
        call = ours.call(job, _untouched_inputs(job))
        call()
        calls = math.ceil(2000 / _microseconds(call))
        return min(_microseconds(call, calls) for _ in range(7))


def new_shape_microseconds(job: Job) -> float:
    """Python's part of a resize whose kernel is loaded, and whose input has new sides."""
    batch, channels = job.image[0], job.image[-1]
    images = [(batch, *(side - 4 * i for side in job.spatial), channels) for i in range(7)]
    with _only_python():
        jobs = [replace(job, image=image) for image in images]
        return min(_microseconds(ours.call(one, _untouched_inputs(one))) for one in jobs)
