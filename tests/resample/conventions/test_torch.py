"""`like="torch"`: what the agreement rows leave out."""

import numpy as np
import pytest

import cuops
from tests.samples import DTYPES, any_bits, assert_same_bits, noise

OPTIONS = [
    {"method": "nearest"},
    {"method": "nearest-exact"},
    {"method": "area"},
    {"method": "linear", "align_corners": True},
    {"method": "cubic"},
    {"method": "lanczos"},
]


def resize(x, size, **options):
    return cuops.to_numpy(cuops.resize(cuops.to_device(x), size, like="torch", **options))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_default_is_nearest_and_keeps_every_bit(dtype):
    x = any_bits((5,), dtype)
    assert_same_bits(resize(x, 3), x[[0, 1, 3]])


def test_antialias_is_off_by_default(backend):
    x = np.float32([[0, 0, 8, 8]] * 2)
    np.testing.assert_array_equal(resize(x, (2, 2), method="linear"), [[0, 8]] * 2)


def test_area_is_the_plain_mean_of_the_inputs_touched(backend):
    np.testing.assert_allclose(resize(np.float32([0, 2, 8]), 2, method="area"), [1, 5])


def test_a_batch_in_any_layout_gives_each_image_its_own_bytes(backend):
    x = noise((2, 13, 9, 5), "u1")
    batch = resize(x, (6, 14), method="cubic", axes=(1, 2))
    planes = resize(x.transpose(0, 3, 1, 2), (14, 6), method="cubic", axes=(3, 2))
    assert_same_bits(planes.transpose(0, 2, 3, 1), batch)
    assert_same_bits(resize(x[1, ..., 4], (6, 14), method="cubic"), batch[1, ..., 4])


def test_a_float_result_holds_the_rounded_bytes():
    x = noise((7, 9), "u1")
    floats = resize(x, (11, 4), method="cubic", dtype="f4")
    assert_same_bits(floats, resize(x, (11, 4), method="cubic").astype("f4"))


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: options["method"])
def test_the_gradient_is_the_adjoint(backend, options):
    x, grad = noise((9, 7)), noise((4, 12), seed=1)
    back = cuops.resize_grad(cuops.to_device(grad), x.shape, like="torch", **options)
    forward = np.vdot(resize(x, grad.shape, **options), grad)
    assert np.vdot(x, cuops.to_numpy(back)) == pytest.approx(forward, rel=1e-5)


@pytest.mark.parametrize(
    ("rank", "dtype", "options", "error", "message"),
    [
        (2, "f4", {"method": "box"}, ValueError, "method must be one of"),
        (4, "f4", {}, ValueError, "axes must be 1 or 2 or 3"),
        (3, "f4", {"method": "cubic"}, ValueError, "axes must be 2"),
        (2, "f4", {"antialias": True}, ValueError, "antialias must be False"),
        (1, "f4", {"method": "linear", "antialias": True}, ValueError, "antialias must be False"),
        (2, "f4", {"method": "lanczos", "antialias": False}, ValueError, "antialias must be True"),
        (2, "f4", {"method": "lanczos", "align_corners": True}, ValueError, "align_corners must"),
        (2, "f4", {"align_corners": True}, ValueError, "align_corners must"),
        (2, "u1", {"method": "area"}, TypeError, "x must hold floats for"),
        (3, "u1", {"method": "linear"}, TypeError, "x must hold floats for"),
        (2, "i2", {"method": "linear"}, TypeError, "x must hold floats or uint8"),
    ],
)
def test_what_torch_lacks_is_refused(rank, dtype, options, error, message):
    with pytest.raises(error, match=message):
        resize(np.zeros((2,) * rank, dtype), (3,) * rank, **options)
