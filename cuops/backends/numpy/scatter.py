"""Unpooling by free indices, and its transpose: a few planes at a time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cuops.backends.host import HostArray, packed
from cuops.backends.protocol import Layout, Program
from cuops.backends.threads import for_each
from cuops.plans.elements import STORAGE
from cuops.plans.scatter import Scatter, Unscatter

BAND_ELEMENTS = 1 << 17
CLAIM_BYTES = 4 << 20  # that one thread may hold, or an eighth of the tangent's if that is more


class _Band(NamedTuple):
    """Several planes or one, as row-major positions. Of one, it may hold only some targets."""

    sources: range
    targets: range
    planes: int
    least_index: int


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    target_plane = math.prod(plan.plane)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        if plan.check:
            _check(plan, indices, target_plane)

        def fill(band: _Band) -> None:
            part = out.reshape(-1)[band.targets.start : band.targets.stop]
            part[...] = 0
            for run in _runs(band.sources):
                places, inside = _located(band, _read(indices, run))
                part[places] = _read(values, run)[inside]

        bands = _bands(plan, index, out.size)
        for_each(fill, bands, input_bytes=values.nbytes, thread_bytes=40 * BAND_ELEMENTS)

    return Program(run)


def unscatter(plan: Unscatter, source: Layout, index: Layout, target: Layout) -> Program:
    claim = np.min_scalar_type(math.prod(index.shape))
    claim_bytes = max(CLAIM_BYTES, math.prod(source.shape) * STORAGE[source.element].itemsize // 8)

    def run(tangent: HostArray, indices: HostArray, out: HostArray) -> None:
        out[...] = 0

        def fill(band: _Band) -> None:
            claims, runs = np.empty(len(band.targets), claim), []
            for run in _runs(band.sources):
                places, inside = _located(band, _read(indices, run))
                if places.size:
                    claims[places] = np.arange(run.start, run.stop, dtype=claim)[inside]
                    runs.append(run)
            for run in runs:
                places, inside = _located(band, _read(indices, run))
                taken = _flat(tangent)[places + band.targets.start]
                taken[claims[places] != np.arange(run.start, run.stop, dtype=claim)[inside]] = 0
                out.reshape(-1)[run.start : run.stop][inside] = taken

        bands = _bands(plan, index, claim_bytes // claim.itemsize)
        thread_bytes = 64 * BAND_ELEMENTS + claim.itemsize * len(bands[0].targets) if bands else 1
        for_each(fill, bands, input_bytes=tangent.nbytes, thread_bytes=thread_bytes)

    return Program(run)


def _bands(plan: Scatter | Unscatter, index: Layout, most_targets: int) -> list[_Band]:
    """Several planes are one run of sources. One long plane is several runs, which go in order."""
    planes = math.prod(index.shape[: plan.kept])
    source_plane, target_plane = math.prod(index.shape[plan.kept :]), math.prod(plan.plane)
    together = max(min(BAND_ELEMENTS, most_targets) // max(source_plane, target_plane, 1), 1)
    bands = []
    for first in range(0, planes, together):
        last = min(first + together, planes)
        sources = range(first * source_plane, last * source_plane)
        targets = range(first * target_plane, last * target_plane)
        for least in range(0, len(targets), most_targets):
            bands.append(_Band(sources, targets[least : least + most_targets], last - first, least))
    return bands


def _located(band: _Band, named: HostArray) -> tuple[HostArray, HostArray | slice]:
    """The places among the band's targets that a run names, and which of its indices do so."""
    width = len(band.targets) // band.planes
    places = _unsigned(named) - np.uint64(band.least_index)
    inside = slice(None) if places.max() < width else places < width
    if band.planes > 1:
        by_plane = places.reshape(band.planes, -1)
        by_plane += np.arange(0, len(band.targets), width, dtype=np.uint64)[:, None]
    return places[inside].view(np.int64), inside


def _runs(positions: range) -> Iterator[range]:
    return (positions[at : at + BAND_ELEMENTS] for at in range(0, len(positions), BAND_ELEMENTS))


def _flat(x: HostArray) -> Any:
    """The elements in row-major order, with no copy of the whole."""
    return x.reshape(-1) if x.flags.c_contiguous else x.flat


def _read(x: HostArray, run: range) -> HostArray:
    return packed(_flat(x)[run.start : run.stop])


def _unsigned(named: HostArray) -> HostArray:
    """The indices as uint64, so that a negative one is too large."""
    return named.view(np.uint64) if named.itemsize == 8 else named.astype(np.uint64)


def _check(plan: Scatter, indices: HostArray, limit: int) -> None:
    for run in _runs(range(indices.size)):
        named = _read(indices, run)
        bits = _unsigned(named)
        if bits.max() >= limit:
            first = int((bits >= limit).argmax())
            raise plan.bad_index(int(named[first]), run.start + first, indices.shape)
