"""What the compiler and the emulator show of each case on an H100, with no GPU and no timing.

Run ``python -m benchmarks.kernels``.
"""

import math
import timeit
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import cupy
import numpy as np

import cuops
from benchmarks import machine_code, ours
from benchmarks.cases import CASES
from benchmarks.jobs import Job, outputs_of
from benchmarks.results import aligned
from cuops.core.cache import clear_caches
from cuops.kernels.cuda import driver
from tests.emulator import Launch, emulated_gpu
from tests.emulator.nvrtc import compile_kernel

MULTIPROCESSORS, REGISTERS, SHARED_BYTES, WARPS, BLOCKS = 132, 65536, 228 << 10, 64, 32
RANDOM_RESIZES = 1000
ROUNDS = 8


class Report(NamedTuple):
    kernel: str
    registers: int
    spill_bytes: int
    shared_bytes: int
    resident_warps: int
    load_bytes: int
    store_bytes: int
    loop_instructions: int  # of the whole kernel, if no loop loads
    divides: bool


def _prepared(job: Job) -> Callable[[], Any]:
    """The job's call on untouched arrays."""
    arrays = [
        cupy.empty((shape[0], shape[-1], *shape[1:-1]) if job.channels_first else shape, dtype)
        for shape, dtype in job.input_layouts()
    ]
    call = ours.call(job, arrays)

    def unchecked() -> Any:
        try:
            return call()
        except IndexError:  # with nothing run, unpooling's check reads an unwritten answer
            return None

    return unchecked if job.kind == "unpool" and job.check else call


def dry_run(job: Job) -> tuple[list[Launch], int]:
    """The launches of a warm call, and the bytes of its temporaries."""
    with emulated_gpu(execute=False, multiprocessors=MULTIPROCESSORS) as device:
        call = _prepared(job)
        call()
        first, allocated = len(device.launches), device.allocated_bytes
        result = call()
    outputs = outputs_of(result)
    temporaries = device.allocated_bytes - allocated - sum(x.nbytes for x in outputs)
    return device.launches[first:], temporaries


def report(launch: Launch) -> Report:
    kernel = compile_kernel(launch.code, launch.name, 90, launch.options)
    whole, loops = machine_code.read(kernel.listing(), plans_first="ragged" in launch.name)
    main = max(loops, key=lambda loop: len(loop.opcodes), default=whole)
    warps, shared = -(-math.prod(launch.block) // 32), kernel.shared_bytes + launch.shared_bytes
    # A warp takes registers in units of 256 from one of four files; a block costs 1 KiB extra.
    by_registers = REGISTERS // 4 // (-(-kernel.registers // 8) * 256) * 4 // warps
    blocks = min(BLOCKS, WARPS // warps, by_registers, SHARED_BYTES // (shared + 1024))
    return Report(
        launch.name,
        kernel.registers,
        kernel.spill_bytes,
        shared,
        blocks * warps,
        main.widest("LDG") or whole.widest("LDG"),
        main.widest("STG") or whole.widest("STG"),
        len(main.opcodes),
        any(loop.divides for loop in loops or [whole]),
    )


def fused_share(like: str | None, count: int = RANDOM_RESIZES) -> float:
    """How many random RGB resizes between 64 and 4000 pixels take a single fused launch."""
    rng, fused = np.random.default_rng(0), 0
    with emulated_gpu(execute=False, multiprocessors=MULTIPROCESSORS) as device:
        for _ in range(count):
            source, size = rng.integers(64, 4001, (2, 2)).tolist()
            method = str(rng.choice(["linear", "cubic", "lanczos3"]))
            x = cupy.empty((*source, 3), "uint8" if like else rng.choice(["uint8", "float32"]))
            device.launches.clear()
            cuops.resize(x, size, method=method, like=like)
            fused += [launch.name.startswith("resize_") for launch in device.launches] == [True]
    return fused / count


def python_microseconds(job: Job) -> float:
    """Our part of a warm call: CuPy's pool allocates, and the launch does nothing."""
    with (
        emulated_gpu(execute=False, multiprocessors=MULTIPROCESSORS),
        mock.patch.object(driver, "compile_kernel", return_value=lambda *_, **__: None),
    ):
        call = _prepared(job)
        result = call()
        memory = max(outputs_of(result), key=lambda x: x.nbytes).data
        cupy.cuda.set_allocator(lambda size: memory)
        calls = 10 if job.kind == "photos" else 200
        seconds = min(timeit.repeat(call, number=calls, repeat=5)) / calls
        clear_caches()
    return seconds * 1e6


def _rows() -> Iterator[list[str]]:
    yield [
        *("case", "launches", "temporary MB", "Python µs", "per image", "kernel"),
        *("registers", "spills", "shared KB", "warps", "load", "store", "loop", "divides"),
    ]
    jobs = [case.on("cuda") for case in CASES]
    # Rounds over all the cases, since a shared machine has slow spells that outlast one case.
    queued = [job for job in jobs if not (job.kind == "unpool" and job.check)]
    rounds = [{job: python_microseconds(job) for job in queued} for _ in range(ROUNDS)]
    for case, job in zip(CASES, jobs, strict=True):
        launches, temporaries = dry_run(job)
        python = min(times[job] for times in rounds) if job in queued else None
        head = [case.name, str(len(launches)), f"{temporaries / 1e6:.0f}"]
        head.append(f"{python:.0f}" if python else "-")
        head.append(f"{python / job.image[0]:.1f}" if python and job.kind == "photos" else "-")
        for one in map(report, launches):
            cells = one._replace(shared_bytes=round(one.shared_bytes / 1024))[:-1]
            yield [*head, *map(str, cells), "yes" if one.divides else "no"]
            head = [""] * len(head)


def main() -> None:
    print(aligned(list(_rows())))
    print("\nWarps are resident on one multiprocessor. Load and store are the widest, in bytes.")
    print("Loop counts the instructions, in all branches, of the longest innermost loop that")
    print("loads, or of the whole kernel if there is none.")
    for like in (None, "pillow"):
        print(f"Random RGB resizes in one fused launch, like={like}: {fused_share(like):.1%}")


if __name__ == "__main__":
    main()
