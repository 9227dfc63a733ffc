"""Passes along one axis after another, over terms that are made from the input a slab at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cuops.core.backends import Program
from cuops.core.dtypes import HostArray
from cuops.core.shapes import Shape, with_sizes
from cuops.kernels.numpy import tiles
from cuops.kernels.numpy.gather import add_along, reach_of, tile_extents
from cuops.kernels.numpy.tiles import Tile, all_of, replaced
from cuops.kernels.numpy.validity import Masked, both_ends
from cuops.resample.primitives import OWN_ARITHMETIC, Arithmetic, Band
from cuops.resample.reductions import Validity

Bands = dict[int, Band]  # in the order of the passes

#: Fills its last argument from the one before, along an axis.
Pass = Callable[[Band, int, HostArray, HostArray], None]


def in_cheap_order(bands: Bands) -> Bands:
    growths = {axis: band.output_size / band.input_size for axis, band in bands.items()}
    return {axis: bands[axis] for axis in tiles.pass_order(growths)}


def by_tiles(
    fill: Callable[[Bands, Masked, Masked], None],
    bands: Bands,
    shape: Shape,
    dtype_names: tuple[str, str],
    validity: Validity | None,
    *,
    whole_pixels: bool = False,
) -> Program:
    """`fill` gets each tile of a target of `shape`, after its bands and the inputs they read."""
    channels = shape[-1] if whole_pixels else 1
    extents = tile_extents(bands, (*shape[:-1], shape[-1] // channels), 16 * channels)
    extents = (*extents[:-1], extents[-1] * channels)

    def run(*arrays: HostArray) -> None:
        x, out = both_ends(arrays, *dtype_names, validity)

        def one(tile: Tile) -> None:
            reach = {a: reach_of(band.starts[tile[a]], band.taps) for a, band in bands.items()}
            parts = {a: bands[a].part(tile[a], some.start, some.stop) for a, some in reach.items()}
            fill(parts, x.part(replaced(tile, reach)), out.part(tile))

        tiles.for_each_tile(one, tiles.cut(all_of(shape), extents), x.values.nbytes)

    return Program(run, sum(b.weights.nbytes + 3 * b.starts.nbytes for b in bands.values()))


def passed(
    bands: Bands,
    x: Masked,
    terms: Callable[[Masked], HostArray],
    one_pass: Pass,
    dtype: Any,
    *,
    whole_pixels: bool = False,
) -> HostArray:
    """All the passes over ``terms(x)``, which is of `dtype` and never exists as a whole."""
    (axis, band), *later = bands.items()
    shape = x.values.shape
    y = np.empty(with_sizes(shape, [axis], [band.output_size]), dtype)
    whole = [axis, len(shape) - 1] if whole_pixels else [axis]
    line_bytes = 2 * y.itemsize * shape[axis] * (shape[-1] if whole_pixels else 1)
    for lines in tiles.tiles_of(all_of(with_sizes(shape, whole, [1] * len(whole))), line_bytes):
        slab = replaced(lines, dict.fromkeys(whole, slice(None)))
        one_pass(band, axis, terms(x.part(slab)), y[slab])
    for axis, band in later:
        before, y = y, np.empty(with_sizes(y.shape, [axis], [band.output_size]), dtype)
        one_pass(band, axis, before, y)
    return y


def adding(dtype_name: str, arithmetic: Arithmetic = OWN_ARITHMETIC) -> Pass:
    """The pass of a gather between arrays of one dtype."""
    return lambda band, axis, x, y: add_along(band, axis, arithmetic, x, dtype_name, y, dtype_name)


def valid_weight(bands: Bands, x: Masked) -> HostArray:
    """For each output, the sum of its valid taps' weights."""
    sums = next(iter(bands.values())).weights.dtype.name
    return passed(bands, x, lambda some: some.valid().astype(sums), adding(sums), sums)
