"""The tasks of a resampling. Each computes a box of outputs, or keeps or joins such boxes."""

import itertools
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cuops.core import backends
from cuops.core.arrays import Array, dtype_of
from cuops.core.backends import Device, home_of
from cuops.core.dispatch import allocate, fill
from cuops.core.plans import Plan
from cuops.core.request import Request
from cuops.core.shapes import Region, Shape, edges
from cuops.interop.dask.graphs import as_declared, copied, empty_like, on_device_of
from cuops.interop.dask.reaches import InputRun

Faces = dict[tuple[int, int, int], Array]  # of a chunk, by axis, start and stop
InputRuns = Sequence[Sequence[InputRun]]  # along each axis


class TaskSettings(NamedTuple):
    dtype_name: str
    result: str
    forced: str
    on_gpu: bool  # for a box that has no chunk to follow


class Tile(NamedTuple):
    plan: Plan
    shape: Shape
    runs: InputRuns

    def chunks(self) -> Iterator[Shape]:
        """The positions of those that it reads, in row-major order."""
        return itertools.product(*[[run.chunk for run in along] for along in self.runs])


class Mosaic(NamedTuple):
    """An output chunk, as boxes."""

    shape: Shape
    rims: Sequence[tuple[Region, Tile]]
    sources: Sequence[Shape]  # the chunks that it reads
    core: tuple[Region, Tile] | None
    home: Shape | None  # the chunk that the core reads
    core_index: int | None  # among those that the home's `split` computed, if it did


@dataclass(frozen=True)
class _Planned(Request):
    """A request that is equal for equal tables, so that like chunks share one cached program."""

    pickled: bytes
    shape: Shape
    result: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        return ((self.shape, self.result),)

    def plan(self, shape: Shape, dtype_name: str) -> Plan:
        plan: Plan = pickle.loads(self.pickled)
        return plan


def compute_tile(box: Tile, settings: TaskSettings, *sources: Any) -> Array:
    """`sources` has each of ``box.chunks()``, or the slabs of it that the box reads."""
    pieces = [
        _piece(source, runs, settings.dtype_name)
        for source, runs in zip(sources, itertools.product(*box.runs), strict=True)
    ]
    bounds = [edges([run.stop - run.start for run in runs]) for runs in box.runs]
    shape = tuple(max(along[-1], 1) for along in bounds)
    if pieces:
        regions = itertools.product(*(map(slice, along, along[1:]) for along in bounds))
        x = _joined(shape, regions, pieces)
    else:
        home = _home(settings)
        x = home.from_numpy(np.zeros(shape, dtype_of(settings.dtype_name)))
    with on_device_of(x):
        out = allocate(home_of(x), box.shape, settings.result)
        request = _Planned(pickle.dumps(box.plan), box.shape, settings.result)
        fill(request, [x], [out], [settings.dtype_name, settings.result], settings.forced)
    return out


def split(
    chunk: Any,
    shape: Shape,
    faces: InputRuns,
    shell: InputRuns,
    cores: Sequence[Tile],
    settings: TaskSettings,
) -> tuple[Faces, Faces, list[Array]]:
    """All that is needed of a chunk: its faces, its shell, and the cores that read it."""
    chunk = as_declared(chunk, shape, settings.dtype_name)
    results = [compute_tile(core, settings, chunk) for core in cores]
    return _faces(chunk, faces), _faces(chunk, shell), results


def join_tiles(mosaic: Mosaic, settings: TaskSettings, turn: None, *sources: Any) -> Array:
    """`sources` has the faces of each of the mosaic's, but for the home: its split, or itself."""
    source_at, pieces = dict(zip(mosaic.sources, sources, strict=True)), []
    boxes = list(mosaic.rims)
    if mosaic.core and mosaic.home and mosaic.core_index is not None:
        _, source_at[mosaic.home], cores = source_at[mosaic.home]
        pieces.append((mosaic.core[0], cores[mosaic.core_index]))
    elif mosaic.core:
        boxes.append(mosaic.core)
    for region, box in boxes:
        pieces.append(
            (region, compute_tile(box, settings, *[source_at[at] for at in box.chunks()]))
        )
    return _joined(mosaic.shape, *zip(*pieces, strict=True))


def nothing(*before: None) -> None:
    """A task that only has a place in the graph."""


def _home(settings: TaskSettings) -> Device:
    return backends.named("cuda").device if settings.on_gpu else backends.HOST


def no_values(shape: Shape, settings: TaskSettings) -> Array:
    return allocate(_home(settings), shape, settings.result)


def _joined(shape: Shape, regions: Iterable[Region], pieces: Sequence[Array]) -> Array:
    """The array of `shape` whose `regions` hold `pieces`."""
    if len(pieces) == 1:
        return pieces[0]
    home = home_of(pieces[0])
    with on_device_of(pieces[0]):
        whole = empty_like(pieces[0], shape)
        for region, piece in zip(regions, pieces, strict=True):
            home.copy(_beside(piece, whole), whole[region])
    return whole


def _faces(chunk: Array, runs: InputRuns) -> Faces:
    """Copies, since a view would keep the whole chunk in memory."""
    return {
        (axis, start, stop): copied(chunk[(*[slice(None)] * axis, slice(start, stop))])
        for axis, along in enumerate(runs)
        for *_, start, stop in along
    }


def _piece(source: Any, runs: tuple[InputRun, ...], dtype_name: str) -> Array:
    region = [slice(run.start, run.stop) for run in runs]
    if not isinstance(source, dict):
        return as_declared(source, tuple(run.chunk_length for run in runs), dtype_name)[
            tuple(region)
        ]
    axis, start, stop = next(
        (axis, start, stop)
        for axis, start, stop in source
        if start <= runs[axis].start and runs[axis].stop <= stop
    )
    region[axis] = slice(runs[axis].start - start, runs[axis].stop - start)
    return source[axis, start, stop][tuple(region)]


def _beside(piece: Array, whole: Array) -> Array:
    """A kernel reads only its own device, and one process may hold chunks on several."""
    theirs, ours = home_of(piece), home_of(whole)
    if theirs is ours and ours.device_of(piece) == ours.device_of(whole):
        return piece
    return ours.from_numpy(theirs.to_numpy(piece))
