import numpy as np
import pytest

import cuops
from cuops.core.windows import PAD_MODES
from tests.kernels.simd.sliding import (
    MOVED,
    assert_same_bits,
    in_random_layout,
    one_of,
    random_values,
    random_windows,
    sometimes_shrink_tiles,
)
from tests.kernels.simd.views import on


@pytest.mark.parametrize("seed", range(120))
def test_random_windows(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    shape, window, options = random_windows(rng)
    x = random_values(rng, shape, one_of(rng, MOVED))
    options |= one_of(rng, ({"pad_value": 1}, {"pad_mode": one_of(rng, PAD_MODES)}))
    if len(window) < 3 and rng.random() < 0.2:
        options["padding"] = 9  # which whole windows fit into, and which mirrors more than once
    expected = on("numpy", cuops.extract_patches, x, window, **options)
    actual = on("simd", cuops.extract_patches, in_random_layout(rng, x), window, **options)
    assert_same_bits(actual, expected)
    assert kernels_run == ["extract_patches"]


@pytest.mark.parametrize("channels", [*range(1, 10), 15, 16, 17, 31, 33, 63, 64, 65, 129, 4099])
def test_runs_of_every_length(channels, kernels_run):
    x = np.random.default_rng(0).integers(0, 256, (3, 71, channels), "u1")
    options = {"stride": 2, "padding": 1, "pad_value": 7, "axes": (0, 1)}
    expected = on("numpy", cuops.extract_patches, x, 1, **options)
    assert_same_bits(on("simd", cuops.extract_patches, x, 1, **options), expected)
    assert kernels_run == ["extract_patches"]
