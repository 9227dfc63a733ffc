"""`resize` with no-data, masks and alpha."""

from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import cuops
from cuops import resize
from cuops.core.dispatch import run
from cuops.core.request import Batched
from cuops.core.tracing import AbstractArray
from tests.resample import reference
from tests.resample.reductions import holes, listed, reduced, resize_rows
from tests.samples import BFLOAT16, assert_same_bits, noise


@pytest.mark.parametrize(
    ("shape", "size", "method", "dtype", "nodata"),
    [
        ((20, 23), (9, 11), "area", "f4", -9999.9),
        ((20, 23, 3), (31, 11), "linear", "f4", np.nan),
        ((20, 23), (10, 40), "cubic", "f8", -np.inf),
        ((20, 23, 2), (33, 41), "lanczos3", "f4", -3.4028235e38),
        ((8, 9, 10), (5, 9, 13), "linear", "i2", -32768),
        ((50,), (7,), "gaussian", "u1", 255),
        ((20, 23), (9, 11), "linear", "f2", -9999),
        ((20, 23), (9, 11), "linear", BFLOAT16, np.nan),
        ((4, 5, 4, 5), (2, 3, 3, 2), "area", "i4", -1),
    ],
)
def test_the_valid_weights_are_renormalised(shape, size, method, dtype, nodata, backend):
    x, mask, axes = (50 + 100 * noise(shape)).astype(dtype), holes(shape), range(len(size))
    weights = reference.resized(~mask, size, axes, method)
    valid = weights > (0.50002 if method in ("cubic", "lanczos3") else 0)
    exact = reference.resized(x.astype(float) * ~mask, size, axes, method)[valid] / weights[valid]
    x[mask] = nodata
    y = resize(x, size, method=method, nodata=nodata)
    assert_same_bits(y[~valid], np.full((~valid).sum(), nodata, dtype))
    reference.assert_rounded_from(y[valid], exact)
    masked = resize(np.ma.masked_array(x, mask), size, method=method)
    assert_same_bits(masked.mask, ~valid)
    assert not masked.data[~valid].any()
    reference.assert_rounded_from(masked.data[valid], exact)


@pytest.mark.parametrize("min_valid", [Fraction(1, 2), Fraction(1, 3), Fraction(2, 3), 0, 1])
def test_a_valid_weight_that_equals_min_valid_is_not_enough(min_valid, backend):
    mask = holes((36, 36))
    mask[-6:] = False
    x = np.ma.masked_array(noise(mask.shape), mask)
    rows = {0: resize_rows(36, 6, "area"), 1: resize_rows(36, 12, "area")}
    expected = np.equal(reduced(x.data, ~mask, rows, "max", min_valid), None)
    assert_same_bits(resize(x, (6, 12), method="area", min_valid=float(min_valid)).mask, expected)


@pytest.mark.parametrize("like", [None, "pillow", "opencv", "torch", "tensorflow", "tflite", "jax"])
def test_without_gaps_it_is_the_plain_resize(like, backend):
    x = noise((20, 23, 4))
    plain = resize(x, (9, 31), like=like)
    np.testing.assert_allclose(resize(x, (9, 31), like=like, nodata=-9), plain, atol=2e-6)
    x[..., 3] = plain[..., 3] = 0.5
    np.testing.assert_allclose(resize(x, (9, 31), like=like, alpha=True), plain, atol=2e-6)


@pytest.mark.parametrize("method", ["cubic", "lanczos3", "lanczos5"])
@pytest.mark.parametrize("size", [(20, 23), (47, 49), (131, 150)])
def test_no_filter_invents_values_far_outside_the_data(method, size, backend):
    x = np.where(noise((48, 48, 4), bool), 500, 600).astype("f4")
    x[noise(x.shape, seed=1) < [0.05, 0.3, 0.5, 0.8]] = np.nan
    y = resize(x, size, method=method, nodata=np.nan)
    # With no gap, the worst data has one extreme under all negative weights.
    gains = [np.abs(reference.matrix(48, m, method)).sum(axis=1).max() for m in size]
    worst = 100 * (np.prod(gains) - 1) / 2
    assert 500 - 2 * worst < np.nanmin(y) < np.nanmax(y) < 600 + 2 * worst


