import numpy as np
import pytest

from cuops import downsample
from tests.kernels.simd.sliding import in_random_layout, one_of, random_values
from tests.kernels.simd.views import on
from tests.samples import BFLOAT16, assert_same_bits

DTYPES = ["u1", "i1", "u2", "i2", "i4", "f2", BFLOAT16, "f4", "f8"]


def assert_as_numpy(x, *arguments, **options):
    results = [on(backend, downsample, x, *arguments, **options) for backend in ("simd", "numpy")]
    np.testing.assert_array_equal(*map(np.ma.getmaskarray, results))
    actual, expected = (np.array(np.ma.getdata(y)) for y in results)
    for y in actual, expected:
        if y.dtype.kind not in "iu":
            y[np.isnan(y)] = np.nan  # whose sign is the processor's choice
    assert_same_bits(actual, expected)


@pytest.mark.parametrize("seed", range(120))
def test_any_axes_of_any_view(seed, kernels_run):
    rng = np.random.default_rng(seed)
    shape = one_of(rng, [(301,), (19, 131), (9, 43, 3), (2, 7, 9, 37), (5, 6, 7, 2, 5), (6, 5, 40)])
    axes = sorted(rng.permutation(len(shape))[: rng.integers(1, 4)].tolist())
    factors = [min(one_of(rng, (2, 2, 2, 3, 4, 11)), shape[axis]) for axis in axes]
    x = random_values(rng, shape, DTYPES[seed % len(DTYPES)])
    options = {"axes": axes, "padding": one_of(rng, ("valid", "cover"))}
    if seed % 2:
        options["nodata"] = float(x.flat[0])
    elif rng.random() < 0.5:
        options["dtype"] = one_of(rng, DTYPES)
    x = in_random_layout(rng, x)
    if rng.random() < 0.3:
        x = np.ma.MaskedArray(x, in_random_layout(rng, rng.random(shape) < 0.6))
    assert_as_numpy(x, factors, **options)
    assert kernels_run == ["block_mean"]


@pytest.mark.parametrize(
    ("shape", "factors"),
    [
        ((70, 9001), (2, 2)),
        ((301, 2100), (150, 7)),
        ((5, 16400), (2, 8192)),
        ((1200, 4, 40), (1200, 2, 3)),
        ((4, 5, 2500), (2, 2, 1)),
    ],
)
@pytest.mark.parametrize(("dtype", "order"), [("u1", "C"), ("f8", "F")])
def test_many_tiles_and_large_blocks(shape, factors, dtype, order, kernels_run):
    x = (np.random.default_rng(0).random(shape) * 256).astype(dtype, order)
    assert_as_numpy(x, factors, axes=range(len(shape)), padding="cover", nodata=127)
    assert kernels_run == ["block_mean"]


@pytest.mark.parametrize(
    ("dtype", "count"), [("u2", 127), ("u2", 128), ("u2", 129), ("u2", 257), ("i4", 255)]
)
def test_the_largest_sums_round_to_the_right_side_of_a_tie(dtype, count):
    x = np.iinfo(dtype).max - np.tri(2 * count, count, dtype=dtype)
    x[count:] -= np.tri(count, dtype=dtype)
    assert_as_numpy(x, count, axes=[1])


def test_sums_that_overflow_are_made_again():
    x = np.random.default_rng(0).choice([np.finfo("f8").max, -1e308, 1e-310, 0], (21, 75))
    assert_as_numpy(x, 2, axes=(0, 1), padding="cover")
    assert_as_numpy(x, 3, axes=(0, 1), nodata=0)
