"""Weighted folding against exact arithmetic, and tiles that blend back into their image."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuops
from tests.allocations import with_peak
from tests.backends import HOST_BACKENDS
from tests.emulator import host_view
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.patches.reference import call_of, calls, sources
from tests.patches.test_large import untouched
from tests.samples import BFLOAT16, NUMBERS, any_bits, assert_same_bits, noise

KINDS = st.sampled_from(["hann", "gaussian", "array", "sparse"])
REDUCTIONS = st.sampled_from(["sum", "mean"])
PROFILES = {
    "hann": lambda i, p: math.sin(math.pi * (i + 0.5) / p) ** 2,
    "gaussian": lambda i, p: math.exp(-(((i - (p - 1) / 2) / (p / 8)) ** 2) / 2),
}


def weights_of(kind, patch):
    """The argument, and the array that it stands for."""
    if kind in PROFILES:
        values = [math.prod(map(PROFILES[kind], tap, patch)) for tap in np.ndindex(patch)]
        return kind, np.reshape(values, patch)
    array = noise(patch, "f8", seed=2) + 0.01
    return (array * (array > 0.5) if kind == "sparse" else array,) * 2


def small_integers(x):
    """Python ints over one denominator, which make exact sums quickly."""
    ratios = [value.as_integer_ratio() for value in x.ravel().tolist()]
    common = max([denominator for _, denominator in ratios], default=1)
    return np.array([n * (common // d) for n, d in ratios], object).reshape(x.shape), common


def exactly_folded(patches, call, weights, reduce):
    where, behind = sources(call), len(call.shape) - call.axes[-1] - 1
    (values, unit), (weights, weight_unit) = small_integers(patches), small_integers(weights)
    weights = np.broadcast_to(weights[(..., *[None] * behind)], where.shape)[where >= 0]
    total, received = np.zeros((2, math.prod(call.shape)), object)
    np.add.at(total, where[where >= 0], values[where >= 0] * weights)
    np.add.at(received, where[where >= 0], weights)
    divisors = [unit * ((r or 1) if reduce == "mean" else weight_unit) for r in received]
    return np.reshape(list(map(float, map(Fraction, total, divisors))), call.shape)


def fold(patches, call, **options):
    return cuops.to_numpy(cuops.fold_patches(patches, call.size, **call.options, **options))


def check(call, kind, reduce, view=np.asarray):
    patches, (weights, array) = noise(sources(call).shape), weights_of(kind, call.patch)
    actual = fold(view(patches), call, weights=weights, reduce=reduce)
    assert actual.dtype == "f4"
    np.testing.assert_allclose(actual, exactly_folded(patches, call, array, reduce), rtol=1e-6)


def round_trip(x, patch, weights, axes=None, **options):
    options |= {"padding": "cover", "axes": axes or tuple(range(len(patch)))}
    size = [x.shape[axis] for axis in options["axes"]]
    tiles = cuops.extract_patches(x, patch, **options)
    return cuops.fold_patches(tiles, size, reduce="mean", weights=weights, **options)


@settings(max_examples=60)
@given(calls(), KINDS, REDUCTIONS)
def test_agrees_with_exact_arithmetic(backend, call, kind, reduce):
    check(call, kind, reduce)


@pytest.mark.parametrize("kind", ["gaussian", "sparse"])
@pytest.mark.parametrize(
    "call",
    [
        call_of((12, 13, 50), (0, 1, 2), (4, 4, 16), (2, 2, 8), padding=(0, 1, 3)),
        call_of((2, 19, 30, 3), (1, 2), (6, 8), (3, 4), padding=1),
        call_of((9, 14, 12), (0, 1), 4, 2),
        call_of((5, 4), (0,), 3, 1, 2**29, 2**29),
        call_of((5, 4), (0,), 2, 2**31 - 1),
        call_of((2, 4), (0,), 3),
    ],
)
def test_long_runs_huge_steps_and_no_patches(backend, call, kind):
    check(call, kind, "mean")


@given(calls(), KINDS, REDUCTIONS)
def test_numpy_tiles_may_be_cut_anywhere(call, kind, reduce):
    with numpy_in_tiles_of(400):
        check(call, kind, reduce)
        check(call, kind, reduce, np.asfortranarray)


@given(calls(), KINDS)
def test_the_sum_is_the_transpose_of_weighted_extraction(backend, call, kind):
    x, y = noise(call.shape), noise(sources(call).shape, seed=1)
    weights, array = weights_of(kind, call.patch)
    array = array[(..., *[None] * (len(call.shape) - call.axes[-1] - 1))]
    forward = (cuops.extract_patches(x, call.patch, **call.options) * array * y).sum()
    assert (x * fold(y, call, weights=weights)).sum(dtype="f8") == pytest.approx(forward)


@given(calls(), st.sampled_from([None, "hann", "gaussian", "array"]), st.data())
def test_a_mean_restores_every_covered_element(backend, call, kind, data):
    dtype = data.draw(st.sampled_from(NUMBERS if backend in HOST_BACKENDS else ["u1"]))
    x = noise(call.shape, dtype)
    if x.dtype.kind in "iu" and x.itemsize == 8:
        x >>= 20  # sums run in float64
    options = {"stride": call.stride, "dilation": call.dilation, "axes": call.axes}
    actual = round_trip(x, call.patch, kind and weights_of(kind, call.patch)[0], **options)
    places = np.arange(1, x.size + 1, dtype="u4").reshape(x.shape)
    with cuops.use_backend("numpy"):
        covered = np.isin(
            places, cuops.extract_patches(places, call.patch, padding="cover", **options)
        )
    expected = np.where(covered, x, np.zeros_like(x))
    if x.dtype.kind in "iu" or x.itemsize == 2:
        assert_same_bits(actual, expected)
    else:
        np.testing.assert_allclose(actual, expected, rtol=16 * np.finfo(x.dtype).eps)


@pytest.mark.parametrize("dtype", ["f2", BFLOAT16])
def test_a_gaussian_keeps_the_corners_of_a_half_precision_volume(backend, dtype):
    x = any_bits((40, 37, 48), dtype)
    sizes = np.abs(x.astype("f4"))
    x[~((sizes > 1e-36) & (sizes < 1e38))] = 1
    x[0, 0, 0] = 6e-8 if dtype == "f2" else 1e-36
    assert_same_bits(round_trip(x, (32, 32, 32), "gaussian", stride=16), x)


@pytest.mark.parametrize("weights", [None, "hann"])
def test_a_mean_of_many_terms_does_not_drift(backend, weights):
    x = noise((3000,), "u2") | 0xF000
    assert_same_bits(round_trip(x, (1500,), weights), x)


@pytest.mark.parametrize("value", [1e-35, 1e38])
@pytest.mark.parametrize("scale", [1e-320, 1e-42, 1e-9, 1e300])
def test_a_mean_holds_at_any_scale_of_weights_and_values(backend, value, scale):
    x = (noise((9, 11)) + 1) * np.float32(value)
    weights = (noise((4, 4), "f8") + 0.1) * scale
    np.testing.assert_allclose(round_trip(x, (4, 4), weights, stride=2), x, rtol=1e-6)


@pytest.mark.parametrize("least", [1e-25, 1e-40, 5e-324])
def test_a_tiny_weight_that_stands_alone_counts(backend, least):
    x = noise((9,)) * np.float32(1e-20)
    np.testing.assert_allclose(round_trip(x, (3,), [least, 1, least]), x, rtol=1e-6)


def test_a_sum_takes_weights_beyond_float32(backend):
    patches = np.float32([[1e30, 1e-30]])
    actual = cuops.fold_patches(patches, 2, weights=[1e-50, 1e50])
    np.testing.assert_allclose(actual, [1e-20, 1e20], rtol=1e-6)


@pytest.mark.parametrize(("reduce", "middle"), [("sum", [2, 4]), ("mean", [1, 2])])
def test_a_zero_weight_drops_its_tap_and_no_weight_gives_zero(backend, reduce, middle):
    patches = np.float32([[np.nan, 1, np.inf], [-np.inf, 2, np.nan]])
    assert cuops.fold_patches(patches, 4, weights=[0, 2, 0], reduce=reduce).tolist() == [
        0,
        *middle,
        0,
    ]
    assert not cuops.fold_patches(patches, 4, weights=[0, 0, 0], reduce=reduce).any()


def test_weights_follow_the_patch_axes_in_any_kind_of_array(backend):
    call, weights = call_of((6, 7), (0, 1), (2, 3)), np.arange(6, dtype="u1").reshape(2, 3)
    patches = noise(sources(call).shape)
    expected = exactly_folded(patches, call, weights, "sum")
    on_device = cuops.to_device(weights.T.copy()).T
    for kind in (weights.tolist(), weights.astype(">f4"), weights.astype(BFLOAT16), on_device):
        actual = cuops.fold_patches(patches, (7, 6), axes=(1, 0), weights=kind)
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_weights_are_read_afresh_in_each_call(backend):
    patches, weights = np.ones((1, 2), "f4"), np.ones(2)
    assert cuops.fold_patches(patches, 2, weights=weights).tolist() == [1, 1]
    weights[1] = 5
    assert cuops.fold_patches(patches, 2, weights=weights).tolist() == [1, 5]


@pytest.mark.parametrize("channels", [1, 2, 21])
def test_patches_may_come_back_with_other_channels(backend, channels):
    x, model = noise((20, 23, 3)), noise((3, channels), seed=1)
    options = {"stride": 4, "padding": "cover", "axes": (0, 1)}
    tiles = cuops.extract_patches(x, 8, **options) @ model
    actual = cuops.fold_patches(tiles, (20, 23), reduce="mean", weights="hann", **options)
    np.testing.assert_allclose(actual, x @ model, rtol=1e-6)


def test_a_mean_of_patches_that_do_not_overlap_keeps_every_bit(backend):
    x = any_bits((10, 13), "f4")
    assert_same_bits(round_trip(x, (4, 4), "gaussian", stride=4), x)


@pytest.mark.parametrize(
    ("size", "patch", "kind"),
    [((2**23,), (64,), "hann"), ((3008, 3008), (64, 64), "array")],
)
def test_numpy_holds_no_sums_of_weights_the_size_of_the_output(monkeypatch, size, patch, kind):
    monkeypatch.setattr("cuops.core.host.thread_count", lambda: 1)
    tiles = np.ones((*[n // 32 - 1 for n in size], *patch), "f4")
    weights, out = weights_of(kind, patch)[0], np.empty(size, "f4")
    options = {"stride": 32, "reduce": "mean", "weights": weights, "out": out}
    _, peak = with_peak(cuops.fold_patches, tiles, size, **options)
    np.testing.assert_allclose(out[::7], 1, rtol=1e-6)
    assert peak < out.nbytes / 3


@pytest.mark.parametrize("weights", ["hann", [[1, 2], [3, 4]]])
def test_emulated_indexing_past_2_31_elements(emulator, weights):
    patches = untouched(emulator, (70000, 70000, 2, 2))
    image = host_view(cuops.fold_patches(patches, 70001, reduce="mean", weights=weights))
    corner, array = host_view(patches)[-2:, -2:], np.ones((2, 2)) if weights == "hann" else weights
    expected = exactly_folded(corner, call_of((3, 3), (0, 1), 2), np.array(array), "mean")
    np.testing.assert_allclose(image[-1, -2:], expected[-1, -2:], rtol=0, atol=0.5)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ("cosine", ValueError, "weights must be one of 'hann', 'gaussian', got 'cosine'"),
        (2.0, TypeError, "weights must be a NumPy.*got float"),
        (np.ones((3, 2)), ValueError, r"patch's shape, \(2, 3\).*got \(3, 2\)"),
        (np.ones((2, 3, 1)), ValueError, "no channels"),
        ([[1, 2, 3], [4]], ValueError, "weights must be a rectangular"),
        (np.ones((2, 3), "c8"), TypeError, "weights must be real"),
        (np.full((2, 3), "a"), TypeError, "weights's dtype"),
        ([[1, 1, 1], [1, np.nan, 1]], ValueError, r"finite, got nan at \(1, 1\)"),
        ([[1, 1, np.inf], [1, 1, 1]], ValueError, r"finite, got inf at \(0, 2\)"),
        ([[1, -1, 1], [1, 1, 1]], ValueError, r"negative with reduce='mean', got -1.0 at \(0, 1\)"),
    ],
)
def test_bad_weights_are_refused_before_anything_is_written(weights, error, message):
    out = np.full((3, 4), 7, "f4")
    with pytest.raises(error, match=message):
        cuops.fold_patches(noise((2, 2, 2, 3)), (3, 4), reduce="mean", weights=weights, out=out)
    assert (out == 7).all()


def test_weighted_bool_patches_need_a_dtype():
    with pytest.raises(TypeError, match="pass dtype='float32'"):
        cuops.fold_patches([[True, True]], 2, weights=[1, 3])
    assert cuops.fold_patches([[True, True]], 2, weights=[1, 3], dtype="f4").tolist() == [1, 3]
