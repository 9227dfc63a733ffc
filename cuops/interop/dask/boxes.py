"""The tasks of a resampling. Each computes a box of outputs, or keeps or joins such boxes."""

import itertools
import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cuops.arrays import Array, dtype_of
from cuops.backends import choice
from cuops.fill import backend_of, fill
from cuops.interop.dask.chunks import as_declared, copied, empty_like, on_device_of
from cuops.interop.dask.graphs import edges
from cuops.interop.dask.reaches import Run
from cuops.outputs import allocate
from cuops.plans.base import Plan, Shape
from cuops.plans.cutting import Region

Faces = dict[tuple[int, int], Array]  # by axis and start; whole along the other axes


class Settings(NamedTuple):
    element: str
    result: str
    forced: str
    on_gpu: bool  # for a box that has no chunk to follow


class Box(NamedTuple):
    plan: Plan
    shape: Shape
    runs: tuple[tuple[Run, ...], ...]  # along each axis
    face_axis: int | None  # if it reads faces in place of chunks

    def chunks(self) -> Iterator[Shape]:
        """The positions of those that it reads, in row-major order."""
        return itertools.product(*[[run.chunk for run in along] for along in self.runs])


class Mosaic(NamedTuple):
    """An output chunk, as boxes."""

    shape: Shape
    rims: Sequence[tuple[Region, Box]]
    homes: Sequence[Shape]  # of the faces that the rims read
    core: Region


@dataclass(frozen=True)
class _Planned:
    """A request that is equal for equal tables, so that like chunks share one cached program."""

    pickled: bytes
    shape: Shape
    result: str

    def results(self, shape: Shape) -> tuple[tuple[Shape, str], ...]:
        return ((self.shape, self.result),)

    def plan(self, shape: Shape, element: str) -> Plan:
        plan: Plan = pickle.loads(self.pickled)
        return plan


def compute_box(box: Box, settings: Settings, *sources: Any) -> Array:
    """`sources` has each of ``box.chunks()``, or its faces."""
    pieces = [
        _piece(source, runs, box.face_axis, settings.element)
        for source, runs in zip(sources, itertools.product(*box.runs), strict=True)
    ]
    bounds = [edges([run.stop - run.start for run in runs]) for runs in box.runs]
    shape = tuple(max(along[-1], 1) for along in bounds)
    if pieces:
        regions = itertools.product(*(map(slice, along, along[1:]) for along in bounds))
        x = _joined(shape, regions, pieces)
    else:
        home = choice.cuda() if settings.on_gpu else choice.NUMPY
        x = home.from_numpy(np.zeros(shape, dtype_of(settings.element)))
    with on_device_of(x):
        out = allocate(backend_of(x), box.shape, settings.result)
        request = _Planned(pickle.dumps(box.plan), box.shape, settings.result)
        fill(request, [x], [out], [settings.element, settings.result], settings.forced)
    return out


def split(
    chunk: Any,
    shape: Shape,
    runs: Sequence[Sequence[Run]],
    cores: Sequence[Box],
    settings: Settings,
) -> tuple[Any, ...]:
    """The faces, then the cores. Faces are copies, since a view would keep the chunk in memory."""
    chunk = as_declared(chunk, shape, settings.element)
    faces: Faces = {
        (axis, run.start): copied(chunk[(*[slice(None)] * axis, slice(run.start, run.stop))])
        for axis, along in enumerate(runs)
        for run in along
    }
    return faces, *[compute_box(core, settings, chunk) for core in cores]


def join_boxes(mosaic: Mosaic, settings: Settings, core: Array | None, *faces: Faces) -> Array:
    faces_of = dict(zip(mosaic.homes, faces, strict=True))
    pieces = [] if core is None else [(mosaic.core, core)]
    for region, rim in mosaic.rims:
        pieces.append((region, compute_box(rim, settings, *[faces_of[at] for at in rim.chunks()])))
    return _joined(mosaic.shape, *zip(*pieces, strict=True))


def no_values(shape: Shape, settings: Settings) -> Array:
    return allocate(choice.cuda() if settings.on_gpu else choice.NUMPY, shape, settings.result)


def _joined(shape: Shape, regions: Iterable[Region], pieces: Sequence[Array]) -> Array:
    """The array of `shape` whose `regions` hold `pieces`."""
    if len(pieces) == 1:
        return pieces[0]
    backend = backend_of(pieces[0])
    with on_device_of(pieces[0]):
        whole = empty_like(pieces[0], shape)
        for region, piece in zip(regions, pieces, strict=True):
            backend.copy(_beside(piece, whole), whole[region])
    return whole


def _piece(source: Any, runs: tuple[Run, ...], face_axis: int | None, element: str) -> Array:
    region = [slice(run.start, run.stop) for run in runs]
    if face_axis is None:
        return as_declared(source, tuple(run.chunk_length for run in runs), element)[tuple(region)]
    run = runs[face_axis]
    start = max(first for axis, first in source if axis == face_axis and first <= run.start)
    region[face_axis] = slice(run.start - start, run.stop - start)
    return source[face_axis, start][tuple(region)]


def _beside(piece: Array, whole: Array) -> Array:
    """A kernel reads only its own device, and one process may hold chunks on several."""
    theirs, ours = backend_of(piece), backend_of(whole)
    if theirs is ours and ours.device_of(piece) == ours.device_of(whole):
        return piece
    return ours.from_numpy(theirs.to_numpy(piece))
