"""The tasks that apply a plan to chunks, each of which needs a halo from its neighbours.

If tasks read their neighbours whole, a plane of input chunks would wait in memory for the next one,
and a task in a volume would hold 27. So a chunk's one reader keeps its faces and, when shrinking,
its shell and the core of its output. Only those wait. A last task adds the rims around the core.

    input chunk ─► split ─┬──────────────► output chunk
                          └─► faces ─────► its neighbours

As a task of its own, the core would be left for last by the scheduler, and keep the chunk alive.
"""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from dask.task_spec import Task, TaskRef

from cuops.core.arrays import Array
from cuops.core.plans import Plan
from cuops.core.shapes import Chunks, Region, Shape, positions
from cuops.interop.dask.reaches import ChunkReads, Reach, face_runs, shell_runs, stretches
from cuops.interop.dask.tasks import (
    Mosaic,
    TaskSettings,
    Tile,
    compute_tile,
    join_tiles,
    nothing,
    split,
)

#: Smaller chunks are read whole, since two more tasks for each would cost more than they save.
LEAST_SPLIT_BYTES = 1 << 17
#: So are chunks whose faces and shells would add up to more than this share of them.
MOST_FACE_SHARE = 0.75

_Placed = tuple[Region, Tile]


class HaloGraph:
    """From `x` to the array `name`, of `chunks`."""

    def __init__(
        self, plan: Plan, x: Array, chunks: Chunks, settings: TaskSettings, name: str
    ) -> None:
        self._plan, self._x, self._chunks, self._settings = plan, x, chunks, settings
        self._name, self._faces_name, self._split_name = name, f"faces-{name}", f"split-{name}"
        self._turn_name = f"turn-{name}"
        self._axes = [
            stretches(plan, axis, inputs, outputs)
            for axis, (inputs, outputs) in enumerate(zip(x.chunks, chunks, strict=True))
        ]
        self._faces = list(map(face_runs, self._axes))
        # When enlarging, the input is the smaller one to keep waiting.
        self._shrinks = math.prod(map(sum, chunks)) < x.size
        self._shells = [shell_runs(along) if self._shrinks else {} for along in self._axes]
        self._sweep = max(range(x.ndim), key=lambda axis: len(chunks[axis]))
        self._cores: dict[Shape, list[Tile]] = {}  # by the input chunk that they read

    def tasks(self) -> Iterator[Any]:
        """For the output chunks that are not empty."""
        splits = self._splits()
        places = positions(self._chunks), itertools.product(*self._chunks)
        for position, shape, sides in zip(*places, itertools.product(*self._axes), strict=True):
            if 0 in shape:
                continue
            key = (self._name, *position)
            if splits:
                yield self._joining(key, shape, sides)
            else:
                box = self._box([side.whole for side in sides])
                chunks = [TaskRef((self._x.name, *at)) for at in box.chunks()]
                yield Task(key, compute_tile, box, self._settings, *chunks)
        if splits:
            yield from self._splitting()
            yield from self._turns()

    def _splits(self) -> bool:
        x = self._x
        share = sum(
            (run.stop - run.start) / size
            for size, faces, shells in zip(x.shape, self._faces, self._shells, strict=True)
            for runs in (*faces.values(), *shells.values())
            for run in runs
        )
        chunk_bytes = math.prod(x.chunksize) * x.itemsize
        return bool(chunk_bytes >= LEAST_SPLIT_BYTES and 0 < share <= MOST_FACE_SHARE)

    def _splitting(self) -> Iterator[Any]:
        x, settings = self._x, self._settings
        for at, shape in zip(positions(x.chunks), itertools.product(*x.chunks), strict=True):
            faces, shell = (
                [runs.get(index, ()) for index, runs in zip(at, kept, strict=True)]
                for kept in (self._faces, self._shells)
            )
            cores, key = self._cores.get(at, ()), (self._split_name, *at)
            if all(shape) and (cores or any(faces)):
                yield Task(key, split, TaskRef((x.name, *at)), shape, faces, shell, cores, settings)
                yield Task((self._faces_name, *at), operator.getitem, TaskRef(key), 0)

    def _turns(self) -> Iterator[Any]:
        """A chain of empty tasks, one for each layer of outputs, that has Dask sweep them in order.

        It starts with the output that has the most tasks behind it. Among equals it sorts the keys
        as text, in which 10 is next to 1, and each such jump would leave a layer waiting in memory.
        """
        later: list[Any] = []
        for layer in reversed(range(len(self._chunks[self._sweep]))):
            yield Task((self._turn_name, layer), nothing, *later)
            later = [TaskRef((self._turn_name, layer))]

    def _joining(self, key: Any, shape: Shape, sides: Sequence[ChunkReads]) -> Any:
        rims, core = self._peeled(sides)
        home, index = next(core[1].chunks(), None) if core else None, None
        if core and home and self._shrinks:
            cores = self._cores.setdefault(home, [])
            index = len(cores)
            cores.append(core[1])
        boxes = [*rims, core] if core else rims
        sources = sorted({at for _, box in boxes for at in box.chunks()})
        own = self._split_name if self._shrinks else self._x.name
        references = [TaskRef((own if at == home else self._faces_name, *at)) for at in sources]
        mosaic = Mosaic(shape, rims, sources, core, home, index)
        turn = TaskRef((self._turn_name, key[1 + self._sweep]))
        return Task(key, join_tiles, mosaic, self._settings, turn, *references)

    def _peeled(self, sides: Sequence[ChunkReads]) -> tuple[list[_Placed], _Placed | None]:
        """The rims of one axis after another, and the core that is left."""
        rims, left = [], [side.whole for side in sides]
        for axis, side in enumerate(sides):
            for rim in side.rims:
                left[axis] = rim
                rims.append((_region(left), self._box(left)))
            if side.core is None:
                return rims, None
            left[axis] = side.core
        return rims, (_region(left), self._box(left))

    def _box(self, reaches: Sequence[Reach]) -> Tile:
        plan = self._plan
        for reach in reaches:
            plan = reach.cut.of(plan)
        shape = tuple([reach.place.stop - reach.place.start for reach in reaches])
        return Tile(plan, shape, tuple([reach.runs for reach in reaches]))


def _region(reaches: Sequence[Reach]) -> Region:
    return tuple([reach.place for reach in reaches])
