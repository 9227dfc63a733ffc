"""Every order of the axes in memory gives the bits of the row-major one, across many blocks."""

import itertools

import numpy as np
import pytest

import cuops
from tests.kernels.simd.views import on
from tests.samples import assert_same_bits, noise


def in_every_order(x):
    for order in itertools.permutations(range(x.ndim)):
        yield np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def check_orders(x, op, *arguments, **keywords):
    expected = on("simd", op, x, *arguments, **keywords)
    for view in in_every_order(x):
        assert_same_bits(on("simd", op, view, *arguments, **keywords), expected)


@pytest.mark.parametrize("method", ["nearest", "cubic"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "size", "axes"),
    [
        ((141, 150, 33), (70, 77, 17), (0, 1, 2)),
        ((67, 31, 90), (20, 45, 50), (0, 1, 2)),
        ((23, 40, 19), (50, 90, 41), (0, 1, 2)),
        ((130, 121, 20), (99, 70), (0, 1)),
        ((20, 50, 61), (120, 130), (1, 2)),
        ((2100, 90, 3), (2050, 41), (0, 1)),
        ((90, 60, 50), (31,), (0,)),
        ((90, 60, 50), (71,), (2,)),
        ((17, 19, 9, 8), (9, 11, 5), (0, 1, 2)),
    ],
)
def test_a_resize(shape, size, axes, dtype, method, kernels_run):
    check_orders(noise(shape, dtype), cuops.resize, size, axes=axes, method=method)
    assert set(kernels_run) - {"spans"} == {"take" if method == "nearest" else "gather"}


@pytest.mark.parametrize("size", [(90, 61), (40, 280), (400, 350)])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_passes_that_round_keep_their_order(size, dtype):
    check_orders(noise((333, 301, 3), dtype), cuops.resize, size, like="pillow")


def test_spans_that_jump_about():
    rng, shape = np.random.default_rng(0), (150, 130, 70)
    spans = [cuops.Spans(rng.integers(0, n - 2, 40), rng.random((40, 3)), n) for n in shape]
    check_orders(noise(shape, "f4"), cuops.gather_spans, spans)


def test_zeros_outside_a_nearest_translation():
    x = noise((40, 30, 20), "i2")
    check_orders(x, cuops.scale_and_translate, (33, 35, 25), 1, (5, -3, 2), method="nearest")
