"""Folding patches, against their definition and as the transpose of extraction."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.patches.reference import call_of, calls, extracted, folded, sources
from tests.samples import BFLOAT16, DTYPES, NUMBERS, any_bits, assert_same_bits, noise

REDUCTIONS = st.sampled_from(["sum", "mean"])


def fold(patches, call, **options):
    return cuops.fold_patches(patches, call.size, **call.options, **options)


def check_float32(call, reduce):
    patches = noise(sources(call).shape)
    expected = folded(patches, call, "f4", reduce == "mean")
    assert_same_bits(fold(patches, call, reduce=reduce), expected)


@settings(max_examples=150)
@given(calls(), REDUCTIONS)
def test_terms_are_added_in_ascending_tap_order(backend, call, reduce):
    check_float32(call, reduce)


@pytest.mark.parametrize(
    ("call", "reduce"),
    [
        (call_of((2, 150, 140, 3), (1, 2), 3, padding=1), "mean"),
        (call_of((1, 32, 32, 32), (1, 2, 3), 16, 8), "mean"),
        (call_of((70001,), (0,), 30, 3, 2, 5), "sum"),
        (call_of((2, 3, 70001), (0, 1), 2, padding=1), "sum"),
        (call_of((730, 731), (0, 1), 7, 7), "sum"),
        (call_of((5, 4), (0,), 3, 1, 2**29, 2**29), "sum"),
        (call_of((5, 4), (0,), 2, 2**29, 1, 2**29), "sum"),
        (call_of((5, 4), (0,), 2, 2**31 - 1), "sum"),
        (call_of((5, 4), (0,), 1, 1, 2**31 - 1), "sum"),
    ],
)
def test_many_bands_and_huge_steps(backend, call, reduce):
    check_float32(call, reduce)


@given(calls(), REDUCTIONS, st.sampled_from([200, 3000]))
def test_numpy_tiles_may_be_cut_anywhere(call, reduce, tile_bytes):
    x = noise(call.shape)
    with numpy_in_tiles_of(tile_bytes):
        assert_same_bits(cuops.extract_patches(x, call.patch, **call.options), extracted(x, call))
        check_float32(call, reduce)


@given(calls())
def test_sum_is_the_transpose_of_extraction(backend, call):
    x = noise(call.shape, "i1").astype("f4")
    patches = cuops.extract_patches(x, call.patch, **call.options)
    y = noise(patches.shape, "i1", seed=1).astype("f4")
    assert (patches * y).sum(dtype="f8") == (x * fold(y, call)).sum(dtype="f8")


def check_dtypes(call, dtype, result, reduce):
    """Terms of 7 bits have exact sums, so only the last rounding is left to get right."""
    terms, result = noise(sources(call).shape, "u1") // 2, np.dtype(result)
    exact = folded(terms, call, "f8", reduce == "mean")
    patches = terms.astype(dtype)
    if result.kind in "iu":
        exact = np.minimum(exact.round(), float(np.iinfo(result).max))
    image = fold(patches, call, reduce=reduce, dtype=result)
    if reduce == "mean" and result.kind == "c":
        np.testing.assert_allclose(image, exact, rtol=2**-23)
    else:
        assert_same_bits(image, exact.astype(result))


@settings(max_examples=200)
@given(calls(), st.sampled_from(NUMBERS), st.data(), REDUCTIONS)
def test_every_pair_of_dtypes_on_numpy(call, dtype, data, reduce):
    result = data.draw(st.sampled_from([d for d in NUMBERS if dtype.kind != "c" or d.kind == "c"]))
    with cuops.use_backend("numpy"):
        check_dtypes(call, dtype, result, reduce)


@pytest.mark.parametrize("reduce", ["sum", "mean"])
@pytest.mark.parametrize(
    ("dtype", "result"), [("u1", "u1"), (BFLOAT16, BFLOAT16), ("u1", "i4"), ("f4", "c8")]
)
def test_sums_are_rounded_once_and_saturate(backend, dtype, result, reduce):
    check_dtypes(call_of((9, 10, 3), (0, 1), 3, padding=1), dtype, result, reduce)


def test_complex_parts_fold_apart(backend):
    call = call_of((6, 7), (0, 1), 3)
    patches = noise(sources(call).shape, "c8")
    assert_same_bits(fold(patches, call), folded(patches, call, "c8"))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    "call",
    [call_of((2, 9, 10, 3), (1, 2), 3, 3, 1, ((0, 0), (1, 1))), call_of((8, 8), (0, 1), 4, 4)],
)
def test_patches_that_do_not_overlap_keep_every_bit(backend, call, dtype):
    x = any_bits(call.shape, dtype)
    assert_same_bits(fold(cuops.extract_patches(x, call.patch, **call.options), call), x)


def test_uncovered_elements_are_zero(backend):
    patches = cuops.extract_patches(np.arange(1, 7, dtype="f4"), 3, stride=2)
    assert cuops.fold_patches(patches, 6, stride=2).tolist() == [1, 2, 6, 4, 5, 0]
    assert cuops.fold_patches(patches, 6, stride=2, reduce="mean").tolist() == [1, 2, 3, 4, 5, 0]


def test_an_empty_grid_folds_to_zeros(backend):
    assert cuops.fold_patches(np.empty((0, 5), "f4"), 3).tolist() == [0, 0, 0]
    assert cuops.fold_patches(np.empty((0, 3, 3, 2, 2, 3), "f4"), 4).shape == (0, 4, 4, 3)


def test_mean_restores_a_uint8_image(backend):
    x = noise((11, 13, 3), "u1")
    patches = cuops.extract_patches(x, 5, stride=2, padding="same")
    image = cuops.fold_patches(patches, (11, 13), stride=2, padding="same", reduce="mean")
    assert_same_bits(image, x)


def test_nan_reaches_only_its_own_element(backend):
    patches = np.ones((4, 3), "f4")
    patches[0, 0], patches[1, 1] = np.inf, np.nan  # the first is in the padding
    np.testing.assert_array_equal(cuops.fold_patches(patches, 4, padding=1), [2, np.nan, 3, 2])


def test_channels_first_patches_without_axes_are_told_both_spellings():
    patches = cuops.extract_patches(noise((2, 5, 8, 8)), 3, axes=(-2, -1))
    with pytest.raises(ValueError, match=r"grid of .*axes=\(1, 2\).*axes=\(-2, -1\)"):
        cuops.fold_patches(patches, 8)
    with pytest.raises(ValueError, match=r"grid of .*extracted them$"):
        cuops.fold_patches(patches, 8, axes=(1, 2))


def test_views_in_and_out(backend):
    call = call_of((6, 7, 3), (0, 1), 2)
    patches = noise((5, 12, 2, 2, 3))
    out = cuops.to_device(np.zeros((7, 6, 3), "f4")).transpose(1, 0, 2)
    assert fold(cuops.to_device(patches)[::-1, ::2], call, out=out) is out
    assert_same_bits(cuops.to_numpy(out), folded(patches[::-1, ::2], call, "f4"))


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "error", "message"),
    [
        ((3, 2, 2, 2), "f4", {}, ValueError, r"grid of \(3, 3\) .* got \(3, 2\)"),
        ((3, 3, 2), "f4", {}, ValueError, "patches must have a grid axis and a patch axis"),
        ((3, 3, 0, 2), "f4", {}, ValueError, "patch size of patches must be at least 1"),
        ((3, 3, 2, 2, 8), "f4", {}, ValueError, "axes is needed"),
        ((3, 3, 2, 2), "f4", {"axes": (1, 2)}, ValueError, "axes of the image, which has 2"),
        ((3, 3, 2, 2), "f4", {"size": -1}, ValueError, "size must be at least 0"),
        ((3, 3, 2, 2), "f4", {"reduce": "max"}, ValueError, "reduce must be one of"),
        ((3, 3, 2, 2), "u1", {}, TypeError, "dtype is needed"),
        ((3, 3, 2, 2), "?", {"reduce": "mean"}, TypeError, "dtype is needed"),
        ((3, 3, 2, 2), "f4", {"dtype": bool}, TypeError, "dtype must be a number type"),
        ((3, 3, 2, 2), "c8", {"dtype": "f4"}, TypeError, "dtype must be complex"),
    ],
)
def test_bad_arguments_leave_out_untouched(backend, shape, dtype, options, error, message):
    out = np.full((4, 4), 7, "f4")
    with pytest.raises(error, match=message):
        cuops.fold_patches(noise(shape, dtype), **{"size": 4, **options}, out=out)
    assert (out == 7).all()
