"""How time and memory on a CPU change with layout, load and size."""

import argparse
import math
import multiprocessing
import statistics
import timeit
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cuops
from benchmarks import ours
from benchmarks.cases import CASES, FULL_HD, HALF_HD, MODEL, PHOTOS
from benchmarks.jobs import Job, outputs_of
from benchmarks.results import aligned
from cuops.core.backends import forced_name

CALLS = 30
SHRINK = Job("resize", PHOTOS, "float32", MODEL, "cubic")
Rows = Iterator[list[str]]


def _seconds(call: Callable[[], Any], calls: int = CALLS) -> list[float]:
    call()
    return timeit.repeat(call, number=1, repeat=calls)


def _prepared(job: Job) -> Callable[[], Any]:
    return ours.way(job, job.inputs()).call


def _median(job: Job) -> float:
    return statistics.median(_seconds(_prepared(job), 9))


def _peak_bytes(job: Job) -> tuple[int, int, int]:
    """The peak, the result and the input, in a new process: it has no plan or temporaries yet."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_first_call_bytes, (job, forced_name()))


def _first_call_bytes(job: Job, backend: str) -> tuple[int, int, int]:
    inputs = job.inputs()
    with cuops.use_backend(backend):
        call = ours.way(job, inputs).call
        tracemalloc.start()
        result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    outputs = outputs_of(result)
    return peak, sum(x.nbytes for x in outputs), sum(x.nbytes for x in inputs)


def layouts() -> Rows:
    yield [
        "time for each element, over RGB's (at most 2)",
        "channels-first",
        "1 channel",
        "64 channels",
    ]
    for name, rgb in (
        ("cubic to 224", SHRINK),
        ("cubic to half", replace(SHRINK, size=HALF_HD)),
        ("linear x2", Job("resize", (4, *HALF_HD, 3), "float32", FULL_HD, "linear")),
    ):
        others = (
            replace(rgb, channels_first=True),
            replace(rgb, image=(12, *rgb.spatial, 1)),
            replace(rgb, image=(1, *rgb.spatial, 64)),
        )
        base, *costs = (_median(job) / math.prod(job.image) for job in (rgb, *others))
        yield [name, *(f"{cost / base:.2f}" for cost in costs)]


def float64_sums() -> Rows:
    yield ["ms for a cubic shrink of 1080p RGB float32", "to 224", "to half"]
    (image,) = SHRINK.with_batch(1).inputs()
    for like in (None, "pillow", "scipy", "scikit-image"):
        calls = (
            partial(cuops.resize, image, n, method="cubic", like=like) for n in (MODEL, HALF_HD)
        )
        yield [f"like={like}", *(f"{statistics.median(_seconds(c, 9)) * 1e3:.1f}" for c in calls)]


def fortran_order() -> Rows:
    yield ["halving a 512×512×64 float32 volume", "time in Fortran order, over row-major"]
    volume = np.random.default_rng(0).random((512, 512, 64), np.float32)
    rows, columns = (
        statistics.median(_seconds(partial(cuops.resize, x, scale=0.5, axes=(0, 1, 2)), 9))
        for x in (volume, np.asfortranarray(volume))
    )
    yield ["linear", f"{columns / rows:.1f}"]


def _spin() -> None:
    while True:
        pass


def busy_core() -> Rows:
    yield [f"slowest of {CALLS} calls beside a busy core, over the idle median (at most 5)", ""]
    for name, job in (("one image", SHRINK.with_batch(1)), ("four images", SHRINK)):
        call = _prepared(job)
        idle = statistics.median(_seconds(call))
        process = multiprocessing.get_context("spawn").Process(target=_spin, daemon=True)
        process.start()
        try:
            yield [f"cubic to 224, {name}", f"{max(_seconds(call)) / idle:.2f}"]
        finally:
            process.kill()


def memory() -> Rows:
    yield ["MB beyond the result", "peak", "allowed"]
    volume = Job("resize", (1, 512, 512, 512, 1), "float16", (256,) * 3, "cubic")
    for name, job in [*((c.name, c.job) for c in CASES), ("cubic 512³ float16 to half", volume)]:
        peak, result, source = _peak_bytes(job)
        yield [name, f"{(peak - result) / 1e6:.1f}", f"{16 + source / 4e6:.1f}"]


def growth() -> Rows:
    yield ["ten times the pixels, 4.1 to 41 million (at most 12)", "time", "memory"]
    for name, job in (
        ("cubic to half", Job("resize", (), "float32", method="cubic")),
        ("patches 16x16", Job("patches", (), "float32", window=16, stride=16)),
        ("pool 2x2", Job("pool", (), "float32", window=2, stride=2)),
    ):
        small, large = (
            replace(job, image=(1, side, side, 3), size=(side // 2,) * 2) for side in (2024, 6400)
        )
        peaks = _peak_bytes(large)[0] / _peak_bytes(small)[0]
        yield [name, f"{_median(large) / _median(small):.1f}", f"{peaks:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.behaviour", description=__doc__)
    parser.add_argument("--backend", choices=["simd", "numpy"], help="default: both")
    chosen = parser.parse_args().backend
    for backend in [chosen] if chosen else ["simd", "numpy"]:
        print(f"backend: {backend}\n")
        with cuops.use_backend(backend):
            for section in (memory, layouts, fortran_order, float64_sums, busy_core, growth):
                print(aligned(list(section())), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
