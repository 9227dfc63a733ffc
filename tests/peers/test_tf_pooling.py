"""Unpooling against the gradient of TensorFlow's max_pool_with_argmax."""

import numpy as np
import pytest
import tensorflow as tf

from cuops import max_pool_with_argmax, max_unpool
from tests.backends import HOST_BACKENDS
from tests.samples import assert_same_bits


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("index", ["sample", "flat"])
def test_summed_unpooling_is_the_gradient(backend, index, padding):
    for seed in range(150 if backend in HOST_BACKENDS else 15):
        rng = np.random.default_rng(seed)
        window, stride = rng.integers(1, 5, (2, 2)).tolist()
        size = (rng.integers(0, 20, 2) + (window if padding == "VALID" else 1)).tolist()
        shape = (rng.integers(1, 4), *size, rng.choice([1, 3, 8]))
        x = rng.standard_normal(shape, "f4")
        if seed % 2:
            x = np.rint(x)  # ties, of both zeros too

        source = tf.constant(x)
        with tf.GradientTape() as tape:
            tape.watch(source)
            pooled, _ = tf.nn.max_pool_with_argmax(
                source, window, stride, padding, include_batch_in_index=index == "flat"
            )
        options = {"stride": stride, "padding": padding, "index": index, "axes": (1, 2)}
        values, indices = max_pool_with_argmax(x, window, **options)

        grad = rng.standard_normal(values.shape, "f4")
        expected = tape.gradient(pooled, source, tf.constant(grad)).numpy()
        assert_same_bits(
            max_unpool(grad, indices, window, size=size, reduce="sum", **options), expected
        )
