import ml_dtypes
import numpy as np
import pytest

import cuops
from tests.kernels.simd.sliding import in_random_layout, one_of
from tests.kernels.simd.views import on

DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", ml_dtypes.bfloat16]
KERNELS = {"vote": "vote", "max": "extreme", "min": "extreme"}


def regions(rng, shape, dtype, with_nans):
    """Boxes of one label with some noise, from the values that are easy to get wrong."""
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        labels = [0, limits.min, limits.max, limits.max - 1, 1, *range(7, one_of(rng, (8, 99)))]
    elif dtype.kind == "b":
        labels = [0, 1]
    else:
        labels = [0.0, -0.0, np.inf, -np.inf, -2.5, 7, *with_nans]
    labels, side = np.array(labels, dtype), one_of(rng, (1, 3, 7, 20))
    coarse = rng.choice(labels, [size // side + 1 for size in shape])
    x = coarse[np.ix_(*[np.arange(size) // side for size in shape])]
    return np.where(rng.random(shape) < one_of(rng, (0, 0.02)), rng.choice(labels, shape), x)


def check(op, x, *arguments, **keywords):
    actual, expected = (on(name, op, x, *arguments, **keywords) for name in ("simd", "numpy"))
    for part in (np.ma.getdata, np.ma.getmaskarray):
        np.testing.assert_array_equal(
            *[part(y).view(f"u{part(y).itemsize}") for y in (actual, expected)]
        )


@pytest.mark.parametrize("seed", range(150))
def test_random_calls(seed, kernels_run):
    rng = np.random.default_rng(seed)
    reduce, dtype = one_of(rng, ("vote", "vote", "max", "min")), DTYPES[seed % len(DTYPES)]
    shapes = (300,), (37, 75), (21, 50, 3), (9, 12, 41), (2, 7, 9, 35), (6, 7, 2, 5, 3)
    shape = one_of(rng, shapes)
    axes = tuple(sorted(rng.permutation(len(shape))[: rng.integers(1, 4)].tolist()))
    nans = [np.nan, -np.nan][: one_of(rng, (0, 2 if reduce == "vote" else 1))]
    x, keywords = regions(rng, shape, dtype, nans), {"axes": axes, "reduce": reduce}
    if rng.random() < 0.4:
        keywords["nodata"] = float(x.flat[0]) if x.dtype.kind not in "biu" else int(x.flat[0])
    x = in_random_layout(rng, x)
    if rng.random() < 0.3:
        mask = in_random_layout(rng, regions(rng, shape, "?", []))
        x = np.ma.MaskedArray(x, one_of(rng, (mask, mask, mask, np.ma.nomask)))
    if rng.random() < 0.3:
        check(cuops.downsample, x, one_of(rng, (2, 2, 3)), padding="cover", **keywords)
    else:
        scales = [one_of(rng, (0.1, 0.37, 0.5, 0.8, 2)) for _ in axes]
        size = [max(int(shape[a] * scale), 1) for a, scale in zip(axes, scales, strict=True)]
        if "nodata" in keywords or np.ma.isMaskedArray(x):
            keywords["min_valid"] = one_of(rng, (0, 0, 0.3, 0.5, 1))
        if reduce == "vote":
            keywords["ties"] = one_of(rng, ("nearest", "lowest"))
        check(cuops.resize, x, size, method=one_of(rng, ("linear", "area", "gaussian")), **keywords)
    assert kernels_run in ([KERNELS[reduce]], ["take"])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(9, 151), (5, 6, 134)])
def test_votes_in_blocks_of_two(shape, dtype, kernels_run):
    rng, axes = np.random.default_rng(len(shape)), range(len(shape))
    x = rng.integers(-1, 3, shape).astype(dtype)
    x[..., 100:120] = regions(rng, (*shape[:-1], 20), dtype, [np.nan, -np.nan])
    even = x[tuple(slice(size // 2 * 2) for size in shape)]
    halves = [size // 2 for size in shape]
    for nodata in (None, 1):
        keywords = {"axes": axes, "reduce": "vote", "nodata": nodata}
        check(cuops.downsample, np.ma.MaskedArray(x), 2, padding="cover", **keywords)
        check(cuops.resize, even, halves, method="area", ties="nearest", **keywords)
    assert kernels_run == ["vote"] * 4


@pytest.mark.parametrize("reduce", ["vote", "max"])
@pytest.mark.parametrize("dtype", ["u1", "i8"])
@pytest.mark.parametrize(
    ("shape", "size"),
    [((3, 9001), (2, 5000)), ((2, 8192), (1, 2)), ((32, 32, 64), (1, 1, 2)), ((300, 5), (290, 9))],
)
def test_long_rows_and_large_windows(shape, size, dtype, reduce, kernels_run):
    x = np.random.default_rng(0).integers(0, 1 << 20, shape).astype(dtype)
    check(cuops.resize, x, size, axes=range(len(shape)), method="area", reduce=reduce, nodata=7)
    assert kernels_run == [KERNELS[reduce]]


@pytest.mark.parametrize("reduce", KERNELS)
def test_any_byte_but_zero_is_true(reduce, kernels_run):
    x = np.random.default_rng(0).choice(np.array([0, 0, 1, 2], "u1"), (40, 90))
    for size in ((20, 45), (15, 31)):
        keywords = {"axes": (0, 1), "method": "area", "reduce": reduce}
        actual = on("simd", cuops.resize, x.view(bool), size, **keywords)
        expected = on("numpy", cuops.resize, x != 0, size, **keywords)
        np.testing.assert_array_equal(actual.view("u1"), expected.view("u1"))
    assert kernels_run == [KERNELS[reduce]] * 2
