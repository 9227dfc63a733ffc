import ml_dtypes
import numpy as np
import pytest

import cuops
from cuops.core.dtypes import sum_dtype
from tests.kernels.simd.sliding import (
    MOVED,
    SUMMED,
    assert_same_bits,
    assert_same_sums,
    in_random_layout,
    one_of,
    random_values,
    random_windows,
    sometimes_shrink_tiles,
)
from tests.kernels.simd.views import on


def random_patches(rng, shape, window, options, dtype):
    """Patches whose values do not agree where they overlap, and the size of their image."""
    patches = on("numpy", cuops.extract_patches, np.zeros(shape, "u1"), window, **options)
    return random_values(rng, patches.shape, dtype), [shape[axis] for axis in options["axes"]]


def random_weights(rng, window):
    weights = rng.random(window) * (rng.random(window) < 0.8)
    return one_of(rng, (None, None, "hann", "gaussian", weights, weights))


def assert_folds_as_numpy(patches, view, size, **options):
    expected = on("numpy", cuops.fold_patches, patches, size, **options)
    actual = on("simd", cuops.fold_patches, view, size, **options)
    if options.get("reduce") != "mean" or options.get("weights") is None:
        assert_same_sums(actual, expected)
        return
    # NumPy divides each weight and the kernel divides the sum, so the two round differently.
    terms, whole = np.abs(patches.astype("f8")), expected.dtype.kind in "iu"
    sums = np.finfo(sum_dtype(patches.dtype.name, expected.dtype.name))
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(
        actual.astype("f8"),
        expected.astype("f8"),
        rtol=0 if whole else float(ml_dtypes.finfo(expected.dtype).eps),
        atol=whole + 8 * sums.eps * terms.max(where=np.isfinite(terms), initial=0),
    )


@pytest.mark.parametrize("seed", range(160))
def test_random_windows(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    shape, window, options = random_windows(rng)
    patches, size = random_patches(rng, shape, window, options, one_of(rng, SUMMED))
    options |= {
        "reduce": one_of(rng, ("sum", "mean")),
        "weights": random_weights(rng, window),
        "dtype": one_of(rng, (patches.dtype, patches.dtype, one_of(rng, SUMMED))),
    }
    assert_folds_as_numpy(patches, in_random_layout(rng, patches), size, **options)
    assert kernels_run in (["fold_patches"], ["place_patches"])


@pytest.mark.parametrize("seed", range(40))
def test_patches_that_do_not_overlap_keep_their_bits(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    shape, window, options = random_windows(rng)
    options["stride"] = (np.multiply(window, options["dilation"]) + seed % 2).tolist()
    dtype = one_of(rng, [dtype for dtype in MOVED if dtype != "?"])
    patches, size = random_patches(rng, shape, window, options, dtype)
    expected = on("numpy", cuops.fold_patches, patches, size, **options)
    actual = on("simd", cuops.fold_patches, in_random_layout(rng, patches), size, **options)
    assert_same_bits(actual, expected)
    assert kernels_run == ["place_patches"]


@pytest.mark.parametrize(
    ("shape", "window", "stride"),
    [
        ((30011,), [400], 160),
        ((5, 3001, 3), [3, 3], 2),
        ((9, 301, 70), [2, 4], 2),
        ((3, 3, 9001), [2, 2], 1),
        ((3, 3, 9001), [2, 2], 2),
        ((30, 31, 33), [8, 8, 8], 6),
    ],
)
@pytest.mark.parametrize("blend", [{}, {"reduce": "mean", "weights": "hann"}])
def test_many_tiles(shape, window, stride, blend, kernels_run):
    options = {"stride": stride, "padding": 1, "axes": tuple(range(len(window)))}
    patches, size = random_patches(np.random.default_rng(0), shape, window, options, "i2")
    patches = patches.astype("f4")
    assert_folds_as_numpy(patches, patches, size, **options, **blend)
    assert len(kernels_run) == 1


@pytest.mark.parametrize("value", [3e38, 1e-37])
@pytest.mark.parametrize("weights", ["gaussian", np.geomspace(1e-8, 1e8, 64).reshape(8, 8)])
def test_a_mean_survives_products_out_of_range(value, weights, kernels_run):
    patches = np.full((3, 3, 8, 8), value, "f4")
    options = {"stride": 4, "reduce": "mean", "weights": weights, "axes": (0, 1)}
    image = on("simd", cuops.fold_patches, patches, 16, **options)
    np.testing.assert_allclose(image, value, rtol=1e-6)
    assert kernels_run == ["fold_patches"]


@pytest.mark.parametrize("seed", range(30))
def test_a_view_blends_to_the_bits_of_its_copy(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    shape, window, options = random_windows(rng)
    window[-1], options["stride"][-1], options["dilation"][-1] = 3, 2, 1  # so that they overlap
    options["padding"] = 2
    patches, size = random_patches(rng, shape, window, options, "f4")
    patches *= one_of(rng, (1, 1e-37))
    options |= {"reduce": "mean", "weights": one_of(rng, ("hann", rng.random(window)))}
    expected = on("simd", cuops.fold_patches, patches, size, **options)
    view = np.asfortranarray(patches)
    assert_same_sums(on("simd", cuops.fold_patches, view, size, **options), expected)
    assert kernels_run == ["fold_patches"] * 2
