"""`pad_mode` beside `scipy.ndimage` and MONAI, and under Dask."""

import numpy as np
import pytest
from monai.data import MetaTensor
from monai.transforms import Spacing
from scipy import ndimage

import cuops
from tests.peers.interop_dask.lazy import computed, lazy
from tests.samples import assert_same_bits, noise

MODES = {
    "constant": "grid-constant",
    "edge": "nearest",
    "reflect": "mirror",
    "symmetric": "reflect",
}
every_mode = pytest.mark.parametrize("mode", MODES)


@every_mode
@pytest.mark.parametrize(("method", "order"), [("nearest", 0), ("linear", 1)])
def test_it_equals_an_affine_transform(mode, method, order):
    rng, value = np.random.default_rng(0), 2.5 * (mode == "constant")
    for seed in range(20):
        x, size = noise(rng.integers(1, 12, 3), "f8", seed), rng.integers(1, 12, 3).tolist()
        scale, translation = rng.uniform(0.3, 3, 3), rng.normal(0, (1, 5, 100))
        offset = (0.5 - translation) / scale - 0.5
        expected = ndimage.affine_transform(
            x, 1 / scale, offset, size, None, order, MODES[mode], value
        )
        options = {"method": method, "antialias": False, "pad_mode": mode, "pad_value": value}
        result = cuops.scale_and_translate(x, size, scale, translation, **options)
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-12)


@every_mode
@pytest.mark.parametrize(("method", "dtype"), [("nearest", "i8"), ("cubic", "f8"), ("area", "c16")])
def test_chunks_give_the_whole_result(mode, method, dtype):
    x, options = noise((37, 29, 2), dtype), {"method": method, "pad_mode": mode}
    value = {"i8": 2**62 + 1, "f8": -3, "c16": 1 - 2j}[dtype] * (mode == "constant")
    for function, array, extra in (
        (cuops.scale_and_translate, x, {"pad_value": value}),
        (cuops.scale_and_translate_grad, x.astype("c16"), {}),
    ):
        arguments = (45, 41), (0.6, 1.7), (12.25, -20)
        expected = function(array, *arguments, **options, **extra)
        result = computed(function(lazy(array, (16, 11, 2)), *arguments, **options, **extra))
        if expected.dtype.kind == "i":
            assert_same_bits(result, expected)
        else:
            np.testing.assert_allclose(result, expected, rtol=1e-12, atol=1e-12)


def test_an_exact_spacing_equals_monais_and_leaves_no_zero_edge():
    rng, zero_edges = np.random.default_rng(0), 0
    for seed in range(60):
        air = 100 * noise(rng.integers(4, 20, 3), "f4", seed) - 1000
        old, new = rng.uniform(0.5, 3, (2, 3))
        expected = Spacing(new)(MetaTensor(air[None], affine=np.diag([*old, 1])))[0].numpy()
        scale = old / new
        size = np.rint((np.array(air.shape) - 1) * scale + 1).astype(int).tolist()
        grid = size, scale, 0.5 - 0.5 * scale
        result = cuops.scale_and_translate(air, *grid, antialias=False, pad_mode="edge")
        np.testing.assert_allclose(result, expected, rtol=0, atol=1e-3, strict=True)
        assert result.max() < -899
        zero_edges += not cuops.scale_and_translate(air, *grid, antialias=False).all()
    assert zero_edges >= 10  # so the cases do need a pad_mode
