"""Move values to the places that their indices name, and back.

`scatter` and `unscatter` take indices that point anywhere in a plane. Unpooling runs the same
loops, and only reads its indices in another way.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray
from cuops.core.host import for_each
from cuops.core.shapes import Shape, packed_strides
from cuops.kernels.numpy.tiles import INDEX_BYTES, Tile, all_of, for_each_tile, shape_of, tiles_of
from cuops.pooling.plan import Scatter, Unscatter


class Naming(NamedTuple):
    """How indices name the elements of an image."""

    #: For a tile of the indices: row-major places in the image, and which of them are valid. There
    #: are several such pairs if an index can name several elements.
    places: Callable[[HostArray, Tile], Iterable[tuple[HostArray, HostArray]]]
    #: The indices that may name an element of a tile of the image.
    near: Callable[[Tile], Tile]
    #: Indices that differ along the first `apart` axes never name the same element.
    apart: int


def scatter(plan: Scatter, source: Layout, index: Layout, target: Layout) -> Program:
    naming = _in_planes(plan, index.shape)

    def run(values: HostArray, indices: HostArray, out: HostArray) -> None:
        if plan.check and (bad := first_invalid(naming, indices)) is not None:
            raise plan.bad_index(int(indices.flat[bad]), bad, indices.shape)
        put(naming, values, indices, out)

    return Program(run)


def unscatter(plan: Unscatter, source: Layout, index: Layout, target: Layout) -> Program:
    return Program(functools.partial(take_for_last, _in_planes(plan, index.shape)))


def _in_planes(plan: Scatter | Unscatter, shape: Shape) -> Naming:
    kept, size = plan.kept, math.prod(plan.plane)

    def places(indices: HostArray, tile: Tile) -> Iterator[tuple[HostArray, HostArray]]:
        named = indices[tile].astype(np.int64)
        first = _first_place(tile[:kept], shape[:kept])
        planes = first + np.arange(math.prod(named.shape[:kept]))
        starts = size * planes.reshape(named.shape[:kept] + (1,) * (named.ndim - kept))
        yield starts + named, named.view(np.uint64) < size  # a negative index is then too large

    return Naming(places, lambda tile: tile[:kept] + all_of(shape[kept:]), kept)


def first_invalid(naming: Naming, indices: HostArray) -> int | None:
    """The row-major position of the first index that names no element."""
    bad = []

    def check(tile: Tile) -> None:
        good = functools.reduce(np.logical_or, [valid for _, valid in naming.places(indices, tile)])
        if not good.all():
            bad.append(_first_place(tile, indices.shape) + int(good.argmin()))

    for_each_tile(check, tiles_of(all_of(indices.shape), INDEX_BYTES), indices.nbytes)
    return min(bad, default=None)


def put(naming: Naming, values: HostArray, indices: HostArray, out: HostArray) -> None:
    """``out[place] = value`` in row-major order, so that the last wins. Other elements are zero."""
    apart, rest = indices.shape[: naming.apart], indices.shape[naming.apart :]

    def fill(leading: Tile) -> None:
        for tile in tiles_of(leading + all_of(rest), INDEX_BYTES):
            for places, valid in naming.places(indices, tile):
                chosen = ... if valid.all() else valid
                out.reshape(-1)[places[chosen].ravel()] = values[tile][chosen].ravel()

    out[...] = 0
    for_each_tile(fill, tiles_of(all_of(apart), math.prod(rest) * INDEX_BYTES), values.nbytes)


def take_for_last(naming: Naming, image: HostArray, indices: HostArray, out: HostArray) -> None:
    """The transpose of `put`: the last index that names an element takes it, the others zero."""
    number = np.min_scalar_type(indices.size)

    def fill(part: Tile) -> None:
        winners = np.empty(math.prod(shape_of(part)), number)
        for tile, inside, places in hits(naming, indices, part, image.shape):
            winners[places] = _numbers(tile, indices.shape)[inside]
        for tile, inside, places in hits(naming, indices, part, image.shape):
            numbers = _numbers(tile, indices.shape)[inside]
            won = winners[places] == numbers
            out.reshape(-1)[numbers[won]] = read(image[part], places[won])

    out[...] = 0
    for_each_part(fill, image.shape, number.itemsize, image.nbytes)


def for_each_part(
    work: Callable[[Tile], None], shape: Shape, itemsize: int, input_bytes: int
) -> None:
    """On large tiles of an image, since each of them may have to read all the indices."""
    parts = tiles_of(all_of(shape), itemsize, input_bytes // 8)
    held = math.prod(shape_of(parts[0])) * itemsize if parts else 1
    for_each(work, parts, input_bytes=input_bytes, thread_bytes=4 * held)


def hits(
    naming: Naming, indices: HostArray, part: Tile, shape: Shape
) -> Iterator[tuple[Tile, HostArray, HostArray]]:
    """In order: a tile of the indices, which of them name an element of `part`, and where."""
    first, size = _first_place(part, shape), math.prod(shape_of(part))
    for tile in tiles_of(naming.near(part), INDEX_BYTES):
        for places, valid in naming.places(indices, tile):
            inside = valid & (places >= first) & (places < first + size)
            yield tile, inside, places[inside] - first


def read(image: HostArray, places: HostArray) -> HostArray:
    """The elements at row-major `places`, with no copy of a strided `image`."""
    return np.asarray(image.reshape(-1)[places] if image.flags.c_contiguous else image.flat[places])


def _first_place(tile: Tile, shape: Shape) -> int:
    return sum(part.start * step for part, step in zip(tile, packed_strides(shape), strict=True))


def _numbers(tile: Tile, shape: Shape) -> HostArray:
    """The row-major position of each element of `tile`."""
    steps = zip(tile, packed_strides(shape), strict=True)
    return functools.reduce(np.add.outer, [np.arange(p.start, p.stop) * step for p, step in steps])
