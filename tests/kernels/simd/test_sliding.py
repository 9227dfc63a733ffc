"""What the window kernels share."""

import numpy as np
import pytest

import cuops
from tests.kernels.simd.sliding import assert_same_bits
from tests.kernels.simd.views import on


def every_op(image, patches, values, indices):
    options = {"stride": 2, "padding": 1, "axes": (1, 2)}
    return [
        *cuops.max_pool_with_argmax(image, 3, **options),
        cuops.extract_patches(image, 3, **options),
        cuops.fold_patches(patches, image.shape[1:3], **options),
        cuops.max_unpool(values, indices, 3, size=image.shape[1:3], check=False, **options),
    ]


def random_inputs(batch, height, width, channels):
    rng, grid = np.random.default_rng(0), (batch, (height + 1) // 2, (width + 1) // 2)
    return [
        rng.random((batch, height, width, channels), "f4"),
        rng.random((*grid, 3, 3, channels), "f4"),
        rng.random((*grid, channels), "f4"),
        rng.integers(0, 9, (*grid, channels), "i4"),
    ]


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize("channels", [3, 20])
def test_broadcast_inputs(axis, channels, kernels_run):
    inputs = [
        np.broadcast_to(x.take([0], axis), x.shape) for x in random_inputs(2, 7, 41, channels)
    ]
    for pair in zip(on("simd", every_op, *inputs), on("numpy", every_op, *inputs), strict=True):
        assert_same_bits(*pair)
    assert kernels_run == ["max_pool", "extract_patches", "fold_patches", "max_unpool"]


def test_spatial_axes_with_another_between_them_go_to_numpy(kernels_run):
    x = np.arange(48.0).reshape(4, 3, 4)
    values, _ = on("simd", cuops.max_pool_with_argmax, x, 2, axes=(0, 2))
    np.testing.assert_array_equal(values, x[1::2, :, 1::2])
    assert not kernels_run
