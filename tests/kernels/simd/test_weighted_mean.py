import numpy as np
import pytest

from cuops import resize
from tests.kernels.simd.sliding import in_random_layout, one_of
from tests.kernels.simd.views import on
from tests.samples import BFLOAT16, assert_same_bits

DTYPES = ["u1", "i1", "u2", "i2", "i4", "f2", BFLOAT16, "f4", "f8"]
STEPS = {"float16": 2**-3, "bfloat16": 1, "float32": 2e-4, "float64": 1e-11}  # below 256


def assert_as_numpy(x, *arguments, **options):
    """Values lie within a rounding of each other, and the same ones are invalid."""
    results = [on(backend, resize, x, *arguments, **options) for backend in ("simd", "numpy")]
    np.testing.assert_array_equal(*map(np.ma.getmaskarray, results))
    actual, expected = (np.ma.getdata(y).astype(float) for y in results)
    if "nodata" in options:
        np.testing.assert_array_equal(actual == options["nodata"], expected == options["nodata"])
    np.testing.assert_allclose(actual, expected, 0, STEPS.get(results[0].dtype.name, 1))
    finite = np.isfinite(expected)
    assert abs((actual[finite] - expected[finite]).sum()) <= 2 + 0.05 * actual.size  # no bias


def raster(rng, shape, dtype, nodata, share):
    x = rng.uniform(30, 100, shape).astype(dtype)
    x[rng.random(shape) < share] = nodata
    return x


@pytest.mark.parametrize("seed", range(120))
def test_any_axes_of_any_view(seed, kernels_run):
    rng = np.random.default_rng(seed)
    shape = one_of(rng, [(301,), (19, 131), (9, 43, 3), (2, 7, 9, 37), (5, 6, 7, 2, 5), (6, 5, 40)])
    axes = sorted(rng.permutation(len(shape))[: rng.integers(1, 4)].tolist())
    size = [max(int(shape[axis] * one_of(rng, (0.2, 0.5, 0.7, 1.6))), 1) for axis in axes]
    dtype = np.dtype(DTYPES[seed % len(DTYPES)])
    nodata = one_of(rng, (0, 127) if dtype.kind in "iu" else (0, np.nan, -np.inf, -8192))
    x = in_random_layout(rng, raster(rng, shape, dtype, nodata, one_of(rng, (0, 0.2, 0.7, 1))))
    options = {"axes": axes, "method": one_of(rng, ("area", "linear", "cubic")), "nodata": nodata}
    if rng.random() < 0.3:
        x = np.ma.MaskedArray(x, in_random_layout(rng, rng.random(shape) < 0.2))
    if rng.random() < 0.2:
        options["dtype"] = "float32"
    assert_as_numpy(x, size, **options)
    assert kernels_run == ["weighted_mean"]


@pytest.mark.parametrize("method", ["area", "linear", "cubic", "lanczos3"])
@pytest.mark.parametrize("size", [(130, 333), (410, 1300)])
def test_no_bit_depends_on_what_else_a_tile_holds(method, size):
    x = raster(np.random.default_rng(0), (300, 900), "f4", 0, 0)
    whole = on("simd", resize, x, size, axes=(0, 1), method=method, nodata=np.nan)
    x[::40, ::400] = x[150:, 450:] = np.nan
    holed = on("simd", resize, x, size, axes=(0, 1), method=method, nodata=np.nan)
    untouched = ~np.isnan(on("simd", resize, x, size, axes=(0, 1), method=method))
    assert untouched.mean() > 0.5
    assert_same_bits(holed[untouched], whole[untouched])


@pytest.mark.parametrize("seed", range(42))
def test_a_mask_nodata_and_both_give_the_same_bits(seed):
    """Only with both do the products pass through the stage."""
    rng = np.random.default_rng(seed)
    dtype = np.dtype(["u1", "i1", "u2", "i2", "f2", BFLOAT16, "f4"][seed % 7])
    nodata = 0 if dtype.kind == "u" else one_of(rng, (-128,) if dtype.kind == "i" else (0, np.nan))
    shape = (rng.integers(20, 70), rng.integers(32, 700), one_of(rng, (1, 1, 3)))
    x = raster(rng, shape, dtype, nodata, one_of(rng, (0, 0.001, 0.2)))
    x[rng.integers(30) :, : rng.integers(300)] = nodata
    if dtype == "f4":
        x[:9, -9:] = np.finfo("f4").max  # sums that are made again
    masked = np.ma.MaskedArray(x, ~(x.astype("f4") >= 30))
    size = rng.integers(5, shape[0]), rng.integers(16, 2 * shape[1])
    options = {"axes": (0, 1), "method": one_of(rng, ("area", "linear", "cubic"))}
    both = on("simd", resize, masked, size, nodata=nodata, **options)
    assert_same_bits(on("simd", resize, x, size, nodata=nodata, **options), both.data)
    alone = on("simd", resize, masked, size, **options)
    np.testing.assert_array_equal(alone.mask, both.mask)
    assert_same_bits(alone.compressed(), both.compressed())


@pytest.mark.parametrize(
    ("shape", "size", "dtype", "order"),
    [
        ((300, 1100), (171, 500), "f4", "C"),
        ((440, 440), (2, 2), "f8", "F"),
        ((40, 50, 130), (21, 24, 70), "i2", "C"),
        ((40, 40, 40), (2, 2, 2), "f8", "F"),
        ((30, 40, 300), (11, 50), "f4", "C"),
    ],
)
def test_many_tiles_and_long_spans(shape, size, dtype, order, kernels_run):
    x = raster(np.random.default_rng(0), shape, dtype, -9999, 0.1).copy(order)
    x[: len(x) // 2] = -9999
    assert_as_numpy(x, size, axes=range(len(size)), method="area", nodata=-9999)
    assert kernels_run == ["weighted_mean"]


@pytest.mark.parametrize("seed", range(60))
def test_alpha(seed, kernels_run):
    rng = np.random.default_rng(seed)
    shape = (*one_of(rng, [(5, 3), (33, 47), (2, 20, 21)]), one_of(rng, (2, 3, 4, 4, 9)))
    x = raster(rng, shape, DTYPES[seed % len(DTYPES)], 0, 0.3)
    if x.dtype.kind == "f":
        x[x[..., -1] == 0, 0] = np.nan
    axes = sorted(rng.permutation(x.ndim - 1)[: rng.integers(1, 4)].tolist())
    size = [max(int(shape[axis] * one_of(rng, (0.3, 0.5, 1.7))), 1) for axis in axes]
    assert_as_numpy(in_random_layout(rng, x), size, axes=axes, method="linear", alpha=True)
    assert kernels_run == ["weighted_mean"]


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("size", [(256, 512), (101, 77), (300, 256), (3, 2)])
@pytest.mark.parametrize("method", ["box", "cubic"])
def test_every_colour_and_alpha_in_pillows_bytes(channels, size, method, kernels_run):
    x = np.random.default_rng(0).integers(0, 256, (256, 256, channels), "u1")
    x[..., 0], x[..., -1] = np.indices((256, 256))
    options = {"axes": (0, 1), "method": method, "like": "pillow", "alpha": True}
    assert_same_bits(*[on(backend, resize, x, size, **options) for backend in ("simd", "numpy")])
    assert kernels_run == ["weighted_mean"]
