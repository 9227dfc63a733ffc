"""The drop-ins for SciPy's zoom and shift, and for scikit-image's resize."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops.compat import scipy, skimage
from cuops.core import cache
from cuops.resample import plan as resample
from cuops.resample.conventions.scipy import MODE_EDGES
from tests.allocations import with_peak
from tests.samples import any_bits, assert_same_bits, noise

PADS = {"grid-wrap": "wrap", "mirror": "reflect", "reflect": "symmetric", "nearest": "edge"}


@given(st.sampled_from(sorted(PADS)), st.integers(0, 5), st.integers(1, 400), st.integers(2, 4))
def test_a_mode_is_the_zoom_of_a_padded_axis(mode, order, size, factor):
    x, margin = noise(size, "f8"), 60
    padded = scipy.zoom(
        np.pad(x, margin, PADS[mode]), factor, None, order, "mirror", grid_mode=True
    )
    got = scipy.zoom(x, factor, order=order, mode=mode, grid_mode=True)
    np.testing.assert_allclose(got, padded[margin * factor : -margin * factor], rtol=0, atol=1e-12)


def test_a_long_axis_wraps_without_a_dense_table(backend):
    x = noise((30_000, 2))
    got, rolled = (
        scipy.zoom(array, (0.5, 1), mode="grid-wrap", grid_mode=True)
        for array in (x, np.roll(x, 1000, axis=0))
    )
    np.testing.assert_allclose(np.roll(got, 500, axis=0), rolled, rtol=0, atol=1e-6)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
def test_the_last_sample_is_the_last_input(mode):
    assert scipy.zoom(np.arange(8.0), 26 / 8, order=1, mode=mode)[-1] == 7


def test_zoom_makes_no_float_copy():
    x = np.zeros((160, 400, 400), np.uint8)
    _, peak = with_peak(scipy.zoom, x, 0.25)
    assert peak < 2 * x.nbytes


def test_output_is_a_dtype_or_any_array(backend):
    x, out = cuops.to_device(np.array([0, 1], np.uint8)), cuops.to_device(np.zeros(6, "f4"))[::2]
    assert scipy.zoom(x, 1.5, out, order=1) is out
    assert cuops.to_numpy(out).tolist() == [0, 0.5, 1]
    assert cuops.to_numpy(scipy.zoom(x, 1.5, "float32", order=1)).tolist() == [0, 0.5, 1]


def test_each_part_of_a_complex_number_has_its_cval(backend):
    x = cuops.to_device(np.array([4 + 8j], "c8"))
    got = scipy.zoom(x, 2, order=1, mode="grid-constant", cval=8 - 4j, grid_mode=True)
    assert cuops.to_numpy(got).tolist() == [5 + 5j] * 2


def test_an_empty_result():
    assert scipy.zoom(np.zeros((0, 4)), 2).shape == (0, 8)
    assert scipy.zoom(np.zeros((3, 4)), 0.1).shape == (0, 0)


def test_the_range_is_the_whole_array_s_and_passes_over_nan(backend):
    x = np.tile(np.array([1, 1, 2, 2], "f4"), (2, 20))
    x[0, 0], x[1] = np.nan, x[1] / 4 + 1
    got = skimage.resize(x, (2, 170), order=3)
    assert np.isnan(got[0, 0])
    assert (np.nanmin(got), np.nanmax(got)) == (1, 2)
    assert got[1].max() > x[1].max()


def test_cval_widens_the_range_only_if_the_result_reaches_it(backend):
    x = np.array([1, 1, 2, 2], "f4")
    assert skimage.resize(x, (12,), 3, "constant", cval=0).min() == 1
    assert skimage.resize(x, (12,), 3, "constant", cval=2.0625).max() == 2.0625


def test_white_stays_at_most_one(backend):
    assert skimage.resize(np.full((31, 17), 255, np.uint8), (13, 23)).max() <= 1


def test_the_least_integer_becomes_minus_one(backend):
    got = skimage.resize(np.array([-128, 127], np.int8), (4,), mode="edge")
    np.testing.assert_allclose(got, [-1, -0.5, 0.5, 1], rtol=0, atol=1e-15)


def test_output_shape_may_leave_out_the_channels_or_add_axes():
    assert skimage.resize(noise((4, 5, 7)), (2, 3)).shape == (2, 3, 7)
    assert skimage.resize(noise((4, 5)), np.array([2.0, 3, 2])).shape == (2, 3, 2)


@pytest.mark.parametrize(
    ("function", "options", "name"),
    [
        (scipy.zoom, {"zoom": -1}, "zoom"),
        (scipy.zoom, {"zoom": (1, 2, 3)}, "zoom"),
        (scipy.zoom, {"zoom": 2, "order": 6}, "order"),
        (scipy.zoom, {"zoom": 2, "mode": "opencv"}, "mode"),
        (scipy.zoom, {"zoom": 2, "cval": 1j}, "cval"),
        (scipy.zoom, {"zoom": 2, "output": bool}, "output"),
        (scipy.zoom, {"zoom": 2, "output": np.zeros(3)}, "output"),
        (skimage.resize, {"output_shape": ()}, "output_shape"),
        (skimage.resize, {"output_shape": 3}, "output_shape"),
        (skimage.resize, {"output_shape": (0, 2)}, "output_shape"),
        (skimage.resize, {"output_shape": (2, 2), "mode": "mirror"}, "mode"),
        (skimage.rescale, {"scale": 0.5, "anti_aliasing_sigma": -1}, "anti_aliasing_sigma"),
        (skimage.rescale, {"scale": 2, "channel_axis": 2}, "channel_axis"),
    ],
)
def test_bad_arguments_are_named(function, options, name):
    with pytest.raises((TypeError, ValueError), match=f"^{name} must"):
        function(noise((4, 5)), **options)


@pytest.mark.parametrize("mode", PADS)
@pytest.mark.parametrize("dtype", ["i8", "f4"])
def test_a_whole_shift_keeps_every_bit(backend, mode, dtype):
    x = any_bits((4, 30), dtype)
    expected = np.pad(x, ((9, 0), (0, 2)), PADS[mode])[:4, 2:]
    assert_same_bits(scipy.shift(x, (9, -2), mode=mode), expected)


@pytest.mark.parametrize("cval", [0.1, np.nan])
def test_a_sample_outside_is_exactly_cval(backend, cval):
    x = noise((9, 11), "f8")
    expected = np.full_like(x, cval)
    expected[2:, :-3] = scipy.shift(x, (1.25, -2.5), mode="mirror")[2:, :-3]
    got = scipy.shift(x, (1.25, -2.5), cval=cval)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-14)
    assert_same_bits(got[:2], expected[:2])
    assert_same_bits(got[:, -3:], expected[:, -3:])


@pytest.mark.parametrize("mode", MODE_EDGES)
@pytest.mark.parametrize(("order", "shift"), [(0, -700), (2, 1500.25)])
def test_a_long_axis_is_shifted_in_pieces(monkeypatch, mode, order, shift):
    x, options = noise((5000, 2), "f8"), {"order": order, "mode": mode, "cval": 2}
    whole = scipy.shift(x, (shift, 0), **options)
    cache.clear_caches()
    monkeypatch.setattr(resample, "spare_bytes", lambda _: 400_000 * (1 + 10 * order))
    np.testing.assert_allclose(scipy.shift(x, (shift, 0), **options), whole, rtol=0, atol=1e-13)
    cache.clear_caches()


def test_shift_fills_an_output_and_takes_an_empty_array():
    x, output = noise((5, 6), "u1"), np.empty((5, 6), "c8")
    assert scipy.shift(x, (1, 0), output, cval=300) is output
    np.testing.assert_array_equal(output, np.vstack([np.full(6, 300), x[:-1]]))
    assert scipy.shift(np.zeros((0, 3)), 0.5, cval=1).shape == (0, 3)


@pytest.mark.parametrize(
    ("shift", "message"), [((1, 2), "a shift of 0"), (np.nan, "shift must be finite")]
)
def test_shift_refuses(shift, message):
    with pytest.raises(ValueError, match=message):
        scipy.shift(noise((4, 5, 3)), shift)
