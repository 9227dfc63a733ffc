"""`reducing_gap` against Pillow 12.3."""

import numpy as np
import pytest

import cuops
from tests.pillow_reference import FILTERS_12, noise_for_pillow, pillow_12_resize
from tests.samples import assert_same_bits


@pytest.mark.parametrize("method", FILTERS_12)
def test_every_byte_of_pillow_12(host_backend, method):
    rng = np.random.default_rng(FILTERS_12.index(method))
    cases = [(rng.integers(1, 120, 2).tolist(), rng.integers(1, 16, 2).tolist()) for _ in range(12)]
    # The height goes first where it is over 100 widths after the reduction.
    cases += [((901, 7), (70, 3)), ((901, 43), (500, 2))]
    for seed, (source, size) in enumerate(cases):
        x = noise_for_pillow((*source, 3), "i4" if seed % 3 == 2 else "u1", seed)
        result = cuops.resize(
            x, size, method=method, like="pillow-12", reducing_gap=1.5, axes=(0, 1)
        )
        assert_same_bits(result, pillow_12_resize(x, size, method, None, 1.5))
