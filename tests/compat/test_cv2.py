"""The arguments of `compat.cv2.resize`. tests/agreement compares its pixels with OpenCV's."""

import numpy as np
import pytest

import cuops
from cuops.compat import cv2
from tests.samples import assert_same_bits, noise

IMAGE = noise((12, 10, 3), "u1")


@pytest.mark.parametrize(
    ("shape", "result"),
    [((), (5, 7)), ((9,), (5, 7)), ((9, 1), (5, 7)), ((9, 4, 1), (5, 7)), ((9, 4, 6), (5, 7, 6))],
)
def test_the_width_comes_first_and_one_channel_loses_its_axis(shape, result):
    assert cv2.resize(np.ones(shape, "u1"), (7, 5)).shape == result


@pytest.mark.parametrize("dsize", [None, (0, 0), (0, 5), (-1, 5)])
def test_factors_stand_in_for_an_empty_size(dsize):
    assert cv2.resize(IMAGE, dsize, fx=0.25, fy=1.125).shape == (14, 2, 3)  # ties go to even


def test_a_size_overrules_the_factors():
    assert_same_bits(cv2.resize(IMAGE, (7, 5), fx=2, fy=3), cv2.resize(IMAGE, (7, 5)))


def test_an_unchanged_shape_is_a_copy_of_any_dtype():
    x = noise((12, 10), "u8")
    result = cv2.resize(x, None, fx=1.04, fy=0.97, interpolation=cv2.INTER_CUBIC)
    assert_same_bits(result, x)
    assert not np.shares_memory(result, x)


def test_blocks_cut_by_the_border_round_their_ties_to_even(backend):
    x = cuops.to_device(np.array([[0, 1, 0], [1, 0, 1], [2, 3, 7]], "u1"))
    result = cv2.resize(x, None, fx=0.5, fy=0.5)
    assert_same_bits(cuops.to_numpy(result), np.array([[1, 0], [2, 7]], "u1"))


@pytest.mark.parametrize("channel", [(), (1,)])
def test_a_fitting_dst_is_filled_and_returned(backend, channel):
    dst = cuops.to_device(np.zeros((5, 9, *channel), "u1"))[:, 1:8]
    assert cv2.resize(cuops.to_device(IMAGE[..., 0]), (7, 5), dst) is dst
    assert_same_bits(cuops.to_numpy(dst).reshape(5, 7), cv2.resize(IMAGE[..., 0], (7, 5)))


@pytest.mark.parametrize(("shape", "dtype"), [((7, 5, 3), "u1"), ((5, 7), "u1"), ((5, 7, 3), "f4")])
def test_another_dst_is_left_alone(shape, dtype):
    dst = np.zeros(shape, dtype)
    assert_same_bits(cv2.resize(IMAGE, (7, 5), dst), cv2.resize(IMAGE, (7, 5)))
    assert not dst.any()


@pytest.mark.parametrize(("width", "height"), [(10, 12), (7, 5)])
def test_dst_may_be_part_of_src(backend, width, height):
    x = cuops.to_device(IMAGE.copy())
    result = cv2.resize(x, (width, height), x[:height, :width])
    assert_same_bits(cuops.to_numpy(result), cv2.resize(IMAGE, (width, height)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"src": IMAGE[None]}, ValueError, "src must have shape.*like='opencv'"),
        ({"src": IMAGE[:0]}, ValueError, "src must have a height"),
        ({"src": np.ones(0)}, ValueError, "src must have a height"),
        ({"src": IMAGE > 0}, TypeError, "src must hold.*INTER_LINEAR, got bool"),
        ({"src": IMAGE.astype("i4")}, TypeError, "src must hold.*got int32"),
        ({"dsize": 5}, ValueError, r"dsize must be \(width, height\)"),
        ({"dsize": (3.0, 5.0)}, TypeError, "dsize takes integers"),
        ({"dsize": None}, ValueError, "got dsize=None, fx=0, fy=0"),
        ({"dsize": None, "fx": 0.05, "fy": 1}, ValueError, "fx=0.05"),
        ({"dsize": None, "fx": 1, "fy": 1e300}, ValueError, r"under 2\*\*31"),
        ({"dsize": None, "fx": np.nan, "fy": 1}, ValueError, "fx must be finite"),
        ({"interpolation": 7}, ValueError, "interpolation must be.*got 7"),
        ({"interpolation": "linear"}, TypeError, "interpolation"),
        ({"dst": cv2.INTER_CUBIC}, TypeError, "dst must be.*got int"),
        ({"dst": np.broadcast_to(np.uint8(0), (5, 7, 3))}, ValueError, "dst must be writeable"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        cv2.resize(**{"src": IMAGE, "dsize": (7, 5), **options})
