"""The derivatives of `scale_and_translate` by its scale and translation, against differences."""

import numpy as np
import pytest

import cuops
from cuops.core.cache import CACHE
from cuops.core.dispatch import run
from cuops.core.request import Batched
from cuops.resample import api
from cuops.resample.filters import METHODS
from cuops.resample.motion import Moving
from tests.samples import noise

PLACES = (("scale", 0), ("scale", 1), ("translation", 0), ("translation", 1))
PAD_MODES = [None, "constant", "edge", "reflect", "symmetric"]
STEP = 1e-7


def moving(x, size, method="linear", antialias=True, pad_mode=None, pad_value=0):
    settings = method, antialias, pad_mode, pad_value, (0, 1), None
    return Moving(api._translate_request(x, size, 1, 0, *settings), PLACES)


def result(request, x, values):
    return run(request, x, *map(np.asarray, values))


def assert_slopes(x, size, values, indices=range(4), tolerance=1e-5, **options):
    values, request = np.array(values, float), moving(x, size, **options)

    def at(values):
        with cuops.use_backend("numpy"):
            return cuops.scale_and_translate(x, size, *values.reshape(2, 2), axes=(0, 1), **options)

    for index in indices:
        step = STEP * np.eye(4)[index]
        expected = (at(values + step) - at(values - step)) / (2 * STEP)
        actual = result(request.slope(index), x, values)
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("pad_mode", PAD_MODES)
@pytest.mark.parametrize("method", METHODS)
def test_slopes_are_the_limits_of_differences(method, pad_mode):
    rng = np.random.default_rng(METHODS.index(method))
    for antialias in True, False:
        x, size = noise((*rng.integers(1, 12, 2), 2), "f8"), tuple(rng.integers(5, 30, 2))
        values = rng.uniform([0.2, 1, -3, -3], [1, 3, 14, 3])
        options = {"pad_mode": pad_mode, "pad_value": 5 * (pad_mode == "constant")}
        assert_slopes(x, size, values, method=method, antialias=antialias, **options)


@pytest.mark.parametrize("pad_value", [0, 3, 1 - 2j])
def test_each_backend_has_them(backend, pad_value):
    x = noise((9, 7, 3), type(pad_value + 0.0))
    options = {"method": "cubic", "pad_mode": "constant", "pad_value": pad_value}
    assert_slopes(x, (8, 11), [0.7, 1.3, 1.21, -0.43], **options)


@pytest.mark.parametrize("pad_mode", PAD_MODES[1:])
@pytest.mark.parametrize("method", ["linear", "area", "lanczos3"])
def test_at_a_kink_they_are_the_mean_of_the_two_sides(method, pad_mode):
    x, options = noise((12, 10), "f8"), {"method": method, "pad_mode": pad_mode}
    assert_slopes(x, (12, 10), [1, 1, 0, 2], antialias=False, **options)
    assert_slopes(x, (9, 30), [0.7, 3, 0.3, 0], antialias=False, **options)  # rounding misses them


@pytest.mark.parametrize("pad_mode", [None, "constant"])
def test_a_long_axis_has_them_in_pieces(monkeypatch, pad_mode):
    monkeypatch.setattr("cuops.resample.plan.spare_bytes", lambda _: 1 << 19)
    x = np.sin(np.arange(15000.0) / 900).reshape(5000, 3)
    options = {"method": "cubic", "pad_mode": pad_mode, "pad_value": 2 * bool(pad_mode)}
    assert_slopes(x, (4500, 4), [0.90001, 1.2, 0.3, 0.1], tolerance=1e-3, **options)


def test_a_constant_of_nan_spoils_only_the_slopes_that_read_it():
    x = noise((8, 8))
    request = moving(x, (8, 8), pad_mode="constant", pad_value=np.nan)
    values = [1.0, 1.0, 0.3, -0.3]
    for index in range(4):
        spoilt = np.isnan(result(request.slope(index), x, values))
        np.testing.assert_array_equal(spoilt, np.isnan(result(request, x, values)))


@pytest.mark.parametrize("pad_mode", ["constant", "reflect"])
def test_the_transpose_of_a_slope_is_its_adjoint(pad_mode):
    x, y, values = noise((5, 6), "f8"), noise((30, 7), "f8", seed=1), [1.3, 0.6, 17.2, 0.4]
    slope = moving(x, y.shape, "cubic", True, pad_mode, 3 * (pad_mode == "constant")).slope(0)
    linear = slope.derivative([x.shape], "float64")
    expected = np.vdot(result(slope, x, values) - result(slope, 0 * x, values), y)
    assert np.vdot(result(linear, x, values), y) == pytest.approx(expected)
    assert np.vdot(x, result(linear.transpose(), y, values)) == pytest.approx(expected)


def test_each_item_of_a_batch_has_its_own_values_and_all_share_one_program(backend):
    x, rng = noise((3, 5, 7)), np.random.default_rng(0)
    request, batches = Batched(moving(x[0], (3, 5)), 1), rng.uniform(0.5, 2, (3, 4, 3))
    batches[0] = batches[0, :, :1]
    CACHE.clear()
    results = [result(request, x, values) for values in batches]
    assert len(CACHE._entries) == 1
    for values, actual in zip(batches, results, strict=True):
        for item, own, y in zip(x, values.T, actual, strict=True):
            expected = cuops.scale_and_translate(item, (3, 5), own[:2], own[2:])
            np.testing.assert_allclose(y, expected, atol=1e-6)
