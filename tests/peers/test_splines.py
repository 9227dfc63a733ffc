"""The drop-ins for SciPy and scikit-image: signatures, long axes, and the originals' defects."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

from cuops.compat import scipy, skimage
from cuops.resample.conventions.scipy import MODE_EDGES
from tests.peers.interop_dask.lazy import computed, lazy
from tests.samples import assert_same_bits, noise
from tests.signatures import parameters


def test_signatures():
    assert parameters(scipy.zoom) == parameters(ndimage.zoom)
    assert parameters(scipy.shift) == parameters(ndimage.shift)
    assert parameters(skimage.resize) == parameters(transform.resize)
    assert parameters(skimage.rescale) == parameters(transform.rescale)


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("mode", ["reflect", "wrap", "constant"])
@pytest.mark.parametrize(("shape", "size"), [((1080, 700), (224, 224)), ((4000, 3), (3001, 3))])
def test_long_axes(shape, size, mode, order):
    x = noise(shape)
    got, want = (module.resize(x, size, order, mode) for module in (skimage, transform))
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5, strict=True)


def test_scipy_loses_its_last_sample():
    x = np.arange(8.0)
    got, want = (module.zoom(x, 26 / 8) for module in (scipy, ndimage))
    np.testing.assert_allclose(got[:-1], want[:-1], rtol=0, atol=1e-12)
    assert (got[-1], want[-1]) == (7, 0)


def test_scipy_misses_the_inputs_of_a_short_axis_in_mode_reflect():
    x = np.array([0.0, 1.0])
    got, want = (module.zoom(x, 1.5, mode="reflect")[::2] for module in (scipy, ndimage))
    assert got.tolist() == [0, 1]
    assert np.abs(want - x).max() > 1e-4


def test_scipy_drops_grid_mode_for_complex_input():
    x, options = noise(9, "c16"), {"zoom": 2, "mode": "mirror", "grid_mode": True}
    want = ndimage.zoom(x.real, **options) + 1j * ndimage.zoom(x.imag, **options)
    np.testing.assert_allclose(scipy.zoom(x, **options), want, rtol=0, atol=1e-12)
    assert not np.allclose(ndimage.zoom(x, **options), want)


every_mode = pytest.mark.parametrize("mode", MODE_EDGES)


@every_mode
@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_shift_breaks_ties_as_scipy_does(mode, size):
    x, options = np.arange(1, size + 1), {"order": 0, "mode": mode, "cval": -2.5}
    for shift in [*np.arange(-12, 12.5, 0.5), 1e9 + 0.5, -1e15, 1e-17, -1e-17]:
        assert_same_bits(scipy.shift(x, shift, **options), ndimage.shift(x, shift, **options))


@every_mode
@pytest.mark.parametrize("order", range(1, 6))
def test_a_shift_of_any_length_has_scipys_digits(mode, order):
    x = noise((150, 24), "c16")
    for shift in (0.25, -3), (-11.5, 12), (40, -14.75), (-1000.125, 0):
        options = {"order": order, "mode": mode, "cval": 1 - 2j, "prefilter": shift[1] != -3}
        got, want = (module.shift(x, shift, **options) for module in (scipy, ndimage))
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-11, strict=True)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
@pytest.mark.parametrize("cval", [-2.5, 2.5, 1e12])
def test_a_shift_rounds_integers_as_scipy_does(dtype, cval):
    x, options = noise((20, 30), dtype), {"order": 1, "cval": cval}
    assert_same_bits(*[module.shift(x, (1.5, -2), **options) for module in (scipy, ndimage)])


@every_mode
@pytest.mark.parametrize("order", [0, 3])
def test_a_shift_in_chunks(mode, order):
    x, options = noise((300, 21, 2), "f8"), {"order": order, "mode": mode, "cval": 3}
    got = computed(scipy.shift(lazy(x, (128, 8, 1)), (140.25, -2, 0), **options))
    np.testing.assert_allclose(got, scipy.shift(x, (140.25, -2, 0), **options), rtol=0, atol=1e-13)
