"""Which inputs each output chunk reads, along one axis.

    input chunks    |.............|.............|.............|
    output chunk                  |r|  core   |r|

The core reads one chunk, its home. The rims read a thin shell of that, and the faces of others.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cuops.core.plans import Plan
from cuops.core.shapes import edges
from cuops.resample.cutting import Cut, touched


class InputRun(NamedTuple):
    """Inputs that lie in one chunk, counted from its start."""

    chunk: int
    chunk_length: int
    start: int
    stop: int


class Reach(NamedTuple):
    """Some outputs of a chunk, and the inputs that `cut` takes, laid end to end."""

    place: slice  # in the output chunk
    runs: tuple[InputRun, ...]
    cut: Cut


class ChunkReads(NamedTuple):
    """An output chunk along one axis. The core, if there is one, and the rims make up the whole."""

    whole: Reach
    core: Reach | None
    rims: tuple[Reach, ...]
    home: int | None  # None without a core that reads anything


def stretches(
    plan: Plan, axis: int, inputs: tuple[int, ...], outputs: tuple[int, ...]
) -> list[ChunkReads]:
    """One for each of the chunks `outputs`."""
    starts, size = np.array(edges(inputs)), sum(outputs)

    def reach(origin: int, start: int, stop: int) -> Reach:
        kept = np.arange(origin + start, origin + stop)
        read, runs, held = touched(plan, axis, size, kept), [], [kept[:0]]
        while len(read):
            chunk = int(np.searchsorted(starts, read[0], "right")) - 1
            own, read = np.split(read, [np.searchsorted(read, starts[chunk + 1])])
            first, last = (own[[0, -1]] - starts[chunk]).tolist()
            runs.append(InputRun(chunk, inputs[chunk], first, last + 1))
            held.append(np.arange(own[0], own[-1] + 1))
        return Reach(slice(start, stop), tuple(runs), Cut(axis, size, kept, np.concatenate(held)))

    def stretch(origin: int, length: int) -> ChunkReads:
        whole = reach(origin, 0, length)
        if len(whole.runs) <= 1:
            return ChunkReads(whole, whole, (), _home(whole))
        for rim in itertools.takewhile(lambda n: 2 * n < length, (1 << n for n in range(31))):
            if len((core := reach(origin, rim, length - rim)).runs) <= 1:
                rims = reach(origin, 0, rim), reach(origin, length - rim, length)
                return ChunkReads(whole, core, rims, _home(core))
        return ChunkReads(whole, None, (whole,), None)

    return list(map(stretch, edges(outputs), outputs))


def _home(core: Reach) -> int | None:
    return core.runs[0].chunk if core.runs else None


def face_runs(along: list[ChunkReads]) -> dict[int, list[InputRun]]:
    """What is read of each input chunk by outputs that have another home."""
    return _by_chunk(run for one in along for run in one.whole.runs if run.chunk != one.home)


def shell_runs(along: list[ChunkReads]) -> dict[int, list[InputRun]]:
    """What the rims read of their own homes."""
    return _by_chunk(
        run for one in along for rim in one.rims for run in rim.runs if run.chunk == one.home
    )


def _by_chunk(runs: Iterable[InputRun]) -> dict[int, list[InputRun]]:
    """Runs that overlap become one."""
    merged: dict[int, list[InputRun]] = {}
    for run in sorted(runs):
        own = merged.setdefault(run.chunk, [])
        if own and run.start <= own[-1].stop:
            own[-1] = own[-1]._replace(stop=max(own[-1].stop, run.stop))
        else:
            own.append(run)
    return merged
