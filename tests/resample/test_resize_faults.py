"""Small inputs on which resizes are known to go wrong."""

import numpy as np
import pytest

import cuops
from cuops import resize
from tests.samples import assert_same_bits, noise

pytestmark = pytest.mark.usefixtures("backend")


def floats(*values):
    return np.array(values, "f4")


def test_coordinates_stay_exact_on_a_long_axis():
    thirds = 3 * resize((np.arange(30000) % 2).astype("f4"), 90000)
    assert np.abs(thirds - np.rint(thirds)).max() < 3e-6
    assert set(np.rint(thirds).tolist()) == {0, 1, 2, 3}


def test_nearest_is_not_off_by_one():
    assert resize(floats(0, 1, 2, 3), 6, method="nearest").tolist() == [0, 1, 1, 2, 3, 3]


def test_a_mask_is_not_shifted_against_its_image():
    assert resize(floats(*range(9)), 3, method="nearest").tolist() == [1, 4, 7]


def test_there_is_no_half_pixel_shift():
    assert resize(floats(0, 4, 8), 6).tolist() == [0, 1, 3, 5, 7, 8]


def test_an_axis_of_one():
    x = floats(10, 20, 40, 80)
    assert resize(x, 1, antialias=False).tolist() == [30]
    assert resize(x, 1, antialias=False, align_corners=True).tolist() == [10]


def test_a_constant_stays_constant():
    assert (resize(np.full((5, 5), 250, "u1"), (96, 96), method="lanczos3") == 250).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nothing_passes_through_a_zero_weight(bad):
    result = resize(floats(1, 2, bad, 4, 5), 15)
    np.testing.assert_array_equal(result[4:11], [2, *[bad] * 5, 4])
    assert np.isfinite(result).sum() == 10


def test_overshoot_saturates():
    result = resize(np.array([0, 0, 255, 255], "u1"), 8, method="cubic")
    assert result.tolist() == [0, 0, 0, 52, 203, 255, 255, 255]


def test_nothing_is_clamped_between_the_passes():
    assert resize(np.array([[0, 255], [255, 0]], "u1"), (4, 4), method="cubic")[1, 0] == 40


def test_nearest_keeps_integers_out_of_floats():
    x = np.array([2**24 + 1, 2**31 - 1], "i4")
    assert_same_bits(resize(x, 4, method="nearest"), x.repeat(2))


def test_a_view_gives_the_result_of_its_copy():
    x = noise((6, 8, 3), "u1")
    result = cuops.to_numpy(resize(cuops.to_device(x)[::-1, ::2], (4, 5)))
    assert_same_bits(result, resize(x[::-1, ::2].copy(), (4, 5)))


def test_channels_have_no_limit():
    x = np.broadcast_to(np.arange(513, dtype="f4"), (7, 7, 513))
    np.testing.assert_allclose(resize(x, (3, 3), method="area", axes=(0, 1)), x[:3, :3], rtol=1e-6)


@pytest.mark.parametrize(
    ("length", "scale", "size"), [(49, 2 / 49, 2), (7, 0.5, 4), (5, 0.5, 2), (5, 0.01, 1)]
)
def test_the_size_from_a_factor(length, scale, size):
    assert resize(noise(length), scale=scale).shape == (size,)


@pytest.mark.parametrize(("batch", "channels"), [(0, 2), (2, 0)])
def test_empty_axes(batch, channels):
    assert resize(noise((batch, 4, 4, channels)), (6, 6)).shape == (batch, 6, 6, channels)
