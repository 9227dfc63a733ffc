"""Measure cuops beside every installed peer, print one table, and save the results."""

import argparse
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

import cuops
from benchmarks import devices, peers, results
from benchmarks.cases import CPU_CASES, FIRST_CALL, GPU_CASES, MODEL_CASES, SMALL_IMAGE, Case
from benchmarks.devices import Device
from benchmarks.measure import Bench, Timing, with_progress

_TOY_FACTOR = 16


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if it is usable")
    parser.add_argument("--only", default="", help="the cases with this in their name; not saved")
    parser.add_argument("--peers", nargs="*", help="default: all that are installed")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try the benchmark out")
    parser.add_argument("--output", type=Path, help="default: benchmarks/results/, for a full run")
    parser.add_argument("--resume", action="store_true", help="keep a stopped run's cases")
    return parser.parse_args(argv)


def measure(bench: Bench, cases: Sequence[Case], toy: bool) -> Iterator[Timing]:
    by_name = {case.name: case for case in cases}
    for case in map(by_name.__getitem__, with_progress(list(by_name))):
        job = case.job.shrunk(_TOY_FACTOR) if toy else case.on(bench.device.name)
        yield (bench.first_call if case is FIRST_CALL else bench.warm_calls)(case.name, job)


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
    with devices.chosen(options.device) as device:
        on_gpu = device.name == "cuda"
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
