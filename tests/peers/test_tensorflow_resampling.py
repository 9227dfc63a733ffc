"""`compat.tf`'s resizes against TensorFlow: long axes, dtypes and signatures."""

import inspect

import numpy as np
import pytest
import tensorflow as tf

import cuops
from cuops import compat
from tests.agreement.rows_tensorflow import KERNELS, METHODS
from tests.samples import DTYPES, noise

V1_OPS = ["resize_bilinear", "resize_bicubic", "resize_nearest_neighbor", "resize_area"]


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
        (compat.tf.resize, tf.image.resize),
        *((getattr(compat.tf, name), getattr(tf.compat.v1.image, name)) for name in V1_OPS),
    ],
)
def test_the_same_arguments_and_defaults(ours, theirs):
    def described(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert described(ours) == described(theirs)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize(
    ("source", "size"),
    [((1080, 1920), (224, 224)), ((4000, 3), (3001, 3)), ((2, 3001), (2, 4000))],
)
def test_resize_on_long_axes(source, size, antialias, method):
    x, options = noise((*source, 1)), {"method": method, "antialias": antialias}
    actual = cuops.resize(x, size, like="tensorflow", **options)
    assert_close(actual, tf.image.resize(x, size, **options))


@pytest.mark.parametrize("name", V1_OPS)
@pytest.mark.parametrize("align_corners", [False, True])
def test_v1_ops_on_long_axes(name, align_corners):
    for source, size in [((4000, 3), (3001, 3)), ((1, 701), (2, 4000))]:
        arguments = noise((1, *source, 1)), size, align_corners
        expected = getattr(tf.compat.v1.image, name)(*arguments)
        assert_close(getattr(compat.tf, name)(*arguments), expected)


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "area", "nearest", "gaussian"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_resize_takes_the_same_dtypes(dtype, method):
    arguments = noise((5, 6, 2), dtype), (4, 9), method
    try:
        expected = tf.image.resize(*arguments)
    except (tf.errors.OpError, TypeError):
        with pytest.raises(TypeError, match="images"):
            compat.tf.resize(*arguments)
    else:
        actual = compat.tf.resize(*arguments)
        assert actual.dtype == expected.numpy().dtype
        extent = np.ptp(arguments[0].astype("f8"))
        assert_close(actual.astype("f8"), tf.cast(expected, "float64"), extent)


@pytest.mark.parametrize("method", ["bilinear", "bicubic", "nearest", "lanczos3"])
def test_resize_grad_is_tensorflows_gradient(method):
    x, grad = tf.constant(noise((2, 9, 14, 3))), noise((2, 13, 5, 3), seed=1)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.image.resize(x, (13, 5), method)
    actual = cuops.resize_grad(grad, (9, 14), method=method, like="tensorflow")
    assert_close(actual, tape.gradient(y, x, tf.constant(grad)))
