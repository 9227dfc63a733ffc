"""The compiled `blend_corners`, against the formulas written out."""

import numpy as np
import pytest

from cuops.core.backends import Layout
from cuops.kernels import simd
from cuops.resample.primitives import Corners, TapPairs
from tests.kernels.simd.views import random_view

BLENDS = [
    ("truncated_rows", "u1", 11),
    ("pixel_first", "u1", 0),
    ("weights_first", "u1", 0),
    *[("exact_half_up", "u1", bits) for bits in (1, 8, 11)],
    ("exact_half_up", "i1", 1),
    ("exact_half_up", "i1", 11),
    ("exact_half_up", "u2", 16),
    ("exact_half_up", "i2", 16),
    ("exact_half_away", "i1", 2),
    ("exact_half_away", "i1", 10),
    ("exact_half_away", "i2", 2),
    ("exact_half_away", "u2", 10),
    ("wide_half_up", "i1", 16),
    ("wide_half_up", "u1", 16),
]


def blended(plan, x):
    x = np.moveaxis(x, plan.axes, (-2, -1)).astype(np.int64 if plan.weight_bits else np.float32)
    a, b, c, d = (
        x[..., rows[:, None], cols] for rows in plan.rows[:2] for cols in plan.columns[:2]
    )
    (y0, y1), (x0, x1) = (weights[:, None] for weights in plan.rows[2:]), plan.columns[2:]
    top, bottom = a * x0 + b * x1, c * x0 + d * x1
    if plan.formula == "pixel_first":
        result = a * y0 * x0 + c * y1 * x0 + b * y0 * x1 + d * y1 * x1 + 0.5
    elif plan.formula == "weights_first":
        result = a * (y0 * x0) + b * (y0 * x1) + c * (y1 * x0) + d * (y1 * x1) + 0.5
    elif plan.formula == "truncated_rows":
        result = (((top >> 4) * y0 >> 16) + ((bottom >> 4) * y1 >> 16) + 2) >> 2
    else:
        mean = (top * y0 + bottom * y1) / 4**plan.weight_bits  # float64 holds it exactly
        away = plan.formula == "exact_half_away"
        result = np.trunc(mean + np.copysign(0.5, mean)) if away else np.floor(mean + 0.5)
    return np.moveaxis(result, (-2, -1), plan.axes)


def random_taps(rng, size, formula, bits):
    outputs, kind = rng.integers(1, size // rng.choice([0.5, 0.5, 5]) + 2), rng.integers(5)
    low = np.arange(0, size - (size > 1), 2) if kind == 0 else np.arange(outputs) * size // outputs
    high = np.minimum(low + 1, size - 1)
    if kind == 1:
        low, high = rng.integers(size, size=(2, outputs))
    fractions = rng.uniform(-0.1, 1.1, len(low)).clip(0, 1).astype(np.float32)
    weights = 1 - fractions, fractions
    if bits:
        whole = np.rint(fractions * 2**bits).astype(np.int32)
        excess = rng.integers(-1, 2, len(low), np.int32) * (formula == "truncated_rows")
        weights = np.maximum(2**bits - whole + excess, 0), whole
    return TapPairs(low.astype(np.int32), high.astype(np.int32), *weights)


def check(rng, x, axes, formula, bits):
    taps = [random_taps(rng, x.shape[axis], formula, bits) for axis in axes]
    check_plan(Corners(axes, *taps, formula, bits), x)


def check_plan(plan, x):
    expected = blended(plan, x).astype(x.dtype.name)
    out = np.ones(expected.shape, expected.dtype)
    layouts = [Layout(each.shape, x.dtype.name, 1) for each in (x, out)]
    simd.KERNELS["blend_corners"](plan, *layouts).run(x, out)
    assert np.array_equal(out, expected), (x.shape, x.strides, x.dtype, plan)


@pytest.mark.parametrize(("formula", "dtype", "bits"), BLENDS)
def test_images(kernels_run, formula, dtype, bits):
    rng = np.random.default_rng(bits)
    for _ in range(40):
        channels = rng.choice([1, 1, 2, 3, 3, 4, 5, 9, 20])
        shape = rng.integers(1, 3), rng.integers(1, 20), rng.integers(1, 90), channels
        check(rng, random_view(rng, shape, dtype), (1, 2), formula, bits)
    assert kernels_run == ["blend_corners"] * 40


@pytest.mark.parametrize(("formula", "dtype", "bits"), BLENDS)
def test_the_ends_of_the_range_do_not_overflow(formula, dtype, bits):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    x = rng.choice([limits.min, limits.max], (8, 30, 2)).astype(dtype)
    check(rng, x.repeat(3, 0).repeat(3, 1), (0, 1), formula, bits)


def test_any_axes():
    rng = np.random.default_rng(0)
    for _ in range(200):
        formula, dtype, bits = BLENDS[rng.integers(len(BLENDS))]
        rank = rng.integers(2, 7)
        shape = rng.integers(1, (0, 0, 70, 18, 9, 6, 5)[rank], rank)
        axes = tuple(np.sort(rng.permutation(rank)[:2]).tolist())
        check(rng, random_view(rng, tuple(shape), dtype), axes, formula, bits)


@pytest.mark.parametrize(
    "shape", [(5, 30_000), (7, 9001, 3), (2, 2, 20_000), (2, 3, 130, 131), (500, 500, 3)]
)
def test_many_strips_and_tasks(shape):
    rng = np.random.default_rng(1)
    for formula, dtype, bits in BLENDS[::5]:
        check(rng, random_view(rng, shape, dtype), (0, 1), formula, bits)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5])
def test_halving(channels):
    rng = np.random.default_rng(channels)
    for width in [*range(4, 140, 3), 33_000]:
        low = np.arange(rng.integers(3), width - 1, 2, np.int32)
        columns = TapPairs(low, low + 1, np.ones_like(low), np.ones_like(low))
        plan = Corners((0, 1), random_taps(rng, 4, "exact_half_up", 1), columns, "exact_half_up", 1)
        check_plan(plan, random_view(rng, (4, width, channels), "u1"))
