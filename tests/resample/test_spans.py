"""`Spans`, `compute_spans` and `gather_spans`."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cuops
from cuops import Spans, compute_spans, gather_spans
from tests.allocations import traced
from tests.resample.reference import METHODS, apply, assert_rounded_from, matrix
from tests.samples import noise

sizes = st.integers(1, 40)


def scattered(n, m, span_size, seed=0):
    """Spans in no order, with gaps, empty rows, and rows that run past the end."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, n, m)
    weights = rng.normal(size=(m, span_size)) * (rng.random((m, span_size)) < 0.7)
    weights[starts[:, None] + np.arange(span_size) >= n] = 0
    return Spans(starts, weights, n)


@pytest.mark.parametrize("method", METHODS)
@given(n=sizes, m=sizes, antialias=st.booleans())
def test_weights_and_their_zeros_match_exact_arithmetic(method, n, m, antialias):
    dense = compute_spans(n, m, method=method, antialias=antialias).to_dense()
    exact = matrix(n, m, method, antialias)
    np.testing.assert_allclose(dense, exact, rtol=0, atol=1e-13)
    np.testing.assert_array_equal(dense != 0, exact != 0)


@pytest.mark.parametrize("method", METHODS)
@given(
    n=sizes,
    m=sizes,
    scale=st.sampled_from([0.125, 0.5, 1.0, 2.0, 0.3171, 1.7139, 5.031]),
    translation=st.sampled_from([0.0, 0.5, -0.5, 3.0, -2.25, 7.1313, 100.0]),
    antialias=st.booleans(),
)
def test_scaled_weights_match_exact_arithmetic(method, n, m, scale, translation, antialias):
    spans = compute_spans(n, m, scale, translation, method=method, antialias=antialias)
    exact = matrix(n, m, method, antialias, scale, translation)
    np.testing.assert_allclose(spans.to_dense(), exact, rtol=0, atol=1e-12)
    Spans(spans.starts, spans.weights, n)  # passes the checks that a user's own would meet


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e-9, 1e9, 1e300])
def test_extreme_scales_give_finite_weights(method, scale):
    sums = compute_spans(5, 3, scale, 0.5, method=method).to_dense().sum(axis=1)
    np.testing.assert_allclose(sums, [1, scale > 1, scale > 1])


@given(n=sizes, m=sizes, span_size=st.integers(1, 50), seed=st.integers(0, 99))
def test_transpose_is_the_matrix_transpose(n, m, span_size, seed):
    spans = scattered(n, m, span_size, seed)
    np.testing.assert_array_equal(spans.transpose().to_dense(), spans.to_dense().T)
    np.testing.assert_array_equal(spans.transpose().transpose().to_dense(), spans.to_dense())


def test_spans_are_immutable_and_own_their_tables():
    starts, weights = np.array([0, 1], "i4"), np.array([[1.0], [2.0]])
    spans = Spans(starts, weights, 2)
    starts[:], weights[:] = 0, 0
    assert (spans.starts.dtype, spans.weights.dtype) == ("i4", "f8")
    for same in (spans, pickle.loads(pickle.dumps(spans)), copy.deepcopy(spans)):
        np.testing.assert_array_equal(same.to_dense(), [[1, 0], [0, 2]])
    for table in (spans.starts, spans.weights):
        with pytest.raises(ValueError, match="read-only"):
            table[0] = 1
    with pytest.raises(AttributeError):
        spans.input_size = 3


@pytest.mark.parametrize(
    ("starts", "weights", "input_size", "error", "name"),
    [
        ([0.0], [[1]], 2, TypeError, "starts"),
        ([[0]], [[1]], 2, ValueError, "starts"),
        ([], [[]], 2, ValueError, "starts"),
        ([-1], [[1]], 2, ValueError, "starts"),
        ([2], [[0]], 2, ValueError, "starts"),
        ([2**32], [[1]], 2, ValueError, "starts"),
        ([0], [1], 2, ValueError, "weights"),
        ([0, 1], [[1], [1, 2]], 3, ValueError, "weights"),
        ([0, 1], [[1]], 2, ValueError, "weights"),
        ([0], [[1j]], 2, TypeError, "weights"),
        ([0], [[np.nan]], 2, ValueError, "weights"),
        ([1], [[1, 1]], 2, ValueError, "weights"),
        ([0], [[1]], 0, ValueError, "input_size"),
        ([0], [[1]], 2.0, TypeError, "input_size"),
        ([0], [[1]], np.array([1, 2]), TypeError, "input_size"),
        ([0], [[1]], 2**31, ValueError, "input_size"),
    ],
)
def test_bad_spans_are_refused(starts, weights, input_size, error, name):
    with pytest.raises(error, match=name):
        Spans(starts, weights, input_size)


def test_oversized_tables_are_refused_before_they_are_built():
    far_apart = np.arange(2**15) % 2**14 * 4  # each input feeds two outputs, 2**14 apart
    spans = Spans(far_apart, np.ones((2**15, 1)), 2**16)
    with traced() as memory:
        with pytest.raises(MemoryError, match="in pieces"):
            compute_spans(48_000 * 1200, 44_100 * 1200, method="lanczos3")
        with pytest.raises(MemoryError, match="in pieces"):
            spans.transpose()
        assert memory()[1] < 2**23


@given(n=st.tuples(sizes, sizes), m=st.tuples(sizes, sizes), taps=st.integers(1, 45))
def test_gathering_any_spans_is_the_matrix_product(backend, n, m, taps):
    x = noise((2, *n, 3))
    spans = [scattered(n[axis], m[axis], taps, seed=axis) for axis in (0, 1)]
    expected = apply(x, [axis.to_dense() for axis in spans], (1, 2))
    assert_rounded_from(gather_spans(x, spans, axes=(1, 2)), expected)
    assert_rounded_from(gather_spans(x, spans[::-1], axes=(2, 1)), expected)


def test_scattered_spans_on_a_long_axis(backend):
    x, spans = noise((3000, 70)), scattered(3000, 500, 3)
    assert_rounded_from(gather_spans(x, spans, axes=0), spans.to_dense() @ x)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [("u1", "f4"), ("i2", "f4"), ("i4", "f8"), ("u8", "f8"), ("f2", "f2"), ("c8", "c8")],
)
def test_integers_give_the_float_of_their_sums(dtype, result):
    x = noise(6, dtype)
    assert gather_spans(x, compute_spans(6, 4)).dtype == result
    assert cuops.scale_and_translate(x, 4, 0.7, 0).dtype == result
    assert cuops.scale_and_translate_grad(x, 4, 0.7, 0).dtype == result
    assert cuops.scale_and_translate(x, 4, 0.7, 0, method="nearest").dtype == dtype


@pytest.mark.parametrize(
    ("spans", "axes", "error"),
    [
        (None, None, TypeError),
        ([compute_spans(4, 2), np.eye(5)], None, TypeError),
        ([], None, ValueError),
        ([compute_spans(5, 2), compute_spans(4, 2)], None, ValueError),
        (compute_spans(4, 2), (0, 1), ValueError),
    ],
)
def test_spans_that_do_not_fit_are_refused(spans, axes, error):
    with pytest.raises(error, match="spans"):
        gather_spans(noise((4, 5)), spans, axes=axes)


def test_weights_beyond_float32_are_kept(backend):
    huge, tiny = Spans([0], [[1e39, 1]], 2), Spans([0], [[1e-50, 1]], 2)
    assert gather_spans(np.array([1e-30, 0], "f4"), huge) == pytest.approx(1e9)
    assert np.isnan(gather_spans(np.array([np.nan, 1], "f4"), tiny))
