"""Resize volumes that outgrow memory with Dask, print the figures, and save them."""

import argparse
import json
import math
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from skimage.transform import resize as skimage_resize

import cuops
from benchmarks import results
from benchmarks.devices import Cpu
from benchmarks.jobs import Way
from cuops.core.shapes import Shape

Figures = dict[str, Any]

GIB = 2**30
WORKERS = 2
LARGE, SMALL = (4096, 1024, 1024), (410, 1024, 1024)  # 8 GiB of uint16, and a tenth
#: Memory levels off once a few layers of chunks are under way. In cubes, the tenth has only two.
CHUNKINGS = {"slabs": (64, 256, 256), "cubes": (256, 256, 256)}
IN_MEMORY = (256, 512, 512)
SCENE, SCENE_CHUNKS = (200_000, 200_000), (2000, 2000)

_TOY_FACTOR = 8
_ROUNDS = 3
_PACKAGES = ("numpy", "dask", "distributed", "zarr", "scikit-image")


def scan(shape: Shape, seed: Any = 0) -> Any:
    """12-bit noise, which compresses no better than a real scan."""
    return np.random.default_rng(seed).integers(0, 4096, shape, np.uint16)


def halved(shape: Shape) -> Shape:
    return tuple(length // 2 for length in shape)


def halve_on_cluster(shape: Shape, chunks: Shape, folder: Path) -> Figures:
    """From Zarr to Zarr, on new workers, so that their peaks are this run's."""
    source, target = str(folder / "source.zarr"), str(folder / "target.zarr")
    volume = da.empty(shape, dtype="uint16", chunks=chunks)
    volume.map_blocks(lambda x, block_id: scan(x.shape, block_id), meta=volume._meta).to_zarr(
        source
    )
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=GIB,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # status pages, on a free port
        local_directory=str(folder),
    )
    with cluster, Client(cluster) as client:
        idle = client.run(_worker_figures)
        start = time.perf_counter()
        cuops.resize(da.from_zarr(source), halved(shape)).to_zarr(target)
        seconds, after = time.perf_counter() - start, client.run(_worker_figures)
    if after.keys() != idle.keys():
        raise RuntimeError("a worker was restarted, so its peak is lost")
    _check_slab(zarr.open_array(source), zarr.open_array(target), chunks[0])
    return {
        "shape": shape,
        "chunks": chunks,
        "gib": 2 * math.prod(shape) / GIB,
        "seconds": seconds,
        "idle_worker_mib": max(peak for peak, _ in idle.values()) / 2**20,
        "peak_worker_mib": max(peak for peak, _ in after.values()) / 2**20,
        "spilled_mib": sum(spilled for _, spilled in after.values()) / 2**20,
    }


def _worker_figures(dask_worker: Any) -> tuple[int, float]:
    """The peak of resident bytes, and the bytes that went to disk."""
    metrics = dask_worker.data.cumulative_metrics
    return _peak_bytes(), metrics.get(("disk-write", "bytes"), 0)


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's.
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _check_slab(source: Any, target: Any, boundary: int) -> None:
    """Against a resize in memory, across the boundaries of chunks along all three axes."""
    slab = source[boundary - 6 : boundary + 6]
    expected = cuops.resize(slab, halved(slab.shape))[1:-1]
    np.testing.assert_allclose(target[boundary // 2 - 2 : boundary // 2 + 2], expected, atol=1)


def against_scikit_image(shape: Shape, chunks: Shape) -> Figures:
    """With scikit-image's own kernel, and with our default one, which is narrower."""
    x, size = scan(shape), halved(shape)
    chunked = da.from_array(x, chunks)
    calls: dict[str, Callable[[], Any]] = {
        "scikit_image": lambda: skimage_resize(x, size, anti_aliasing=True, preserve_range=True),
        "dask_like": lambda: cuops.resize(chunked, size, like="scikit-image").compute(),
        "numpy_like": lambda: cuops.resize(x, size, like="scikit-image"),
        "dask_default": lambda: cuops.resize(chunked, size).compute(),
    }
    theirs = calls["scikit_image"]()
    for name in "dask_like", "numpy_like":  # ours is rounded to uint16
        np.testing.assert_allclose(calls[name](), theirs, rtol=0, atol=0.51)
    np.testing.assert_allclose(calls["dask_default"](), cuops.resize(x, size), rtol=0, atol=1)
    seconds = {f"{name}_seconds": _median_seconds(call) for name, call in calls.items()}
    speed_up = seconds["scikit_image_seconds"] / seconds["dask_like_seconds"]
    return {"shape": shape, "chunks": chunks, **seconds, "speed_up": speed_up}


def build_graph(shape: Shape, chunks: Shape) -> Figures:
    scene = da.zeros(shape, dtype="uint16", chunks=chunks)
    seconds = _median_seconds(lambda: cuops.resize(scene, halved(shape)))
    tasks = len(cuops.resize(scene, halved(shape)).dask) - scene.npartitions
    return {"shape": shape, "chunk_count": scene.npartitions, "tasks": tasks, "seconds": seconds}


def _median_seconds(call: Callable[[], Any]) -> float:
    return statistics.median(Cpu().milliseconds(Way(call), 1) for _ in range(_ROUNDS)) / 1000


def measure(scratch: Path, toy: bool) -> dict[str, Figures]:
    def sized(shape: Shape, divisor: int = _TOY_FACTOR) -> Shape:
        return tuple(2 * (length // divisor // 2) for length in shape) if toy else shape

    needed, free = 3 * math.prod(sized(LARGE)), shutil.disk_usage(scratch).free
    if free < needed:
        sys.exit(f"{scratch} has {free / GIB:.1f} GiB free of the {needed / GIB:.1f} needed")
    figures = {
        "graph": build_graph(sized(SCENE), SCENE_CHUNKS),
        "in_memory": against_scikit_image(sized(IN_MEMORY), sized(CHUNKINGS["cubes"])),
    }
    for name in ["slabs"] if toy else CHUNKINGS:
        chunks = sized(CHUNKINGS[name], _TOY_FACTOR // 2)
        for size, shape in ("small", SMALL), ("large", LARGE):
            with tempfile.TemporaryDirectory(prefix="cuops-volumes-", dir=scratch) as folder:
                figures[f"{size}_{name}"] = halve_on_cluster(sized(shape), chunks, Path(folder))
        large, small = figures[f"large_{name}"], figures[f"small_{name}"]
        large["peak_over_small"] = large["peak_worker_mib"] / small["peak_worker_mib"]
    return figures


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.volumes", description=__doc__)
    parser.add_argument("--scratch", type=Path, default=tempfile.gettempdir(), help="for 12 GiB")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try the benchmark out")
    parser.add_argument("--output", type=Path, help="default: benchmarks/results/, for a full run")
    options = parser.parse_args(argv)
    figures = results.rounded(measure(options.scratch, options.toy))
    rows = [[f"{group}: {k}", str(v)] for group, some in figures.items() for k, v in some.items()]
    print(results.aligned(rows))
    if path := options.output or (not options.toy and results.FOLDER / "volumes.json"):
        versions = {name: metadata.version(name) for name in _PACKAGES}
        machine = {
            "hardware": Cpu().hardware(),
            "versions": versions | {"cuops": cuops.__version__},
        }
        path.write_text(json.dumps({"machine": machine, **figures}, indent=1) + "\n")
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
