"""Extracting patches, by simd_src/extract.cpp."""

import math

import numpy as np

from cuops.backends.protocol import Layout, Program
from cuops.backends.simd import launch
from cuops.backends.simd.sliding import geometry_of, item_fields, tile_shape, total_bytes
from cuops.plans.padding import PAD_MODES
from cuops.plans.patches import ExtractPatches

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
        *item_fields(source.element),
        PAD_MODES.index(plan.pad_mode),
        np.frombuffer(plan.fill, np.uint8),
    )
    return launch.program("extract_patches", fields, total_bytes(source, target))
