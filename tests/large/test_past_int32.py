"""Arrays of more than 2**31 elements pass through the NumPy backend."""

import numpy as np
import pytest

import cuops
from tests.samples import assert_same_bits, noise

HEIGHT, WIDTH = 46_400, 46_400
STRIP = 16  # rows

#: The first rows of the strips at the start, around element 2**31 and at the end.
TOPS = (0, (2**31 // WIDTH - STRIP // 2) // 4 * 4, HEIGHT - STRIP)


def patterned(height, width, limit=256):
    """Noise with a prime period, so that a position that wraps around finds other values."""
    period = noise((1_000_003,), "u1") & np.uint8(limit - 1)
    return np.resize(period, (height, width))


@pytest.fixture(scope="module")
def image():
    assert TOPS[1] * WIDTH < 2**31 < (TOPS[1] + STRIP) * WIDTH < TOPS[2] * WIDTH
    return patterned(HEIGHT, WIDTH)


def test_resize_reads_past_the_limit(image):
    result = cuops.resize(image, (HEIGHT // 4, WIDTH // 4), method="area")
    for top in TOPS:
        means = image[top : top + STRIP].reshape(-1, 4, WIDTH // 4, 4).mean((1, 3))
        assert_same_bits(result[top // 4 :][: STRIP // 4], np.rint(means).astype("u1"))


def test_resize_writes_past_the_limit(image):
    small = image[: HEIGHT // 4, : WIDTH // 4]
    result = cuops.resize(small, (HEIGHT, WIDTH), method="nearest")
    for top in TOPS:
        expected = small[top // 4 :][: STRIP // 4].repeat(4, 0).repeat(4, 1)
        assert_same_bits(result[top : top + STRIP], expected)


def test_patches_and_their_fold(image):
    patches = cuops.extract_patches(image, (4, 32), stride=(4, 32))
    for top in TOPS:
        expected = image[top : top + STRIP].reshape(-1, 4, WIDTH // 32, 32).swapaxes(1, 2)
        assert_same_bits(patches[top // 4 :][: STRIP // 4], expected)
    folded = cuops.fold_patches(patches, image.shape, stride=(4, 32))
    for top in TOPS:
        assert_same_bits(folded[top : top + STRIP], image[top : top + STRIP])


def test_unpooling(image):
    values, indices = image[: HEIGHT // 2, : WIDTH // 2], patterned(HEIGHT // 2, WIDTH // 2, 4)
    result = cuops.max_unpool(values, indices, 2)
    for top in TOPS:
        rows = slice(top // 2, (top + STRIP) // 2)
        for tap in range(4):
            expected = values[rows] * (indices[rows] == tap)
            assert_same_bits(result[top + tap // 2 : top + STRIP : 2, tap % 2 :: 2], expected)
