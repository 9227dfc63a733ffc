"""max_unpool, against plain loops."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuops import max_pool_with_argmax, max_unpool, to_device, to_numpy
from tests.emulator import host_view
from tests.kernels.numpy.tiles import numpy_in_tiles_of
from tests.pooling.reference import CONVENTIONS, Setup, interleaved_setup, random_setup, unpool
from tests.samples import DTYPES, INTEGERS, any_bits, assert_same_bits, noise


def some_indices(setup, rng, bad_share):
    indices = np.full(setup.grid, -1)
    for pooled in np.ndindex(setup.grid):
        if members := [index for _, index in setup.members(pooled)]:
            indices[pooled] = rng.choice(members)
    return indices + (rng.random(setup.grid) < bad_share) * rng.integers(-9, 9, setup.grid)


def assert_unpools_as_loops(setup, rng, dtype, index_dtype, reduce):
    indices = some_indices(setup, rng, rng.choice([0, 0.1])).astype(index_dtype)
    values = any_bits(setup.grid, dtype)
    if reduce == "sum":  # small integers add up exactly
        values = rng.integers(0, 4, setup.grid).astype(dtype) * (1 - 2j if dtype.kind == "c" else 1)
    expected, bad = unpool(values, indices, setup, reduce)
    options = setup.options | {"size": setup.size, "reduce": reduce}
    assert_same_bits(max_unpool(values, indices, check=not bad, **options), expected)
    if bad:
        with pytest.raises(IndexError, match=re.escape(f"{indices[bad[0]]} at position {bad[0]}")):
            max_unpool(values, indices, **options)


@settings(max_examples=300)
@given(
    st.integers(0),
    st.sampled_from(DTYPES),
    st.sampled_from(INTEGERS),
    st.sampled_from(["last", "sum"]),
    st.sampled_from([64, 250, 2000, None]),
)
def test_numpy_matches_loops_for_any_dtype_and_tile(seed, dtype, index, reduce, tile_bytes):
    rng = np.random.default_rng(seed)
    reduce = "last" if dtype.kind == "b" else reduce
    with numpy_in_tiles_of(tile_bytes):
        assert_unpools_as_loops(random_setup(rng), rng, dtype, index, reduce)


@settings(max_examples=60)
@given(st.integers(0), st.sampled_from([1, 3, 5]), st.sampled_from(["last", "sum"]))
def test_matches_loops(backend, seed, channels, reduce):
    rng = np.random.default_rng(seed)
    assert_unpools_as_loops(random_setup(rng, channels=channels), rng, np.dtype("f4"), "i8", reduce)


@pytest.mark.parametrize("index", CONVENTIONS)
def test_axes_between_the_spatial_ones(backend, index):
    setup = interleaved_setup(index)
    assert_unpools_as_loops(setup, np.random.default_rng(0), np.dtype("f4"), "i8", "last")


def test_the_sum_is_the_adjoint_of_pooling(backend):
    options = {"window": 3, "stride": 2, "padding": "same", "index": "sample"}
    x = noise((2, 9, 8, 3))
    pooled, indices = max_pool_with_argmax(x, **options)
    grad = noise(pooled.shape, seed=1)
    back = max_unpool(grad, indices, size=(9, 8), reduce="sum", **options)
    assert np.vdot(back.astype("f8"), x) == pytest.approx(np.vdot(grad.astype("f8"), pooled))


@pytest.mark.parametrize(("reduce", "expected"), [("last", [0, 5, 0]), ("sum", [0, 10, 0])])
def test_duplicate_indices(backend, reduce, expected):
    pooled = max_pool_with_argmax(np.float32([1, 5, 2]), 2, stride=1, index="spatial")
    assert max_unpool(*pooled, 2, stride=1, index="spatial", reduce=reduce).tolist() == expected


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 4), (2, 3), (4, 6), (6, 4), (3, 3)])
def test_strides_and_dilations_with_and_without_a_common_factor(backend, stride, dilation, reduce):
    steps = (stride, dilation), (dilation, stride)
    setup = Setup((25, 23, 1), (0, 1), (4, 5), *steps, ((3, 2), (1, 4)), "spatial")
    assert_unpools_as_loops(setup, np.random.default_rng(stride), np.dtype("f4"), "i8", reduce)


def test_a_wide_dilation_visits_only_the_windows_with_a_tap_there(backend):
    # Every window whose extent spans an element would make 6 * 10**9 visits.
    values, indices = noise(60_000), noise(60_000, "i8") % 2
    expected = np.zeros(160_000, "f4")
    expected[np.arange(60_000) + 100_000 * indices] = values
    assert_same_bits(max_unpool(values, indices, 2, stride=1, dilation=100_000), expected)


@pytest.mark.parametrize("index", CONVENTIONS)
def test_the_check_accepts_exactly_the_indices_of_the_window(backend, index):
    setup = Setup((1, 3, 4, 2), (1, 2), (3, 3), (9, 9), (2, 2), ((2, 0), (1, 0)), index)
    indices = some_indices(setup, np.random.default_rng(0), 0)
    values, options = np.ones(setup.grid, "f4"), setup.options | {"size": setup.size}
    accepted = []
    for candidate in range(-2, 26):
        indices[0, 0, 0, 1] = candidate
        with contextlib.suppress(IndexError):
            max_unpool(values, indices, **options)
            accepted.append(candidate)
    assert accepted == [number for _, number in setup.members((0, 0, 0, 1))]


@pytest.mark.parametrize(("stride", "dilation", "count"), [(1, 3, 3), (2, 3, 5)])
def test_a_sum_of_interleaved_windows_keeps_every_bit(backend, stride, dilation, count):
    values, expected = 2**62 + 1 + np.arange(count), np.zeros(count * stride + dilation, "i8")
    expected[dilation::stride] = values
    options = {"stride": stride, "dilation": dilation, "size": expected.size, "reduce": "sum"}
    assert_same_bits(max_unpool(values, np.ones(count, "i8"), 2, **options), expected)


def test_a_nan_is_added_only_where_it_is_named(backend):
    result = max_unpool(np.float32([np.nan, 1]), np.int64([0, 0]), 2, stride=1, reduce="sum")
    np.testing.assert_array_equal(result, [np.nan, 1, 0])


def test_integer_sums_saturate_once(backend):
    result = max_unpool(np.int8([100, 100, -90]), np.int64([2, 1, 0]), 3, stride=1, reduce="sum")
    assert result.tolist() == [0, 0, 110, 0, 0]
    assert max_unpool(np.int8([100, 100]), np.int64([1, 0]), 2, stride=1, reduce="sum")[1] == 127


@pytest.mark.parametrize("bad", [4, -1, 1, 2**32 + 2, -(2**63)])
def test_a_bad_index_raises_before_out_is_written_or_is_dropped(backend, bad):
    values, indices = to_device(np.float32([5, 6])), to_device(np.int64([0, bad]))
    out = to_device(np.full(4, 7, "f4"))
    with pytest.raises(IndexError, match=rf"got {bad} at position \(1,\)"):
        max_unpool(values, indices, 2, index="spatial", out=out)
    assert to_numpy(out).tolist() == [7] * 4
    assert max_unpool(values, indices, 2, index="spatial", check=False, out=out) is out
    assert to_numpy(out).tolist() == [5, 0, 0, 0]


def test_a_negative_index_is_not_read_as_unsigned(backend):
    with pytest.raises(IndexError, match="got -56"):
        max_unpool(np.float32([1]), np.int8([-56]), 256)
    assert not max_unpool(np.float32([1]), np.int8([-56]), 256, check=False).any()
    assert max_unpool(np.float32([1]), np.uint8([200]), 256).argmax() == 200


def test_the_first_of_many_bad_indices_is_named(backend):
    indices = np.zeros((170, 131), "i8")
    indices[[140, 140, 169], [99, 7, 0]] = 5, 4, 6
    with pytest.raises(IndexError, match=r"got 4 at position \(140, 7\)"):
        max_unpool(np.ones(indices.shape, "f4"), indices, 2)


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({}, 9),
        ({"stride": 2, "dilation": 2, "padding": [(1, 2)]}, 6),
        ({"stride": 2, "padding": "same"}, 6),
    ],
)
def test_default_sizes(options, size):
    assert max_unpool([1, 2, 3], [1, 1, 1], 3, **options).shape == (size,)


def test_views_and_a_strided_out(backend):
    values, indices = noise((4, 6, 3)), noise((6, 4, 3), "i8") % 4
    setup = Setup((8, 12, 3), (0, 1), (2, 2), (2, 2), (1, 1), ((0, 0), (0, 0)), "window")
    out = to_device(np.ones((8, 24, 3), "f4"))[:, ::2]
    max_unpool(to_device(values)[::-1], to_device(indices).transpose(1, 0, 2), 2, out=out)
    assert_same_bits(to_numpy(out), unpool(values[::-1], indices.transpose(1, 0, 2), setup)[0])


@pytest.mark.parametrize("reduce", ["last", "sum"])
@pytest.mark.parametrize("dtype", [">f4", ">c8"])
def test_big_endian_input(dtype, reduce):
    result = max_unpool(
        np.array([1, 2], dtype), np.array([0, 1], ">i2"), 2, stride=1, reduce=reduce
    )
    assert result.tolist() == [1, 0, 2]


def test_empty_input(backend):
    assert max_unpool(np.zeros((0, 2, 2, 3)), np.zeros((0, 2, 2, 3), int), 2).shape == (0, 4, 4, 3)
    assert max_unpool(np.float32([]), np.int64([]), 2, size=1).tolist() == [0]


@pytest.mark.parametrize(
    ("values", "indices", "options", "error", "message"),
    [
        ([1, 2], [0.0, 1.0], {}, TypeError, "indices must have an integer dtype"),
        ([1, 2], [0], {}, ValueError, "indices must have the shape of values"),
        ([True], [0], {"reduce": "sum"}, TypeError, "bool"),
        ([1], [0], {"reduce": "mean"}, ValueError, "reduce must be one of"),
        ([1], [0], {"check": "no"}, TypeError, "check must be True or False"),
        ([1], [0], {"index": "sample"}, ValueError, "needs a batch"),
        ([1], [0], {"padding": 1}, ValueError, "size and padding must leave room"),
        ([1], [0], {"padding": "same", "size": 3}, ValueError, "size must pool to"),
        ([1, 2, 3], [0, 0, 0], {"stride": 2**30}, ValueError, r"shorter than 2\*\*31"),
    ],
)
def test_bad_arguments(values, indices, options, error, message):
    with pytest.raises(error, match=message):
        max_unpool(values, indices, 2, **options)


def test_values_and_indices_are_of_one_kind(cuda_backend):
    with pytest.raises(TypeError, match="indices must be the same kind of array as values"):
        max_unpool(to_device(np.ones(2)), np.zeros(2, int), 2)


@pytest.mark.parametrize("check", [False, True])
def test_only_the_check_waits_and_nothing_is_uploaded(emulator, check):
    values, indices = to_device(noise((5, 7))), to_device(np.zeros((5, 7), "i8"))
    uploads, waits = emulator.uploads, emulator.waits
    max_unpool(values, indices, 2, check=check)
    assert (emulator.uploads, emulator.waits) == (uploads, waits + check)
    assert len(emulator.launches) == 1 + check


@pytest.mark.parametrize("shape", [(2**31 + 3, 1), (2**29 + 1, 4)])
def test_indexing_past_2_to_the_31(emulator, shape):
    import cupy

    emulator.blocks = lambda count: [count - 1]
    values, indices = cupy.empty(shape, "u1"), cupy.empty(shape, "i8")
    host_view(values).flat[-1], host_view(indices).flat[-1] = 9, 2 * values.size - 1
    result = max_unpool(values, indices, 2, index="flat", check=False, axes=1)
    assert host_view(result)[-1, -2:].tolist() == [0, 9]


@pytest.mark.parametrize("between", [(2**31 + 3,), (2**16, 2**16 + 1)])
def test_2_to_the_31_elements_between_spatial_axes(emulator, between):
    import cupy

    emulator.blocks = lambda count: [count - 1]
    x, options = cupy.empty((1, *between, 2), "u1"), {"index": "flat", "axes": (0, -1)}
    host_view(x).reshape(-1)[-2:] = 7, 9
    values, indices = max_pool_with_argmax(x, (1, 2), **options)
    assert (host_view(values).flat[-1], host_view(indices).flat[-1]) == (9, x.size - 1)
    result = max_unpool(values, indices, (1, 2), check=False, **options)
    assert host_view(result).reshape(-1)[-2:].tolist() == [0, 9]
