"""Patches against TensorFlow, and folding against its gradient."""

import numpy as np
import pytest
import tensorflow as tf

import cuops
from cuops.compat.tf import extract_patches
from tests.backends import HOST_BACKENDS
from tests.samples import noise


def seeded_call(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 3), *rng.integers(1, 20, 2), rng.choice([1, 2, 3, 4, 8]))
    sizes, strides, rates = ([1, *rng.integers(1, top, 2).tolist(), 1] for top in (6, 5, 4))
    return shape, (sizes, strides, rates, ("VALID", "SAME")[rng.integers(2)])


def test_refusals_and_empty_grids_are_tensorflows():
    outcomes = set()
    for seed in range(600):
        shape, arguments = seeded_call(seed)
        images = noise(shape)
        try:
            expected = tf.image.extract_patches(images, *arguments).numpy()
        except tf.errors.InvalidArgumentError:
            outcomes.add("refused")
            with pytest.raises(ValueError, match="must give a patch that fits"):
                extract_patches(images, *arguments)
        else:
            outcomes.add("patches" if expected.size else "empty")
            assert extract_patches(images, *arguments).shape == expected.shape
    assert outcomes == {"patches", "empty", "refused"}


def test_folding_is_tensorflows_gradient(backend):
    for seed in range(100 if backend in HOST_BACKENDS else 20):
        shape, (sizes, strides, rates, _) = seeded_call(seed)
        images = tf.Variable(noise(shape))
        with tf.GradientTape() as tape:
            patches = tf.image.extract_patches(images, sizes, strides, rates, "SAME")
        grad = noise(tuple(patches.shape), "i1", seed).astype("f4")
        image = cuops.fold_patches(
            grad.reshape(*grad.shape[:3], *sizes[1:3], shape[3]),
            shape[1:3],
            stride=strides[1:3],
            dilation=rates[1:3],
            padding="SAME",
            axes=(1, 2),
        )
        expected = tape.gradient(patches, images, tf.constant(grad)).numpy()
        np.testing.assert_array_equal(image, expected, strict=True)
