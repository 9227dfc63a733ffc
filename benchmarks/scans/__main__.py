"""Measure the ops for scans, labels and rasters, save the results, and rewrite their table."""

import argparse
import platform
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import cuops
from benchmarks import devices, page, results
from benchmarks.measure import Bench, with_progress
from benchmarks.scans import labels, motion, pyramids, rasters, tiles
from benchmarks.scans.contest import Setting, timing

CASES = tiles.CASES | labels.CASES | rasters.CASES | pyramids.CASES | motion.CASES

_ROUNDS = 9
_PACKAGES = "numpy torch monai nnunetv2 rasterio pillow dask scikit-image scipy jax"


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.scans", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if it is usable")
    parser.add_argument("--only", default="", help="the cases with this in their name; not saved")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try the benchmark out")
    parser.add_argument("--output", type=Path, help="default: benchmarks/results/, for a full run")
    parser.add_argument("--resume", action="store_true", help="keep a stopped run's cases")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse(argv)
    is_published = not (options.only or options.toy or options.output)
    with devices.chosen(options.device) as device:
        versions = {name: metadata.version(name) for name in _PACKAGES.split()}
        versions |= {"python": platform.python_version(), "cuops": cuops.__version__}
        machine = {"hardware": device.hardware(), "versions": versions}
        default = results.FOLDER / f"scans-{device.result_name()}.json" if is_published else None
        toy = {"toy": True} if options.toy else {}
        run = results.Run(options.output or default, machine | toy, options.resume)
        bench = Bench(device, (), copy_bytes=0, rounds=1 if options.toy else _ROUNDS)
        names = [name for name in CASES if options.only in name and name not in run.timings]
        for name in with_progress(names):
            if contest := CASES[name](Setting(device.name, options.toy)):
                run.add(timing(bench, name, contest))
    run.finish()
    print(
        f"cuops {cuops.__version__} on {device.hardware()}", *page.scans_table(run.cases), sep="\n"
    )
    if run.path:
        print(f"wrote {run.path}")
    if is_published:
        page.write_scans()
        print(f"wrote {page.PAGE}")


if __name__ == "__main__":
    main()
