"""Extract, fold and blend patches, by simd_src/extract.cpp and fold.cpp."""

import math

import numpy as np

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import HostArray
from cuops.core.windows import PAD_MODES
from cuops.kernels.simd import launch
from cuops.kernels.simd.tiles import geometry_of, item_fields, tile_shape, total_bytes
from cuops.patches.plan import ExtractPatches, FoldPatches
from cuops.patches.weights import Weights

_PASS_BYTES = 16 << 10  # of patches that are written in several passes, so in the nearest cache
_LEAST_WINDOWS = 16  # in a pass, so that its loops are long
_TILE_BYTES = 64 << 10


def extract_patches(plan: ExtractPatches, source: Layout, target: Layout) -> Program | None:
    geometry = geometry_of(source.shape, plan.axes, plan.windows)
    if geometry is None or plan.pad_mode not in PAD_MODES:
        return None
    grid = geometry.grid[:3]
    patch_bytes = total_bytes(target) // (geometry.images * math.prod(grid))
    row = tile_shape(grid[2:], (1,), max(_PASS_BYTES // patch_bytes, _LEAST_WINDOWS))[0]
    rows = tile_shape(grid[:2], (1, 1), _TILE_BYTES // (patch_bytes * grid[2]))
    fields = launch.job(
        *geometry.fields(),
        *(*grid, 1),
        *(*rows, row, 1),
        *_starts(plan),
        *item_fields(source.dtype_name),
        PAD_MODES.index(plan.pad_mode),
        np.frombuffer(plan.fill, np.uint8),
    )
    return launch.program("extract_patches", fields, total_bytes(source, target))


def _starts(plan: ExtractPatches | FoldPatches) -> list[HostArray]:
    """The windows' starts along z, y and x. A table is empty where they are evenly spaced."""
    tables = [None] * (3 - len(plan.axes)) + plan.starts()
    return [np.empty(0, np.int64) if table is None else table for table in tables]


_ROW_ELEMENTS = 1 << 13
_TILE_ELEMENTS = 1 << 14
_MOST_ROWS = 32  # of a stride that a tile keeps together, so that it reads whole patches
_MOST_WEIGHTS = 1 << 17  # taps times channels in a row of a patch


def fold_patches(plan: FoldPatches, source: Layout, target: Layout) -> Program | None:
    geometry = geometry_of(target.shape, plan.axes, plan.windows)
    if geometry is None:
        return None
    channels = _MOST_WEIGHTS // plan.windows[-1].taps if plan.weights else _ROW_ELEMENTS
    if not channels:
        return None
    channels = tile_shape((geometry.channels,), (1,), min(channels, _ROW_ELEMENTS))[0]
    width = tile_shape(geometry.sizes[2:3], (1,), _ROW_ELEMENTS // channels)[0]
    units = (1, min(geometry.windows[1].stride, _MOST_ROWS))
    rows = tile_shape(geometry.sizes[:2], units, _TILE_ELEMENTS // (width * channels))
    tiles = (*geometry.fields(), *geometry.sizes, *rows, width, channels)
    shared: list[launch.Field] = [*tiles, *_starts(plan), *item_fields(source.dtype_name)]
    work = total_bytes(source, target)
    if plan.only_moves(source.dtype_name, target.dtype_name):
        return launch.program("place_patches", launch.job(*shared), work)
    if source.dtype_name not in launch.DTYPES or target.dtype_name not in launch.DTYPES:
        return None
    sums = plan.sums(source.dtype_name, target.dtype_name)
    fields = launch.job(
        launch.DTYPES[sums],
        *shared,
        launch.DTYPES[source.dtype_name],
        launch.DTYPES[target.dtype_name],
        plan.slack(sums),
        plan.mean,
        not plan.weights or plan.weights.separable,
        *_factors(plan.weights),
    )
    return launch.program("fold_patches", fields, work)


def _factors(weights: Weights | None) -> list[HostArray]:
    """Three tables: the weights along z, y and x, or else all of them in the last."""
    tables = weights.arrays() if weights else [np.empty(0)]
    return [np.ones(1)] * (3 - len(tables)) + tables
