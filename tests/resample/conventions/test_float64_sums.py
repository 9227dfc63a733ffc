"""Pillow, SciPy and scikit-image sum float32 in float64."""

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops.compat import scipy, skimage
from tests.emulator import emulated_gpu
from tests.pillow_reference import FILTERS, pillow_resize
from tests.samples import assert_same_bits

SIZES = [((45, 63), (15, 21)), ((90, 31), (30, 29)), ((12, 15), (36, 45)), ((20, 33), (20, 11))]


def spread(shape):
    """Values of many sizes, with zeros of both signs and subnormal numbers."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((*shape, 1)) * 10.0 ** rng.choice([-41, -20, 0, 0, 9], (*shape, 1))
    x[: shape[0] // 2] *= rng.random((shape[0] // 2, shape[1], 1)) < 0.02
    x[-4:] = 1e-41
    return x.astype("f4")


def test_pillow_keeps_ones(backend):
    assert cuops.resize(np.ones((3, 3), "f4"), (1, 1), like="pillow") == 1


@pytest.mark.parametrize("method", FILTERS)
@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_pillows_float32_has_every_bit(backend, shape, size, method):
    x = spread(shape)
    got = cuops.resize(x, size, method=method, like="pillow")
    assert_same_bits(got, pillow_resize(x, size, method))


def test_pillows_float32_in_a_box(backend):
    x, box = spread((45, 63)), (3.5, 2.25, 60, 41)
    got = cuops.preprocess([x], (15, 21), boxes=[box], like="pillow", channels_first=False)
    expected = Image.fromarray(x[..., 0]).resize((21, 15), box=box)
    assert_same_bits(got[0, ..., 0], np.asarray(expected))


@pytest.mark.parametrize(("shape", "size"), SIZES)
def test_nan_passes_no_zero_weight_of_pillows(backend, shape, size):
    x = np.zeros(shape, "f4")
    x[7, 7] = 1
    weights = cuops.resize(x, size, like="pillow")
    x[7, 7] = np.nan
    np.testing.assert_array_equal(np.isnan(cuops.resize(x, size, like="pillow")), weights != 0)


def test_scikit_image_keeps_a_masks_ones(backend):
    x = np.zeros((40, 40), "f4")
    x[8:32, 8:32] = 1
    assert skimage.resize(x, (23, 23)).astype("u1").sum() == 169


@pytest.mark.parametrize("order", [1, 3, 5])
def test_scipy_keeps_a_constant(backend, order):
    assert (scipy.zoom(np.full((40, 41), 0.1, "f4"), 0.6, order=order) == np.float32(0.1)).all()


@pytest.mark.parametrize("like", ["pillow", "scipy", "scikit-image"])
@pytest.mark.parametrize("method", ["linear", "cubic"])
@pytest.mark.parametrize("size", [(224, 224), (540, 960), (100, 1900), (1500, 2500)])
def test_cuda_resizes_in_one_launch(needs_emulator, like, method, size):
    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        x = cuops.to_device(np.zeros((1080, 1920), "f4"))
        cuops.resize(x, size, method=method, like=like)
    (name,) = [launch.name for launch in device.launches if "clip" not in launch.code]
    assert name.startswith("resize_")
    assert "double" in name or name.startswith("resize_splines")  # which has no other sums
