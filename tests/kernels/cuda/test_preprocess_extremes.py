"""Values and boxes of `preprocess` that ordinary arithmetic would get wrong."""

import numpy as np
import pytest
from PIL import Image

import cuops
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_nearest_keeps_every_bit(backend, dtype, channels_first):
    image = noise((20, 40, 3), dtype)
    bits = image.view(f"u{image.itemsize}")
    signalling_nan = np.array(np.inf, dtype).view(bits.dtype) + 1
    bits[::2, ::3], bits[1::2, 1::3] = signalling_nan, 1  # and the least subnormal
    (actual,) = cuops.preprocess(
        [image], (40, 80), method="nearest", flip=True, channels_first=channels_first
    )
    expected = bits.repeat(2, 0).repeat(2, 1)[:, ::-1]
    expected = expected.transpose(2, 0, 1) if channels_first else expected
    np.testing.assert_array_equal(actual.view(bits.dtype), expected)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4"])
@pytest.mark.parametrize("method", ["nearest", "box", "bilinear"])
def test_a_box_that_collapses_onto_the_far_edge_equals_pillow(backend, method, dtype):
    image = np.arange(1, 121, dtype=dtype).reshape(10, 12)
    boxes = [(12 - 1e-9, 2, 12, 9), (1, 10 - 1e-9, 7, 10)]
    batch = cuops.preprocess(
        [image[..., None]], (3, 4), boxes=boxes, box_index=0, method=method, like="pillow"
    )
    for actual, box in zip(batch, boxes, strict=True):
        expected = Image.fromarray(image).resize((4, 3), Image.Resampling[method.upper()], box)
        np.testing.assert_allclose(actual[..., 0], expected, rtol=1e-6)


def test_pillow_keeps_an_axis_whose_length_float32_rounds(emulator):
    from tests.emulator import host_view

    image = noise((1, 2**24 + 1, 1), "u1")
    emulator.blocks = lambda total: [total - 1]
    batch = cuops.preprocess([cuops.to_device(image)], image.shape[:2], like="pillow")
    assert_same_bits(host_view(batch)[0, :, -1:], image[:, -1:])
