"""Check a case's results against each other, then time its contenders in turns."""

import importlib.util
import statistics
import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Call, Case

ROUNDS = 30


class Mismatch(Exception):
    """cuops and a peer computed different things, so their times cannot be compared."""


class Timing(NamedTuple):
    name: str
    cuops_ms: float
    peers_ms: dict[str, float]


def is_installed(peer: str) -> bool:
    return importlib.util.find_spec(peer) is not None


def measure(case: Case) -> Timing:
    x = case.make_input()
    ours = case.cuops(x)
    peers = {peer: prepare(x) for peer, prepare in case.peers.items() if is_installed(peer)}
    result = ours()
    for peer, call in peers.items():
        expected = np.asarray(call())
        if expected.shape != result.shape:
            raise Mismatch(f"{case.name}: {peer} gives {expected.shape}, cuops {result.shape}")
        error = np.abs(result.astype(np.float64) - expected).max()
        if not error <= case.tolerance:
            raise Mismatch(f"{case.name}: cuops differs from {peer} by {error:.3g}")
    medians = _interleaved({"cuops": ours, **peers})
    return Timing(case.name, medians.pop("cuops"), medians)


def _interleaved(calls: Mapping[str, Call]) -> dict[str, float]:
    """Each call's median milliseconds. Taking turns spreads the machine's other load evenly."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(times) for name, times in seconds.items()}
