"""Errors name the argument at fault."""

import numpy as np
import pytest

import cuops
from cuops.compat import onnx, skimage, tf

IMAGES = np.ones((1, 4, 4, 1), "f4")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: cuops.resize(IMAGES, (2, 2), like="gimp"), "like"),
        (lambda: cuops.resize(IMAGES, scale=2, like="pillow"), "scale"),
        (lambda: cuops.resize(IMAGES, (2, 2), method=("linear",) * 2, like="jax"), "method"),
        (lambda: cuops.resize_grad(IMAGES.astype("i4"), (9, 9), like="opencv"), "grad"),
        (lambda: skimage.resize(IMAGES[0], (2, 2), anti_aliasing_sigma=1e308), "anti_aliasing"),
        (lambda: skimage.resize(IMAGES[0], np.array(2)), "output_shape"),
        (lambda: tf.max_pool_with_argmax(IMAGES, 2, 2, "VALID", np.ones((2, 2))), "data_format"),
        (lambda: onnx.max_unpool(IMAGES, None, kernel_shape=(2, 2)), "I must"),
    ],
)
def test_the_message_starts_with_the_argument(call, name):
    with pytest.raises((TypeError, ValueError), match=f"^{name}"):
        call()
