"""Chunks under `reducing_gap` have Pillow's bytes, wherever they cut its blocks."""

import numpy as np
import pytest

import cuops
from tests.peers.interop_dask.lazy import computed, lazy, random_chunks
from tests.pillow_reference import noise_for_pillow, pillow_resize
from tests.samples import assert_same_bits, noise

pytestmark = pytest.mark.usefixtures("_both_graphs")


@pytest.mark.parametrize("method", ["box", "bicubic", "lanczos"])
def test_any_chunks(method):
    rng = np.random.default_rng(len(method))
    cases = [(rng.integers(20, 90, 2).tolist(), rng.integers(1, 20, 2).tolist()) for _ in range(8)]
    cases += [((61, 23), (9, 23)), ((23, 61), (31, 9)), ((60, 45), (20, 15)), ((60, 62), (20, 15))]
    for seed, (source, size) in enumerate(cases):
        x = noise_for_pillow((*source, 3), "i4" if seed % 3 == 2 else "u1", seed)
        chunked = lazy(x, random_chunks(rng, x.shape))
        y = cuops.resize(chunked, size, method=method, like="pillow", reducing_gap=1)
        assert_same_bits(computed(y), pillow_resize(x, size, method, None, 1))


def test_the_gradient():
    grad, options = noise((7, 9), "f8"), {"like": "pillow", "reducing_gap": 2}
    back = computed(cuops.resize_grad(lazy(grad, 3), (47, 62), **options))
    np.testing.assert_allclose(back, cuops.resize_grad(grad, (47, 62), **options), atol=1e-14)