def test_a_valid_result_is_never_nodata(backend):
    def mean(values, given, nodata, **options):
        return resize(np.array(values, given), 1, method="area", nodata=nodata, **options).item()

    assert mean([-1, 1], "i2", 0) == mean([-1, 2], "i2", 0) == 1
    assert mean([-2, 1], "i2", 0) == -1
    assert mean([-2, 0], "f4", -1) == np.nextafter(np.float32(-1), np.float32(0))
    assert mean([-2, 2], "f2", 0) == 2.0**-24
    assert mean([300, 400], "i2", 255, dtype="u1") == 254
    assert mean([np.inf, 1e5, 2e5], "f4", np.inf, dtype="f2") == 65504
    edge = np.array([1] * 4 + [254] * 4, "u1")
    assert resize(edge, 29, method="lanczos3", nodata=0).min() == 1
    assert resize(edge, 29, method="lanczos3", nodata=255).max() == 254


def test_the_largest_floats_and_a_nan_that_is_data(backend):
    x = np.full((9, 9), np.finfo("f4").max)
    x[4, 4] = -1
    np.testing.assert_allclose(resize(x, (5, 7), method="cubic", nodata=-1), x[0, 0], rtol=1e-6)
    y = resize(np.array([1, np.nan, 3, -1], "f4"), 2, method="area", nodata=-1)
    np.testing.assert_array_equal(y, [np.nan, 3])


def test_nodata_follows_the_results_dtype(backend):
    x = np.array([-9999.9, -9999.9, 1, 2], "f4")
    for method, last in ("area", 1.5), ("nearest", 2):
        assert resize(x, 2, method=method, nodata=-9999.9, dtype="f8").tolist() == [-9999.9, last]


def test_masked_arrays(backend):
    x = np.ma.masked_array([2, 99, -1, 6, 99, 99], [0, 1, 0, 0, 1, 1], "i2", fill_value=-7)
    y = resize(x, 3, method="area", nodata=-1)
    assert (listed(y), y.data[2], y.fill_value) == ([2, 6, None], -1, -7)
    assert listed(resize(x, 3, method="area", dtype="u1")) == [2, 2, None]
    out = np.ma.masked_all(3, "i2")
    assert resize(x, 3, method="area", nodata=-1, out=out) is out
    assert listed(out) == listed(y)
    with pytest.raises(TypeError, match="out must be a masked"):
        resize(x, 3, out=np.empty(3, "i2"))
    assert listed(resize(np.ma.masked_array([2, 4], dtype="u1"), 1)) == [3]
    ids = np.ma.masked_array([2**63 - 1, 5], [0, 1])
    assert listed(resize(ids, 4, method="nearest")) == [2**63 - 1] * 2 + [None] * 2
    assert resize(np.ma.zeros((0, 4)), 2, axes=1).shape == (0, 2)


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 4), ("u2", 2), ("f4", 6)])
def test_colours_are_weighted_by_alpha(dtype, channels, backend):
    x = noise((2, 12, 13, channels), dtype)
    x[holes(x.shape[:-1]), -1] = 0
    exact = x.astype(float)
    exact[..., :-1] *= exact[..., -1:]
    exact = reference.resized(exact, (7, 20), (1, 2))
    exact[..., :-1] /= np.where(exact[..., -1:] > 0, exact[..., -1:], np.inf)
    x[x[..., -1] == 0, 0] = np.nan if dtype == "f4" else 9
    reference.assert_rounded_from(resize(x, (7, 20), axes=(1, 2), alpha=True), exact)


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
@pytest.mark.parametrize(
    ("size", "method", "number"),
    [((9, 11), "cubic", 3), ((40, 9), "lanczos3", 1), ((80, 86), "box", 4), ((40, 43), "cubic", 3)],
)
def test_alpha_in_pillows_bytes(mode, size, method, number, backend):
    x = noise((40, 43, len(mode)), "u1")
    x[holes(x.shape[:2]), -1] = 0
    expected = np.asarray(Image.fromarray(x).resize(size[::-1], number))
    options = {"method": method, "like": "pillow-12", "alpha": True}
    assert_same_bits(resize(x, size, **options), expected)
    assert_same_bits(resize(x, size, dtype="f4", **options), expected.astype("f4"))


