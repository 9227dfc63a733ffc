"""Folding and blending patches, by simd_src/fold.cpp."""

import numpy as np

from cuops.backends.host import HostArray
from cuops.backends.protocol import Layout, Program
from cuops.backends.simd import launch
from cuops.backends.simd.sliding import geometry_of, item_fields, tile_shape, total_bytes
from cuops.plans.blending import Weights
from cuops.plans.patches import FoldPatches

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
    shared, work = (*tiles, *item_fields(source.element)), total_bytes(source, target)
    if plan.only_moves(source.element, target.element):
        return launch.program("place_patches", launch.job(*shared), work)
    if source.element not in launch.DTYPES or target.element not in launch.DTYPES:
        return None
    sums = plan.sums(source.element, target.element)
    fields = launch.job(
        launch.DTYPES[sums],
        *shared,
        launch.DTYPES[source.element],
        launch.DTYPES[target.element],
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
