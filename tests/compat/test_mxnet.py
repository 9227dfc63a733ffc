"""MXNet's nearest upsampling."""

import numpy as np
import pytest

from cuops.compat import mxnet
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize("shape", [(3, 2), (4, 5, 3), (2, 3, 4, 5), (2, 1, 2, 3, 3)])
def test_repeats_the_last_two_axes(backend, shape):
    x = noise(shape)
    assert_same_bits(mxnet.upsampling_nearest(x, scale=3), np.kron(x, np.ones((3, 3), "f4")))


@pytest.mark.parametrize(
    ("shape", "scale", "error", "message"),
    [
        ((4,), 2, ValueError, "x must have shape"),
        ((2, 2), 0, ValueError, "scale must be at least 1"),
        ((2, 2), 1.5, TypeError, "scale takes integers"),
        ((2, 2), (2, 2), TypeError, "scale takes integers"),
    ],
)
def test_bad_arguments(shape, scale, error, message):
    with pytest.raises(error, match=message):
        mxnet.upsampling_nearest(np.zeros(shape), scale)
