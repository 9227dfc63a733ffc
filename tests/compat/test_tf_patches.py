"""The drop-in for tf.image.extract_patches, without TensorFlow."""

import numpy as np
import pytest

import cuops
from cuops.compat import tf
from tests.patches.reference import call_of, extracted
from tests.samples import any_bits, assert_same_bits, noise

ONES = [1, 1, 1, 1]


def test_depth_runs_over_rows_then_columns_then_channels(backend):
    images = np.arange(12, dtype="i4").reshape(1, 2, 3, 2)
    patches = tf.extract_patches(images, [1, 2, 2, 1], ONES, ONES, "VALID")
    assert patches.tolist() == [[[[0, 1, 2, 3, 6, 7, 8, 9], [2, 3, 4, 5, 8, 9, 10, 11]]]]


def test_same_puts_the_odd_padding_last(backend):
    images = any_bits((2, 6, 7, 5), "f4")
    patches = tf.extract_patches(
        images=cuops.to_device(images),
        sizes=[1, 3, 2, 1],
        strides=[1, 2, 1, 1],
        rates=[1, 2, 1, 1],
        padding="SAME",
        name="patches",
    )
    call = call_of(images.shape, (1, 2), (3, 2), (2, 1), (2, 1), ((1, 2), (0, 1)))
    assert_same_bits(cuops.to_numpy(patches), extracted(images, call).reshape(2, 3, 7, 30))


@pytest.mark.parametrize(
    ("shape", "rows", "padding", "expected"),
    [
        ((1, 4, 4, 2), 5, "VALID", (1, 0, 2, 20)),
        ((1, 4, 4, 2), 7, "VALID", (1, 0, 2, 28)),
        ((1, 4, 4, 2), 9, "SAME", (1, 2, 2, 36)),
        ((0, 4, 4, 2), 2, "SAME", (0, 2, 2, 8)),
        ((1, 0, 4, 2), 2, "SAME", (1, 0, 2, 8)),
        ((1, 4, 4, 0), 2, "SAME", (1, 2, 2, 0)),
    ],
)
def test_large_patches_and_empty_axes(backend, shape, rows, padding, expected):
    patches = tf.extract_patches(noise(shape), [1, rows, 2, 1], [1, 2, 2, 1], ONES, padding)
    assert patches.shape == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": noise((4, 4, 2))}, r"images must have shape \(N, H, W, C\)"),
        ({"sizes": [2, 1, 1, 1]}, r"sizes must be \[1, rows, columns, 1\]"),
        ({"strides": [1, 1]}, r"strides must be \[1, rows, columns, 1\]"),
        ({"rates": 1}, r"rates must be \[1, rows, columns, 1\]"),
        ({"rates": [1, 0, 1, 1]}, "rates must be at least 1"),
        ({"padding": "same"}, "padding must be 'VALID' or 'SAME'"),
        ({"sizes": [1, 6, 1, 1]}, "sizes and rates must give a patch that fits"),
    ],
)
def test_bad_arguments_are_refused(backend, changes, message):
    arguments = {"sizes": ONES, "strides": ONES, "rates": ONES, "padding": "VALID"}
    with pytest.raises(ValueError, match=message):
        tf.extract_patches(**{"images": noise((1, 4, 4, 2)), **arguments, **changes})
