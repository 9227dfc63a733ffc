"""tflite.max_unpooling, against its rule written out for one element at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuops import max_pool_with_argmax, max_unpool
from cuops.compat.tflite import max_unpooling
from tests.samples import DTYPES, FLOATS, INTEGERS, any_bits, assert_same_bits, noise


def by_element(x, indices, kernel, strides, padding, size):
    out = np.zeros((len(x), *size, x.shape[-1]), x.dtype)
    for batch, *position, channel in np.ndindex(out.shape):
        source, taps = np.divmod(np.add(position, [after for _, after in padding]), strides)
        code = 0
        for tap, length in zip(taps, kernel, strict=True):
            code = code * length + tap
        at = (batch, *source, channel)
        if all(source < x.shape[1:-1]) and int(indices[at]) == code:
            out[(batch, *position, channel, None)] = x[(*at, None)]
    return out


def assert_follows_the_rule(seed, count, dtype, index_dtype):
    rng = np.random.default_rng(seed)
    grid, kernel, strides = rng.integers(1, 4, (3, count))
    grid += 1
    padding = rng.integers(0, 2, (count, 2))
    size = grid * strides - padding.sum(1)
    given_size = None
    if rng.random() < 0.5:
        size = given_size = rng.integers(1, 9, count)
    x = any_bits((2, *grid, 3), dtype)
    indices = rng.uniform(-2, kernel.prod() + 1, x.shape)
    indices = (indices if index_dtype in FLOATS else indices.astype(int)).astype(index_dtype)
    result = max_unpooling(x, indices, kernel, strides, padding, given_size)
    assert_same_bits(result, by_element(x, indices, kernel, strides, padding, size))


@given(st.integers(0), st.sampled_from([2, 3]), st.sampled_from(["f4", "i8"]))
def test_follows_the_rule(backend, seed, count, index_dtype):
    assert_follows_the_rule(seed, count, "f4", np.dtype(index_dtype))


@given(st.integers(0), st.sampled_from(DTYPES), st.sampled_from(INTEGERS + FLOATS))
def test_numpy_follows_the_rule_for_any_dtype(seed, dtype, index_dtype):
    assert_follows_the_rule(seed, 2, dtype, index_dtype)


def test_undoes_pooling_whose_kernel_is_its_stride(backend):
    options = {"window": (2, 3), "padding": 1}
    values, indices = max_pool_with_argmax(noise((2, 6, 7, 3)), **options)
    result = max_unpooling(values, (indices + 0.1).astype("f4"), (2, 3), (2, 3), 1)
    assert_same_bits(result, max_unpool(values, indices.astype("i8"), **options))


def test_a_kernel_past_the_stride_loses_maxima(backend):
    indices = np.arange(9).reshape(9, 1, 1, 1)
    result = max_unpooling(np.ones(indices.shape, "f4"), indices, 3, 2)
    assert np.flatnonzero(result.sum((1, 2, 3))).tolist() == [0, 1, 3, 4]


def test_odd_float_indices_raise_nothing(backend):
    indices = np.float32([np.nan, np.inf, -np.inf, 1e30, -1, -0.9]).reshape(6, 1, 1, 1)
    result = max_unpooling(np.ones(indices.shape, "f4"), indices, 2, 2)
    assert np.argwhere(result).tolist() == [[5, 0, 0, 0]]


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "error", "message"),
    [
        ((2, 2, 1), "i4", {}, ValueError, r"x must have shape \(N, H, W, C\)"),
        ((1, 2, 2, 1), "c8", {}, TypeError, "indices must have an integer or float dtype"),
        ((1, 2, 2, 1), "i4", {"kernel": (2, 2, 2)}, ValueError, "kernel must have one value"),
        ((1, 2, 2, 1), "i4", {"kernel": 2**16}, ValueError, "kernel must hold fewer"),
        ((1, 2, 2, 1), "i4", {"strides": 2**30}, ValueError, "keep an axis shorter"),
        ((1, 2, 2, 1), "i4", {"padding": 3}, ValueError, "padding must total at most"),
        ((1, 2, 2, 1), "i4", {"padding": "same"}, TypeError, "padding takes integers"),
    ],
)
def test_bad_arguments(shape, dtype, options, error, message):
    with pytest.raises(error, match=message):
        max_unpooling(
            np.ones(shape), np.ones(shape, dtype), **{"kernel": 2, "strides": 2} | options
        )
