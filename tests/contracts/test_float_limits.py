"""Finite inputs at the ends of a float's range give a finite result wherever the exact one fits."""

import numpy as np
import pytest

import cuops
from cuops.compat import scipy
from tests.samples import BFLOAT16, assert_same_bits

LARGEST = {
    np.dtype("f4"): float(np.finfo("f4").max),
    np.dtype("f8"): float(np.finfo("f8").max),
    np.dtype("f2"): 65504.0,
    np.dtype(BFLOAT16): 2.0**128 - 2.0**120,
}
F4 = LARGEST[np.dtype("f4")]
TOLERANCE = {2: 2.0**-7, 4: 1e-5, 8: 1e-12}  # by item size, as a share of the largest float
WIDE = ["f4", "f8"]


def signs(shape, seed=0):
    """Runs of -1, 0 and 1, so that there are flat areas as well as steps."""
    coarse = np.random.default_rng(seed).integers(-1, 2, [-(-n // 3) for n in shape])
    return coarse[np.ix_(*[np.arange(n) // 3 for n in shape])].astype("f8")


def check(call, shares, dtype):
    """`call` is linear, so its result for `shares` of the largest float follows from the shares."""
    dtype = np.dtype(dtype)
    largest, tolerance = LARGEST[dtype], TOLERANCE[dtype.itemsize]
    with cuops.use_backend("numpy"):
        exact = call(shares)
    got = call((shares * largest).astype(dtype)).astype("f8") / largest
    fits, overflows = np.abs(exact) <= 1 + 1e-14, np.abs(exact) > 1 + tolerance
    assert fits.any()
    np.testing.assert_allclose(got[fits], exact[fits], rtol=0, atol=tolerance)
    np.testing.assert_array_equal(got[overflows], exact[overflows] * np.inf)
    assert not np.isnan(got).any()


@pytest.mark.parametrize("dtype", LARGEST, ids=str)
@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_a_no_data_value_stays(backend, method, dtype):
    check(lambda x: cuops.resize(x, (37, 37), method=method), -np.ones((100, 100)), dtype)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize(
    ("shape", "size", "axes"),
    [
        ((40, 50, 3), (17, 31), (0, 1)),
        ((20, 30, 3), (47, 61), (0, 1)),
        ((9, 40, 20), (23,), (1,)),
        ((5, 700), (3,), (1,)),
        ((12, 13, 14), (7, 20, 9), (0, 1, 2)),
    ],
)
def test_only_a_true_overshoot_is_infinite(backend, shape, size, axes, dtype):
    check(lambda x: cuops.resize(x, size, method="lanczos3", axes=axes), signs(shape), dtype)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize(
    "like", ["pillow", "scipy", "scikit-image", "opencv", "torch", "tensorflow", "jax"]
)
def test_a_no_data_value_stays_under_a_librarys_weights(backend, like, dtype):
    x = np.full((30, 30), np.finfo(dtype).min)
    got = cuops.resize(x, (11, 11), method="cubic", like=like)
    np.testing.assert_allclose(got, x[:11, :11], rtol=1e-5)


def test_a_no_data_value_as_the_fill(backend):
    x = np.full((9, 9), np.finfo("f8").min)
    got = scipy.zoom(x, 2, mode="grid-constant", cval=x[0, 0], grid_mode=True)
    np.testing.assert_allclose(got, x[0, 0], rtol=1e-12)


def test_both_parts_of_a_complex_number(backend):
    got = cuops.resize(np.full((30, 30), F4 - F4 * 1j, "c8"), (11, 11), method="cubic")
    np.testing.assert_allclose([got.real, -got.imag], F4, rtol=1e-5)


def test_integers_saturate(backend):
    x = np.full((100, 100), -F4, "f4")
    assert (cuops.resize(x, (137, 137), method="cubic", dtype="i2") == -32768).all()


@pytest.mark.parametrize("dtype", WIDE)
def test_gradients(backend, dtype):
    check(lambda g: cuops.resize_grad(g, (15, 20), method="cubic"), signs((20, 31)), dtype)


@pytest.mark.parametrize("dtype", [*WIDE, BFLOAT16], ids=str)
def test_preprocess(backend, dtype):
    def call(x):
        return cuops.preprocess([x], (23, 29), method="cubic", flip=True)

    check(call, signs((50, 70, 3)), dtype)


@pytest.mark.parametrize("dtype", [*WIDE, BFLOAT16], ids=str)
@pytest.mark.parametrize(
    ("reduce", "weights"),
    [("mean", None), ("mean", "hann"), ("mean", np.arange(1, 37).reshape(6, 6)), ("sum", None)],
)
def test_folding(backend, reduce, weights, dtype):
    def call(patches):
        return cuops.fold_patches(patches, (20, 26), stride=2, reduce=reduce, weights=weights)

    patches = cuops.extract_patches(signs((20, 26)), 6, stride=2)
    check(call, patches if reduce == "mean" else signs(patches.shape), dtype)


def test_other_pixels_keep_their_bits_in_any_layout(backend):
    def resized(image):
        return cuops.resize(image, (70, 300), method="cubic")

    x = np.random.default_rng(0).random((150, 400, 3), "f4")
    plain = resized(x)
    x[:40, :50], x[90, 90], x[20, 20] = -F4, np.inf, np.nan
    got, touched = resized(x), ~(resized(np.where(np.abs(x) < 2, 0, np.nan).astype("f4")) == 0)
    assert_same_bits(got[~touched], plain[~touched])
    assert np.isnan(got[9, 15]).all()
    assert np.isinf(got[42, 67]).all()
    assert np.isfinite(got[:5, :30]).all()
    np.testing.assert_array_equal(resized(np.asfortranarray(x)), got)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("size", [(9, 11, 13), (40, 11, 13), (11, 31, 9), (30, 33, 35)])
@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (2, 0, 1)])
def test_a_volume_has_the_same_bits_in_any_order(order, size, dtype):
    x = (signs((24, 26, 28)) * np.finfo(dtype).max).astype(dtype)
    turned = x.transpose(order).copy().transpose(np.argsort(order))
    got, expected = (cuops.resize(v, size, method="cubic", axes=(0, 1, 2)) for v in (turned, x))
    assert_same_bits(got, expected)
