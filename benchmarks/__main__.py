"""Measure cuops beside every installed peer, print one table, and save the results."""

import argparse
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from unittest import mock

import cuops
from benchmarks import peers, results
from benchmarks.cases import CPU_CASES, FIRST_CALL, GPU_CASES, MODEL_CASES, SMALL_IMAGE, Case
from benchmarks.devices import Cpu, Device, Gpu
from benchmarks.measure import Bench, Timing

_TOY_FACTOR = 16
_BAR_WIDTH = 30


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if it is usable")
    parser.add_argument("--only", default="", help="the cases with this in their name; not saved")
    parser.add_argument("--peers", nargs="*", help="default: all that are installed")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try the benchmark out")
    parser.add_argument("--output", type=Path, help="default: benchmarks/results/, for a full run")
    parser.add_argument("--resume", action="store_true", help="keep a stopped run's cases")
    return parser.parse_args(argv)


def prepare_environment(device: str) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes the whole GPU
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # so that the first call compiles
    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # a peer would take a GPU without being asked


def measure(bench: Bench, cases: Sequence[Case], toy: bool) -> Iterator[Timing]:
    for done, case in enumerate(cases):
        bar = ("#" * (_BAR_WIDTH * done // len(cases))).ljust(_BAR_WIDTH)
        print(f"\r[{bar}] {done}/{len(cases)} {case.name:<50}", end="", file=sys.stderr, flush=True)
        job = case.job.shrunk(_TOY_FACTOR) if toy else case.on(bench.device.name)
        yield (bench.first_call if case is FIRST_CALL else bench.warm_calls)(case.name, job)
    print(f"\r{'':<{_BAR_WIDTH + 60}}\r", end="", file=sys.stderr)


def describe(device: Device, names: Sequence[str]) -> dict[str, object]:
    distributions = metadata.packages_distributions()
    modules = {"numpy": "numpy", **{name: peers.PEERS[device.name][name] for name in names}}
    versions = {
        name: metadata.version(distributions[module][0]) if module in distributions else "unknown"
        for name, module in modules.items()
    }
    versions |= {"python": platform.python_version(), "cuops": cuops.__version__}
    return {"hardware": device.hardware(), "versions": versions}


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    on_gpu = options.device == "cuda" or (
        not options.device and "cuda" in cuops.available_backends()
    )
    with mock.patch.dict(os.environ), cuops.use_backend((Gpu if on_gpu else Cpu).backend):
        device: Device = Gpu() if on_gpu else Cpu()
        prepare_environment(device.name)
        present = peers.installed(device.name)
        names = [name for name in present if options.peers is None or name in options.peers]
        bench = Bench(device, names, device.copy_bytes)
        if options.toy:
            bench = Bench(device, names, copy_bytes=1 << 16, rounds=1)
        every = (FIRST_CALL, SMALL_IMAGE, *(GPU_CASES if on_gpu else CPU_CASES))
        every += tuple(c for c in MODEL_CASES[device.name] if set(c.needs) <= set(names))
        cases = [case for case in every if options.only in case.name]
        is_full = not (options.only or options.toy) and options.peers is None
        default = results.FOLDER / f"{device.result_name()}.json" if is_full else None
        machine = describe(device, names) | ({"toy": True} if options.toy else {})
        run = results.Run(options.output or default, machine, options.resume)
        for timing in measure(bench, [c for c in cases if c.name not in run.timings], options.toy):
            run.add(timing)
    run.finish()
    print(f"cuops {cuops.__version__} on {device.hardware()}")
    print(results.table([*run.latency, *run.cases]), results.summary(run.cases), sep="\n")
    if absent := [name for name in peers.PEERS[device.name] if name not in present]:
        print(f"not installed: {', '.join(absent)}")
    if run.path:
        print(f"wrote {run.path}")


if __name__ == "__main__":
    main()
