"""`like="scipy"` and `like="scikit-image"`."""

import numpy as np
import pytest

import cuops
from cuops.resample.conventions.scipy import ORDERS
from cuops.resample.conventions.skimage import ResizeImages
from cuops.resample.primitives import Clipped
from tests.samples import BFLOAT16, DTYPES, any_bits, assert_same_bits, noise

both = pytest.mark.parametrize("like", ["scipy", "scikit-image"])


@pytest.mark.parametrize("method", list(ORDERS)[1:])
def test_a_spline_reproduces_polynomials_of_its_order(method):
    def curve(count):
        return np.linspace(-1, 1, count) ** ORDERS[method]

    got = cuops.resize(curve(201), 333, method=method, like="scipy")
    np.testing.assert_allclose(got[90:-90], curve(333)[90:-90], rtol=0, atol=1e-13)


def test_an_output_on_an_input_reads_no_other(backend):
    x = noise(40)
    x[7] = np.nan
    np.testing.assert_array_equal(cuops.resize(x, 79, like="scipy")[::2], x)


def test_scipy_rounds_ties_away_even_for_a_float_result(backend):
    x = np.array([-1, 0, 1], np.int8)
    for dtype in (None, "f4"):
        got = cuops.resize(x, 5, method="linear", like="scipy", dtype=dtype)
        assert got.tolist() == [-1, -1, 0, 1, 1]


@both
def test_each_image_gets_what_it_gets_alone_in_both_layouts(backend, like):
    steps = noise((3, 9, 7, 2)).round() * np.array([1, 0.25, 0.5], "f4")[:, None, None, None]
    options = {"size": (13, 5), "method": "cubic", "like": like}
    with cuops.use_backend("numpy"):
        alone = np.stack([cuops.resize(image, **options) for image in steps])
    planar = cuops.resize(np.moveaxis(steps, -1, 1), axes=(2, 3), **options)
    for got in (cuops.resize(steps, **options), np.moveaxis(planar, 1, -1)):
        np.testing.assert_allclose(got, alone, rtol=0, atol=1e-6)


@pytest.mark.parametrize("dtype", ["u1", "f2", BFLOAT16, "f8"], ids=str)
def test_the_clip_keeps_each_image_in_its_range(backend, dtype):
    x = np.array([[10, 10, 90, 90], [20, 20, 30, 30]]).astype(dtype)[..., None]
    got = cuops.resize(x, (11,), method="cubic", like="scikit-image").astype("f8")
    assert got.min(axis=(1, 2)).tolist() == [10, 20]
    assert got.max(axis=(1, 2)).tolist() == [90, 30]


def test_real_input_keeps_no_imaginary_part_through_the_clip():
    got = cuops.resize(
        np.array([1.0, 1, 2, 2]), 9, method="cubic", like="scikit-image", dtype="c16"
    )
    assert (got.real.min(), got.real.max(), got.imag.any()) == (1, 2, False)


def test_weights_that_cannot_overshoot_need_no_clip():
    plans = [ResizeImages(n, True, 0).plan((0,), (9,), (4,), "uint8", "uint8") for n in (1, 3)]
    assert [isinstance(plan, Clipped) for plan in plans] == [False, True]


@both
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_nearest_keeps_every_bit(like, dtype):
    x = any_bits((3,), dtype)
    assert_same_bits(cuops.resize(x, 6, method="nearest", like=like), x.repeat(2))


@both
@pytest.mark.parametrize("method", ORDERS)
def test_the_gradient_is_the_adjoint(like, method):
    x, grad = noise((23, 9), "f8") + 0j, noise((10, 14), "f8", seed=1)
    x[0, 0] += 9j  # a wide range, so that nothing is clipped
    x[-1, -1] -= 9j
    options = {"method": method, "like": like}
    forward = np.vdot(cuops.resize(x, grad.shape, **options).real, grad)
    assert forward == pytest.approx(np.vdot(x.real, cuops.resize_grad(grad, x.shape, **options)))


@pytest.mark.parametrize(
    ("like", "name", "value"),
    [
        ("scipy", "antialias", True),
        ("scipy", "method", "lanczos3"),
        ("scikit-image", "align_corners", True),
        ("scikit-image", "method", "area"),
    ],
)
def test_what_the_library_lacks_is_refused(like, name, value):
    with pytest.raises(ValueError, match=f"{name} must be .* under like='{like}'"):
        cuops.resize(noise((4, 4)), (3, 3), like=like, **{name: value})