def test_alpha_around_a_reducing_gap(backend):
    x = noise((40, 43, 4), "u1")
    small = Image.fromarray(x).convert("RGBa").resize((5, 6), reducing_gap=2.0).convert("RGBA")
    y = resize(x, (6, 5), like="pillow", reducing_gap=2.0, alpha=True)
    assert_same_bits(y, np.asarray(small))


def test_alpha_can_be_chosen_for_pillow_images(backend):
    x = noise((8, 9, 4), "u1")
    image = Image.fromarray(x)
    assert_same_bits(resize(image, (3, 4), alpha=False), resize(x, (3, 4)))
    for options in {}, {"like": "opencv"}:
        expected = resize(x, (3, 4), alpha=True, **options)
        assert_same_bits(resize(image, (3, 4), alpha=True, **options), expected)
    assert_same_bits(resize(image, (3, 4), reduce="max"), resize(x, (3, 4), reduce="max"))
    with pytest.raises(ValueError, match=r"alpha=True.*RGB"):
        resize(image.convert("RGB"), (3, 4), alpha=True)


@pytest.mark.parametrize(
    ("options", "named"),
    [({"nodata": 0}, "nodata"), ({"alpha": True}, "alpha"), ({"reduce": "vote"}, "reduce='vote'")],
)
def test_they_map_over_a_batch_and_have_no_derivative(options, named, backend):
    x = noise((2, 6, 8, 3))
    request = resize(AbstractArray(x.shape[1:], "float32"), (3, 5), **options).maker.request
    np.testing.assert_allclose(run(Batched(request, 1), x), resize(x, (3, 5), **options), 1e-6)
    derivative = request.derivative([x.shape[1:]], "float32")
    with pytest.raises(TypeError, match=f"no derivative under {named}"):
        run(derivative, x[0])


@pytest.mark.parametrize(
    ("dtype", "options", "named"),
    [
        ("u1", {"nodata": -9999}, "nodata.*x's dtype, uint8"),
        ("i2", {"nodata": np.nan}, "nodata"),
        ("i2", {"nodata": 0.5}, "nodata"),
        ("f2", {"nodata": -3e38}, "nodata"),
        ("f4", {"nodata": 1e-60}, "nodata"),
        ("f4", {"nodata": 10**400}, "nodata"),
        ("f4", {"nodata": np.nan, "dtype": "u1"}, "nodata.*result's dtype"),
        ("f4", {"nodata": "nan"}, "nodata"),
        ("f4", {"nodata": (1, 2)}, "nodata"),
        ("c8", {"nodata": 0}, "nodata"),
        ("f4", {"min_valid": 0.5}, "min_valid"),
        ("f4", {"nodata": 0, "min_valid": 50}, "min_valid"),
        ("f4", {"nodata": 0, "min_valid": 0.1, "method": "cubic"}, "min_valid"),
        ("f4", {"nodata": 0, "min_valid": 0.1, "like": "pillow"}, "min_valid"),
        ("f4", {"nodata": 0, "like": "scipy"}, "like"),
        ("f4", {"nodata": 0, "alpha": True}, "alpha.*nodata"),
        ("f4", {"alpha": True, "axes": (1, 2)}, "alpha"),
        ("f4", {"alpha": "yes"}, "alpha"),
        ("c8", {"alpha": True}, "alpha"),
    ],
)
def test_what_has_no_meaning_is_refused(dtype, options, named, backend):
    with pytest.raises((ValueError, TypeError), match=named):
        cuops.resize(noise((6, 6, 4), dtype), (3, 3), **options)
