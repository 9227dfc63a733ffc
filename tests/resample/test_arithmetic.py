"""The arithmetic that a plan can prescribe, against integer and dense models."""

from dataclasses import dataclass

import numpy as np
import pytest

from cuops import Spans, compute_spans, resize
from cuops.core.dispatch import run
from cuops.resample.plan import GivenSpans, Resample, spans_plan
from cuops.resample.primitives import Arithmetic
from tests.resample.reference import assert_rounded_from
from tests.samples import assert_same_bits, noise

SIZES = [(19, 31), (90, 133), (19, 133), (90, 31), (1, 1)]


@dataclass(frozen=True)
class Prescribed(GivenSpans):
    arithmetic: Arithmetic

    def plan(self, axes, source, target, dtype_name, result):
        return spans_plan(axes, self.tables, dtype_name, result, self.arithmetic)

    def rounds(self, dtype_name):
        return dtype_name == "uint8"


def gathered(x, spans, arithmetic, result=None):
    sizes = [(axis.input_size, axis.output_size) for axis in spans]
    rule = Prescribed(tuple(spans), arithmetic)
    return run(Resample(rule, (0, 1), *zip(*sizes, strict=True), result or x.dtype.name), x)


def quantised(shape, size, bits):
    exact = (compute_spans(n, m, method="cubic") for n, m in zip(shape, size, strict=False))
    return [Spans(s.starts, np.rint(s.weights * 2**bits) / 2**bits, s.input_size) for s in exact]


def integer_pass(x, spans, axis, bits):
    weights = (spans.to_dense() * 2**bits).astype("i8")
    return np.moveaxis(np.tensordot(weights, x, (1, axis)), 0, axis)


def to_byte(sums, bits):
    return ((sums + 2 ** (bits - 1)) >> bits).clip(0, 255).astype("u1")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_stored_passes_round_each_in_turn(backend, size, order):
    expected = x = noise((50, 68, 3), "u1")
    spans = quantised(x.shape, size, 22)
    for axis in order:
        expected = to_byte(integer_pass(expected, spans[axis], axis, 22), 22)
    arithmetic = Arithmetic(ties_away=True, weight_bits=22, stored_passes=order)
    assert_same_bits(gathered(x, spans, arithmetic), expected)
    assert_same_bits(gathered(x, spans, arithmetic, "float32"), expected.astype("f4"))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("bits", [11, 14])  # the sums of 14 overflow 32 bits
def test_whole_weights_sum_exactly(backend, size, bits):
    x = noise((50, 68, 3), "u1")
    rows, columns = spans = quantised(x.shape, size, bits)
    expected = to_byte(integer_pass(integer_pass(x, rows, 0, bits), columns, 1, bits), 2 * bits)
    assert_same_bits(gathered(x, spans, Arithmetic(ties_away=True, weight_bits=bits)), expected)


@pytest.mark.parametrize("dtype", ["i2", "i4"])
def test_ties_away_from_zero(backend, dtype):
    x = np.array([[-3, -2, 0, 1, 2, 3]] * 2, dtype)
    halves = [compute_spans(n, n // 2, method="area") for n in x.shape]
    assert gathered(x, halves, Arithmetic(ties_away=True)).tolist() == [[-3, 1, 3]]


@pytest.mark.parametrize("fill", [7.5, np.nan])
def test_the_fill_gets_the_missing_weight(backend, fill):
    x = noise((5, 6))
    padded = np.pad(x, 1, constant_values=fill)
    shifts = [Spans([0, *range(n - 1)], [[0.5, 0]] + [[0.5, 0.5]] * (n - 1), n) for n in x.shape]
    expected = np.lib.stride_tricks.sliding_window_view(padded.astype("f8"), (2, 2))
    expected = expected.mean(axis=(2, 3))[:-1, :-1]
    actual = gathered(x, shifts, Arithmetic(fill=fill))
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    assert_rounded_from(np.nan_to_num(actual), np.nan_to_num(expected))


def test_a_long_span_of_white_does_not_overflow(backend):
    white = np.full((2, 67), 255, "u1")
    assert (resize(white, (2, 5), like="pillow", method="lanczos3") == 255).all()
