"""The "flush" and "spread" grids."""

import numpy as np
import pytest

from cuops.patches.grids import GRIDS, tile_starts, tile_stride


@pytest.mark.parametrize(
    ("size", "patch", "stride", "padding", "starts"),
    [
        (11, 4, 3, "flush", [0, 3, 6, 7]),
        (11, 4, 3, "spread", [0, 2, 5, 7]),
        (110, 64, 32.0, "spread", [0, 23, 46]),
        (12, 5, 2.5, "spread", [0, 2, 5, 7]),
        (4, 4, 2, "flush", [0]),
        (3, 4, 2, "flush", [0]),
        (3, 8, 2, "spread", [-2]),
        (0, 4, 2, "flush", []),
    ],
)
def test_starts(size, patch, stride, padding, starts):
    found = tile_starts(size, patch, stride, padding)
    assert found.dtype == np.int64
    assert found.tolist() == starts


@pytest.mark.parametrize("padding", GRIDS)
def test_tiles_ascend_from_edge_to_edge_without_gaps(padding):
    rng = np.random.default_rng(0)
    for _ in range(500):
        patch = int(rng.integers(1, 40))
        size = patch + int(rng.integers(0, 200))
        stride = rng.uniform(1, patch) if padding == "spread" else rng.integers(1, patch + 1)
        starts = tile_starts(size, patch, tile_stride(stride, patch, padding), padding)
        assert (starts[0], starts[-1]) == (0, size - patch)
        assert all(1 <= step <= np.ceil(stride) for step in np.diff(starts))
