"""The drop-ins for SciPy and scikit-image: signatures, long axes, and the originals' defects."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import transform

from cuops.compat import scipy, skimage
from tests.samples import noise
from tests.signatures import parameters


def test_signatures():
    assert parameters(scipy.zoom) == parameters(ndimage.zoom)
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
