"""`like="opencv"` on batches, layouts and gradients. tests/agreement has the real library."""

import numpy as np
import pytest

import cuops
from cuops.compat import cv2
from cuops.resample.conventions.opencv import METHODS
from tests.samples import DTYPES, any_bits, assert_same_bits, noise


def resize(x, size, method=None, **options):
    return cuops.resize(x, size, method=method, like="opencv", **options)


@pytest.mark.parametrize(
    ("method", "size"),
    [(None, (7, 23)), ("linear-exact", (7, 23)), ("lanczos4", (7, 23)), ("area", (6, 6))],
)
def test_each_image_of_any_layout_gets_its_own_bytes(backend, method, size):
    batch = noise((2, 12, 18, 3), "u1")
    with cuops.use_backend("numpy"):
        alone = np.stack([resize(image, size, method) for image in batch])
    assert_same_bits(resize(batch, size, method), alone)
    planes = resize(batch.transpose(0, 3, 1, 2), size[::-1], method, axes=(-1, -2))
    assert_same_bits(planes.transpose(0, 2, 3, 1), alone)


@pytest.mark.parametrize(("channels", "mean"), [(1, 1), (2, 0), (3, 1), (4, 1), (5, 0)])
def test_halving_rounds_ties_by_the_number_of_channels(channels, mean):
    x = np.broadcast_to(np.eye(2, dtype="u1"), (3, channels, 2, 2))
    for method in ("linear", "area"):
        assert (resize(x, (1, 1), method, axes=(2, 3)) == mean).all()
    assert (resize(x, (1, 1), "linear-exact", axes=(2, 3)) == (channels != 5)).all()


@pytest.mark.parametrize("block", [(2, 3), (2, 7), (10, 10), (4, 8), (300, 300)])
def test_a_block_sum_is_multiplied_in_float32(backend, block):
    count = 2 if block[0] > 10 else 12
    x = noise((count, block[0], count, block[1]), "u1")
    product = x.sum(axis=(1, 3)).astype("f4") * (1 / np.float32(np.prod(block)))
    result = resize(x.reshape(count * block[0], -1), (count, count), "area")
    assert_same_bits(result, np.rint(product).astype("u1"))


@pytest.mark.parametrize("dtype", ["i1", "u2"])
def test_linear_exact_holds_the_ends_of_the_range(backend, dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        result = resize(np.full((5, 7), value, dtype), (11, 4), "linear-exact")
        assert_same_bits(result, np.full((11, 4), value, dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(dtype):
    x = any_bits((3, 5), dtype)
    assert_same_bits(resize(x, (2, 2), "nearest"), x[:2][:, [0, 2]])
    assert_same_bits(resize(x, (2, 2), "nearest-exact"), x[::2][:, [1, 3]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(4, 5), (13, 7), (3, 4), (8, 10)])
def test_the_gradient_is_the_adjoint(method, size):
    x, grad = noise((8, 10), "f8"), noise(size, "f8", seed=1)
    back = cuops.resize_grad(grad, x.shape, method=method, like="opencv")
    assert np.vdot(resize(x, size, method), grad) == pytest.approx(np.vdot(x, back), rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_nan_stays_in_its_row_where_the_height_is_kept(method):
    x = noise((9, 6))
    x[4] = np.nan
    assert np.array_equal(np.isnan(resize(x, (9, 11), method)).any(axis=1), np.arange(9) == 4)


def test_another_dtype_holds_the_rounded_result():
    x = noise((9, 6, 3), "u1")
    assert_same_bits(resize(x, (5, 13), dtype="f4"), resize(x, (5, 13)).astype("f4"))


@pytest.mark.parametrize(
    ("dtype", "options", "error", "message"),
    [
        ("u1", {"method": "lanczos3"}, ValueError, "method must be.*'lanczos4'"),
        ("u1", {"antialias": True}, ValueError, "antialias must be False"),
        ("u1", {"align_corners": True}, ValueError, "align_corners must be False"),
        ("u1", {"size": (2, 2, 2)}, ValueError, "axes must be 2"),
        ("i4", {}, TypeError, "x must hold floats or uint8.*got int32"),
        ("u4", {"method": "linear-exact"}, TypeError, "got uint32"),
    ],
)
def test_what_opencv_lacks_is_refused(dtype, options, error, message):
    with pytest.raises(error, match=message):
        resize(noise((4, 4, 3), dtype), **{"size": (3, 3), **options})


def test_cubic_bytes_are_the_wheels_unless_ipp_is_off(backend):
    x = np.array([[0, 0, 50, 50]] * 4, "u1")
    with_ipp, without = [[0, 0, 25, 56, 50]] * 4, [[0, 0, 25, 55, 50]] * 4
    assert resize(x, (4, 5), "cubic").tolist() == with_ipp
    assert cv2.resize(x, (5, 4), interpolation=cv2.INTER_CUBIC).tolist() == with_ipp
    assert cuops.resize(x, (4, 5), method="cubic", like="opencv-noipp").tolist() == without
    assert cv2.resize(x, (5, 4), interpolation=cv2.INTER_CUBIC, ipp=False).tolist() == without
    assert resize(x[:3], (3, 5), "cubic").tolist() == without[:3]  # too short for IPP


@pytest.mark.parametrize("like", ["opencv", "opencv-noipp"])
def test_identify_tells_the_builds_apart(like):
    x = noise((20, 30, 3), "u1")
    best = cuops.identify_resize(x, cuops.resize(x, (13, 17), method="cubic", like=like))[0]
    assert best.options == {"like": like, "method": "cubic"}
