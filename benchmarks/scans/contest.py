"""One call of ours, what it is timed beside, and how."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import cuops
from benchmarks.jobs import Array, Shape, Way
from benchmarks.measure import SETTLE_SECONDS, Bench, Timing, noting_failure

_TOY_FACTOR = 8
_WAY_MS = 500  # a way takes no more turns once it has had this long
_ONCE_MS = 3000  # beside so long a first call, warming up is nothing


@dataclass(frozen=True)
class Setting:
    device: str
    toy: bool

    @property
    def on_host(self) -> bool:
        return self.device == "cpu"

    def sized(self, *lengths: int) -> Shape:
        """A toy's odd lengths stay odd."""
        return tuple(n // _TOY_FACTOR // 2 * 2 + n % 2 if self.toy else n for n in lengths)

    def placed(self, x: Array) -> Any:
        return x if self.on_host else cuops.to_device(x)


@dataclass(frozen=True)
class Contest:
    own: Way
    peers: dict[str, Way]  # on the host
    comparisons: dict[str, Way] = field(default_factory=dict)  # other work, on the same device
    atol: float = 0
    rtol: float = 0
    ties: float = 0  # the share of the outputs that rounding may decide either way
    compared: Any = ...  # an index of the outputs where the peers follow our rule

    def difference(self, actual: Array, expected: Array) -> str | None:
        if actual.shape != expected.shape:
            return f"gives shape {actual.shape}, not {expected.shape}"
        close = np.isclose(actual[self.compared], expected[self.compared], self.rtol, self.atol)
        share = 1 - close.mean()
        return None if share <= self.ties else f"differs at {share:.2%} of the outputs"


#: Makes a case's arrays and calls, or None if the device cannot run it.
Case = Callable[[Setting], Contest | None]


def timing(bench: Bench, name: str, contest: Contest) -> Timing:
    """A peer counts only if it gives our result."""
    ways, notes = {"cuops": contest.own, **contest.comparisons}, list[str]()
    times = {}
    if bench.device.name == "cpu":
        expected = contest.own.read(contest.own.call())
        for peer, way in contest.peers.items():
            with noting_failure(peer, notes):
                start = time.perf_counter()
                result = way.call()
                first_ms = 1000 * (time.perf_counter() - start)
                if difference := contest.difference(way.read(result), expected):
                    notes.append(f"{peer} {difference}, so it is not timed")
                elif first_ms > _ONCE_MS:
                    times[peer] = first_ms
                else:
                    ways[peer] = way
                del result
        del expected
    calls = dict.fromkeys(ways, 1)
    for own in "cuops", *contest.comparisons:
        calls[own] = bench.calls_in_a_sample(ways[own], bench.device.milliseconds(ways[own], 1))
    times |= _medians(bench, ways, calls)
    peers_ms = {peer: times[peer] for peer in contest.peers if peer in times}
    comparisons_ms = {other: times[other] for other in contest.comparisons}
    return Timing(name, times["cuops"], peers_ms, None, notes, None, comparisons_ms or None)


def _medians(bench: Bench, ways: dict[str, Way], calls: dict[str, int]) -> dict[str, float]:
    samples: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(bench.rounds):
        for name, way in ways.items():
            if sum(samples[name]) * calls[name] < _WAY_MS:
                time.sleep(SETTLE_SECONDS * (bench.device.name == "cpu"))
                samples[name].append(bench.device.milliseconds(way, calls[name]))
    return {name: statistics.median(some) for name, some in samples.items()}
