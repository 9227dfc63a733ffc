"""`compat.tf.scale_and_translate` and its gradient against TensorFlow's ops."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

from cuops import compat
from tests.samples import DTYPES, noise

KERNELS = [
    *("lanczos1", "lanczos3", "lanczos5", "gaussian"),
    *("box", "triangle", "keyscubic", "mitchellcubic"),
]


def assert_close(actual, expected, extent=1.0):
    np.testing.assert_allclose(actual, expected.numpy(), rtol=0, atol=1e-5 * extent, strict=True)


def check_both_ways(images, size, **options):
    expected = tf.raw_ops.ScaleAndTranslate(images=images, size=size, **options)
    assert_close(compat.tf.scale_and_translate(images=images, size=size, **options), expected)
    options |= {"grads": noise(tuple(expected.shape), seed=1), "original_image": images}
    expected = tf.raw_ops.ScaleAndTranslateGrad(**options)
    extent = max(np.abs(expected).max(), 1)  # an input can collect many outputs
    assert_close(compat.tf.scale_and_translate_grad(**options), expected, extent)


@pytest.mark.parametrize("kernel_type", KERNELS)
def test_random_geometry(backend, kernel_type):
    for seed in range(240 if backend == "numpy" else 8):
        rng = np.random.default_rng(seed)
        source, size = rng.integers(1, rng.choice([4, 41], (2, 2), p=[0.2, 0.8]))
        scale, translation = [
            (size / source, np.zeros(2)),
            (np.exp(rng.uniform(-2, 2, 2)), rng.uniform(-6, 6, 2)),
            (rng.integers(1, 13, 2) / rng.choice([3, 4]), rng.integers(-8, 9, 2) / 4),  # ties
        ][seed % 3]
        check_both_ways(
            noise((rng.integers(1, 3), *source, rng.integers(1, 6)), seed=seed),
            size.tolist(),
            scale=scale.tolist(),
            translation=translation.tolist(),
            kernel_type=kernel_type,
            antialias=seed % 2 == 0,
        )


@pytest.mark.parametrize("kernel_type", KERNELS)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    ("source", "size"), [((4000, 3), (3001, 3)), ((3, 4000), (3, 3001)), ((2, 3001), (2, 4000))]
)
def test_long_axes(backend, source, size, antialias, kernel_type):
    scale = np.divide(size, source).tolist()
    options = {"kernel_type": kernel_type, "antialias": antialias}
    check_both_ways(noise((1, *source, 1)), size, scale=scale, translation=(0, 0), **options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_same_dtypes_are_taken(dtype):
    images = noise((1, 5, 6, 2), dtype)
    arguments = {"images": images, "size": (4, 9), "scale": (0.8, 1.5), "translation": (0, 0)}
    try:
        expected = tf.raw_ops.ScaleAndTranslate(**arguments)
    except (tf.errors.OpError, TypeError):
        with pytest.raises(TypeError, match="images"):
            compat.tf.scale_and_translate(**arguments)
    else:
        actual = compat.tf.scale_and_translate(**arguments)
        assert_close(actual, expected, np.ptp(images.astype("f8")))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (compat.tf.scale_and_translate, tf.raw_ops.ScaleAndTranslate),
        (compat.tf.scale_and_translate_grad, tf.raw_ops.ScaleAndTranslateGrad),
    ],
)
def test_the_same_arguments_and_defaults(ours, theirs):
    def described(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert described(ours) == described(theirs)
