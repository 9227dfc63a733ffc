"""Measure every case on the CPU, and print one table."""

import os
import platform
import sys
from collections.abc import Sequence

import numpy as np

import cuops
from benchmarks.cases import CASES
from benchmarks.measure import ROUNDS, Mismatch, Timing, is_installed, measure
from cuops.backends.numpy.threads import thread_count


def table(timings: Sequence[Timing]) -> str:
    peers = sorted({peer for timing in timings for peer in timing.peers_ms})
    rows = [["case", "cuops", *peers, "speed-up"]]
    for name, ours, theirs in timings:
        times = [f"{theirs[peer]:.2f}" if peer in theirs else "-" for peer in peers]
        ratio = f"{min(theirs.values()) / ours:.2f}x" if theirs else "-"
        rows.append([name, f"{ours:.2f}", *times, ratio])
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows
    )


def main() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a peer would take a GPU without being asked
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    try:
        with cuops.use_backend("numpy"):
            timings = [measure(case) for case in CASES]
    except Mismatch as error:
        sys.exit(str(error))
    print(f"cuops {cuops.__version__} on NumPy {np.__version__}", end=", ")
    print(f"{platform.machine()}, threads: {thread_count()}")
    print(f"Milliseconds, the median of {ROUNDS} calls. The speed-up is over the fastest peer.\n")
    print(table(timings))
    if absent := {peer for case in CASES for peer in case.peers if not is_installed(peer)}:
        print(f"\nnot installed: {', '.join(sorted(absent))}")


if __name__ == "__main__":
    main()
