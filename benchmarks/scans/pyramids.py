"""One step of a pyramid, beside Dask's and scikit-image's reductions of blocks."""

import math
from functools import partial

import dask.array as da
import numpy as np
from skimage.measure import block_reduce

import cuops
from benchmarks.jobs import Array, Shape, Way
from benchmarks.scans.contest import Case, Contest, Setting
from benchmarks.scans.data import regions


def _mode(blocks: Array, axis: Shape = (0,)) -> Array:  # Dask tries it without an axis
    """The lowest of the most frequent bytes. Neither peer has a mode of its own."""
    taps = np.moveaxis(blocks, axis, range(len(axis)))
    taps = taps.reshape(math.prod(taps.shape[: len(axis)]), *taps.shape[len(axis) :])
    counts = np.stack([(taps == tap).sum(axis=0, dtype=np.uint8) for tap in taps])
    return np.asarray(np.where(counts == counts.max(axis=0), taps, 255).min(axis=0))


def _halving(reduce: str, lazy: bool, setting: Setting) -> Contest | None:
    if lazy and not setting.on_host:
        return None
    shape = setting.sized(128, 512, 512)
    if reduce == "vote":
        x = regions(shape, 14)
    else:
        x = np.random.default_rng(0).integers(0, 4096, shape, np.uint16)
    function = _mode if reduce == "vote" else np.mean
    chunked = da.from_array(x, setting.sized(64, 256, 256), name=False)
    peers = {"coarsen": Way(lambda: da.coarsen(function, chunked, {0: 2, 1: 2, 2: 2}).compute())}
    if lazy:
        own = Way(lambda: cuops.downsample(chunked, 2, reduce=reduce, axes=(0, 1, 2)).compute())
    else:
        own = Way(partial(cuops.downsample, setting.placed(x), 2, reduce=reduce, axes=(0, 1, 2)))
        peers["block_reduce"] = Way(lambda: block_reduce(x, 2, function))
    return Contest(own, peers, atol=0.5)  # the peers' means are not rounded


CASES: dict[str, Case] = {
    f"downsample, {reduce}: 128×512×512 {dtype} by 2{kind}": partial(_halving, reduce, bool(kind))
    for reduce, dtype in (("mean", "uint16"), ("vote", "uint8"))
    for kind in ("", ", in Dask")
}
