"""TensorFlow's ScaleAndTranslate and its gradient, without TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.compat import tf
from tests.samples import assert_same_bits, noise

#: TensorFlow 2.22's result for 0, 8, 1, 5, 2 with scale 0.7 and translation 0.2.
EXPECTED = {
    "lanczos1": [0.665985, 5.357718, 3.914378, 2.090604, 0.0],
    "lanczos3": [1.862878, 4.911629, 3.03885, 2.739741, 0.0],
    "lanczos5": [2.065632, 4.91128, 2.926487, 3.028958, 0.0],
    "gaussian": [1.957267, 4.527837, 3.45112, 2.593448, 0.0],
    "box": [0.0, 4.5, 5.0, 2.0, 0.0],
    "triangle": [1.666667, 4.851851, 3.448276, 2.45, 0.0],
    "keyscubic": [1.513694, 4.972287, 3.301611, 2.397297, 0.0],
    "mitchellcubic": [1.822932, 4.712288, 3.3177, 2.525714, 0.0],
}
PLAIN = {"size": (2, 2), "scale": (1, 1), "translation": (0, 0)}


@pytest.mark.parametrize("kernel_type", EXPECTED)
def test_values_from_tensorflow(backend, kernel_type):
    row = np.array([0, 8, 1, 5, 2], "u1").reshape(1, 1, 5, 1)
    result = tf.scale_and_translate(row, (1, 5), (1, 0.7), (0, 0.2), kernel_type.upper())
    assert (result.shape, result.dtype) == ((1, 1, 5, 1), "f4")
    np.testing.assert_allclose(result.ravel(), EXPECTED[kernel_type], rtol=0, atol=1e-5)


def test_positions_are_float32_on_a_long_axis(backend):
    x, scale = noise((4000,)), 3001 / 4000
    centres = np.arange(0.5, 3001, dtype="f4") * (1 / np.float32(scale))
    expected = np.interp(centres, np.arange(0.5, 4000), x)
    images = x.reshape(1, -1, 1, 1)
    result = tf.scale_and_translate(images, (3001, 1), (scale, 1), (0, 0), "triangle", False)
    np.testing.assert_allclose(result.ravel(), expected, rtol=0, atol=1e-6)
    exact = cuops.scale_and_translate(x, 3001, scale, 0, antialias=False)
    assert np.abs(exact - expected).max() > 1e-4


@given(
    st.tuples(*[st.integers(1, 14)] * 4),
    st.tuples(*[st.floats(0.2, 4)] * 2),
    st.tuples(*[st.floats(-3, 3)] * 2),
    st.sampled_from(list(EXPECTED)),
    st.booleans(),
)
def test_gradient_is_the_adjoint(backend, sizes, scale, translation, kernel_type, antialias):
    x, grads = noise((2, *sizes[:2], 3)), noise((2, *sizes[2:], 3), seed=1)
    forward = tf.scale_and_translate(x, sizes[2:], scale, translation, kernel_type, antialias)
    back = tf.scale_and_translate_grad(grads, x, scale, translation, kernel_type, antialias)
    assert (back.shape, back.dtype) == (x.shape, x.dtype)
    assert np.vdot(x, back.astype("f8")) == pytest.approx(np.vdot(forward.astype("f8"), grads))


@pytest.mark.parametrize(
    ("scale", "translation"), [(1e-44, 0), (1e-38, 0), (1, 1e300), (1, -1e30), (1, 9)]
)
def test_samples_outside_the_input_are_zero(backend, scale, translation):
    result = tf.scale_and_translate(noise((1, 3, 3, 1)), (2, 2), (1, scale), (0, translation))
    assert_same_bits(result, np.zeros((1, 2, 2, 1), "f4"))


def test_none_means_the_default():
    x = noise((1, 5, 5, 1))
    arguments = x, (3, 3), (0.6, 0.6), (0, 0)
    expected = tf.scale_and_translate(*arguments, "lanczos3", True)
    assert_same_bits(tf.scale_and_translate(*arguments, None, None, "label"), expected)
    assert_same_bits(tf.scale_and_translate(*arguments), expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"images": np.zeros((3, 3, 1))}, ValueError, "images must have shape"),
        ({"images": np.zeros((1, 0, 3, 1))}, ValueError, "a height and a width of at least 1"),
        ({"images": np.zeros((1, 3, 3, 1), "c8")}, TypeError, "the dtype of images must be one of"),
        ({"size": 2}, ValueError, "size must have two values"),
        ({"size": (0, 2)}, ValueError, "size must be at least 1"),
        ({"scale": (1, 0)}, ValueError, "scale must be finite and above 0"),
        ({"scale": (1, 1e-60)}, ValueError, "scale must be above 0 as a float32"),
        ({"translation": (0, 0, 0)}, ValueError, "translation must have two values"),
        ({"kernel_type": "linear"}, ValueError, "kernel_type must be one of"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        tf.scale_and_translate(**{"images": np.zeros((1, 3, 3, 1)), **PLAIN, **change})


def test_bad_gradient_arguments():
    x = noise((1, 3, 3, 1))
    with pytest.raises(TypeError, match="the dtype of grads must be one of float32, got float64"):
        tf.scale_and_translate_grad(x.astype("f8"), x, (1, 1), (0, 0))
    with pytest.raises(ValueError, match="original_image must have shape"):
        tf.scale_and_translate_grad(x, x[0], (1, 1), (0, 0))
    with pytest.raises(ValueError, match="scale must be finite and above 0"):
        tf.scale_and_translate_grad(x, x, (1, -1), (0, 0))
