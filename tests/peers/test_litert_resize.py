"""`compat.tflite`'s resizes against LiteRT, on axes long enough for rounded positions to show."""

import numpy as np
import pytest

from cuops.compat import tflite
from tests.backends import HOST_BACKENDS
from tests.peers import litert
from tests.samples import assert_same_bits, noise

FLAGS = [(False, False), (True, False), (False, True)]

long_axes = pytest.mark.parametrize(
    ("source", "size"),
    [((480, 640), (224, 224)), ((7, 640), (9, 1920)), ((4000, 5), (3001, 8))],
)


@pytest.mark.parametrize("variant", litert.RESOLVERS)
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int16"])
@long_axes
def test_long_axes(backend, source, size, dtype, variant):
    x = noise((1, *source, 3), dtype)
    for flags in FLAGS if backend in HOST_BACKENDS else FLAGS[-1:]:
        expected = litert.resize("linear", x, size, *flags, variant)
        actual = tflite.resize_bilinear(x, size, *flags, variant=variant)
        if dtype == "float32":
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6, strict=True)
        else:
            assert_same_bits(actual, expected)


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8", "int16", "bool"])
@long_axes
def test_nearest_on_long_axes(source, size, dtype):
    x = noise((1, *source, 3), dtype)
    for flags in [*FLAGS, (True, True)]:
        expected = litert.resize("nearest", x, size, *flags)
        assert_same_bits(tflite.resize_nearest_neighbor(x, size, *flags), expected)
