"""Check every peer's result against ours, then time them all in turns."""

import contextlib
import itertools
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from benchmarks import loading, ours, peers
from benchmarks.devices import Device
from benchmarks.jobs import Array, Job, Way, outputs_of

ROUNDS = 15
_LEAST_ROUNDS, _CASE_SECONDS = 5, 4  # a slow case stops once it has had both
_SAMPLE_MS = 3  # a faster call is repeated, so that the clock and a GPU's queue see enough of it
_MOST_CALLS = 200
_OUT_OF_THE_RACE = 4  # times the best peer; such a way gets one round
SETTLE_SECONDS = 0.02  # a library's threads spin for a while after a call, and slow the next one
_BAR_WIDTH = 30


class Timing(NamedTuple):
    name: str
    cuops_ms: float
    peers_ms: dict[str, float]
    share_of_copy: float | None
    notes: list[str]  # on the peers that failed, or that differ
    inexact_ms: dict[str, float] | None = None  # the peers that do not give Pillow's bytes
    comparisons_ms: dict[str, float] | None = None  # of other work, which is no peer


@dataclass
class _Entry:
    library: str
    way: Way
    samples: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    device: Device
    peers: Sequence[str]
    copy_bytes: int
    rounds: int = ROUNDS

    def first_call(self, name: str, job: Job) -> Timing:
        """Meaningful only before anything else has run. Each library gets its first way."""
        inputs, notes = job.inputs(), list[str]()
        own_ms, times = self.device.milliseconds(ours.way(job, inputs), 1), {}
        for entry in self._peers(job, inputs, notes):
            if entry.library not in times:
                with noting_failure(entry.library, notes):
                    times[entry.library] = self.device.milliseconds(entry.way, 1)
        return Timing(name, own_ms, times, None, notes)

    def warm_calls(self, name: str, job: Job) -> Timing:
        if job.in_worker:
            return loading.in_worker(lambda: self._warm_calls(name, job), "torch" in self.peers)
        return self._warm_calls(name, job)

    def _warm_calls(self, name: str, job: Job) -> Timing:
        inputs, notes = job.inputs(), list[str]()
        own = ours.way(job, inputs)
        result = own.call()
        outputs = outputs_of(result)
        moved = job.input_bytes() + sum(array.nbytes for array in outputs)
        expected = own.read(result)
        rivals = [e for e in self._peers(job, inputs, notes) if _agrees(e, job, expected, notes)]
        inexact = self._inexact_peers(job, inputs, expected, notes)
        del result, outputs, expected
        copy = _Entry("copy", self.device.copy(self.copy_bytes))
        comparisons = [_Entry(*pair) for pair in job.comparisons().items()]
        times = self._race([_Entry("cuops", own), copy, *comparisons], rivals, inexact)
        own_ms, copy_ms = times.pop("cuops"), times.pop("copy")
        inexact_ms = {peer: times.pop(peer) for peer in sorted({e.library for e in inexact})}
        comparisons_ms = {e.library: times.pop(e.library) for e in comparisons}
        share = moved / own_ms / (2 * self.copy_bytes / copy_ms)
        return Timing(name, own_ms, times, share, notes, inexact_ms or None, comparisons_ms or None)

    def _inexact_peers(
        self, job: Job, inputs: Sequence[Array], expected: Array, notes: list[str]
    ) -> list[_Entry]:
        """Those that a user could take who needs Pillow's filter, and not its very bytes."""
        if job.like != "pillow" or self.device.name != "cpu":
            return []
        others = replace(self, peers=[p for p in self.peers if p not in peers.EXACT[job.like]])
        job = replace(job, like=None)
        return [e for e in others._peers(job, inputs, notes) if _agrees(e, job, expected, notes)]

    def _peers(self, job: Job, inputs: Sequence[Array], notes: list[str]) -> list[_Entry]:
        entries = []
        for peer in self.peers:
            with noting_failure(peer, notes):
                entries += [
                    _Entry(peer, w) for w in peers.ways(peer, job, inputs, self.device.name)
                ]
        return entries

    def _race(self, own: list[_Entry], *classes: list[_Entry]) -> dict[str, float]:
        """Each library's best median. Taking turns spreads the machine's other load evenly."""
        racing = []
        for entries in (own, *classes):
            guesses = [self.device.milliseconds(entry.way, 1) for entry in entries]
            for entry, guess in zip(entries, guesses, strict=True):
                if entries is not own and guess > max(_OUT_OF_THE_RACE * min(guesses), _SAMPLE_MS):
                    entry.samples.append(guess)
                else:
                    racing.append((entry, self.calls_in_a_sample(entry.way, guess)))
        deadline = time.perf_counter() + _CASE_SECONDS
        for done in range(self.rounds):
            if done >= _LEAST_ROUNDS and time.perf_counter() > deadline:
                break
            for entry, calls in racing:
                time.sleep(SETTLE_SECONDS * (self.device.name == "cpu"))
                entry.samples.append(self.device.milliseconds(entry.way, calls))
        times: dict[str, float] = {}
        for entry in itertools.chain(own, *classes):
            times[entry.library] = min(
                statistics.median(entry.samples), times.get(entry.library, np.inf)
            )
        return times

    def calls_in_a_sample(self, way: Way, guess: float) -> int:
        if guess < _SAMPLE_MS:  # a single call found the caches cold
            guess = self.device.milliseconds(way, self.rounds)
        return min(int(_SAMPLE_MS / guess) + 1, _MOST_CALLS)


def _agrees(entry: _Entry, job: Job, expected: Array, notes: list[str]) -> bool:
    actual = None
    with noting_failure(entry.library, notes):
        result = entry.way.call()
        entry.way.wait(result)
        actual = entry.way.read(result)
    if actual is None:
        return False
    if actual.shape != expected.shape:
        notes.append(f"{entry.library} gives shape {actual.shape}, not {expected.shape}")
        return False
    difference = _difference(actual, expected)
    if difference <= job.tolerance:
        return True
    # Another rule at the edges leaves the work the same, so that peer stays in the race.
    inside = (slice(None), *[slice(4, -4)] * len(job.spatial))
    timed = bool(job.size) and _difference(actual[inside], expected[inside]) <= job.tolerance
    where = "at the edges only" if timed else "so it is not timed"
    notes.append(f"{entry.library} differs by {difference:.3g}, {where}")
    return timed


def _difference(actual: Array, expected: Array) -> float:
    """Of the first and the last image, which keeps a large batch quick."""
    ends = (np.subtract(actual[i], expected[i], dtype=np.float32) for i in (0, -1))
    return float(np.max([np.abs(end).max(initial=0) for end in ends]))


@contextlib.contextmanager
def noting_failure(peer: str, notes: list[str]) -> Iterator[None]:
    """One peer's trouble must not cost the whole run."""
    try:
        yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        reason = str(error).strip().partition("\n")[0][:90]
        notes.append(f"{peer} fails: {type(error).__name__}: {reason}")


def with_progress(names: Sequence[str]) -> Iterator[str]:
    """The names of the cases, each shown beside a bar while it runs."""
    for done, name in enumerate(names):
        bar = ("#" * (_BAR_WIDTH * done // len(names))).ljust(_BAR_WIDTH)
        print(f"\r[{bar}] {done}/{len(names)} {name:<56}", end="", file=sys.stderr, flush=True)
        yield name
    print(f"\r{'':<{_BAR_WIDTH + 66}}\r", end="", file=sys.stderr)
