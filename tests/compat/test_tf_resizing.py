"""What `compat.tf.resize` and the v1 ops do beyond the recorded outputs."""

import numpy as np
import pytest

from cuops.compat import tf
from tests.samples import assert_same_bits, noise


@pytest.mark.parametrize(
    ("source", "bounds", "size"),
    [((10, 20), (7, 7), (4, 7)), ((10, 20), (5, 5), (2, 5)), ((3, 2), (30, 30), (30, 20))],
)
def test_the_aspect_ratio_is_kept_with_ties_to_even(source, bounds, size):
    x = noise((*source, 3), "u1")
    assert_same_bits(tf.resize(x, bounds, preserve_aspect_ratio=True), tf.resize(x[None], size)[0])


def test_only_nearest_keeps_the_dtype(backend):
    x = noise((1, 4, 6, 3), "u1")
    assert_same_bits(tf.resize(x, (4, 6)), x.astype("f4"))
    assert_same_bits(tf.resize(x, (2, 3), "nearest"), x[:, 1::2, 1::2])
    assert_same_bits(tf.resize_nearest_neighbor(x, (2, 3)), x[:, ::2, ::2])


def test_a_nan_stays_where_it_has_weight():
    x = np.array([1, np.nan, 3], "f4").reshape(1, 1, 3, 1)
    for resize in (tf.resize_bilinear, tf.resize_bicubic):
        assert resize(x, (1, 5), align_corners=True).ravel()[::4].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((4, 4), {}, "images must have shape"),
        ((0, 4, 1), {}, "images must have a height"),
        ((4, 4, 1), {"size": 3}, "size must have two"),
        ((4, 4, 1), {"size": (0, 3)}, "size must be at least 1"),
        ((4, 4, 1), {"method": "triangle"}, "method must be one of"),
        ((1, 40, 1), {"preserve_aspect_ratio": True}, "size must leave"),
    ],
)
def test_bad_arguments_are_named(shape, options, message):
    with pytest.raises(ValueError, match=message):
        tf.resize(noise(shape), **{"size": (3, 3), **options})


@pytest.mark.parametrize("op", [tf.resize_bilinear, tf.resize_bicubic, tf.resize_nearest_neighbor])
def test_the_flags_exclude_each_other(op):
    with pytest.raises(ValueError, match="align_corners and half_pixel_centers"):
        op(noise((1, 4, 4, 1)), (3, 3), True, None, True)
