"""The compiled `take` and `repeat`, against NumPy's indexing."""

import numpy as np
import pytest

from cuops.core.backends import Layout
from cuops.core.plans import Repeat, Take
from cuops.kernels import simd
from tests.kernels.simd.views import random_view

DTYPES = ["?", "u1", "u1", "u1", "i2", "f4", "f8", "c8", "c16"]


def check(kernel, plan, x, tables):
    # As raw numbers in the native order, so that NaN keeps its bits.
    number = f"u{x.itemsize // (1 + (x.dtype.kind == 'c'))}"
    expected = x[..., None].view(x.dtype.byteorder + number).astype(number)
    for axis, table in zip(plan.axes, tables, strict=True):
        padded = np.pad(expected, [(0, int(each == axis)) for each in range(expected.ndim)])
        expected = padded.take(table, axis)  # -1 picks the zero
    out = np.ones(expected.shape[:-1], x.dtype.newbyteorder("="))
    kernel(plan, *[Layout(each.shape, x.dtype.name, 1) for each in (x, out)]).run(x, out)
    assert out.tobytes() == expected.tobytes(), (x.shape, x.strides, x.dtype, plan)


def check_both(rng, x, axes):
    tables = [random_table(rng, x.shape[axis]) for axis in axes]
    check(simd.KERNELS["take"], Take(axes, tuple(tables)), x, tables)
    factors = rng.integers(1, 5 if len(axes) < 3 else 3, len(axes)).tolist()
    tables = [np.arange(x.shape[a]).repeat(n) for a, n in zip(axes, factors, strict=True)]
    check(simd.KERNELS["repeat"], Repeat(axes, tuple(factors)), x, tables)


def random_table(rng, size):
    outputs = rng.integers(1, size // rng.choice([0.5, 0.5, 5]) + 2)
    kind = rng.integers(4)
    if kind == 0:
        return rng.integers(-1, size, outputs, np.int32)
    table = np.arange(outputs) * size // outputs if kind < 3 else np.arange(size // 3, size)
    if rng.random() < 0.3:
        table[: rng.integers(4)] = table[len(table) - rng.integers(4) :] = -1
    return table.astype(np.int32)


@pytest.mark.parametrize("seed", range(4))
def test_images(kernels_run, seed):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        channels = rng.choice([1, 2, 3, 3, 4, 5, 7, 12, 33])
        shape = rng.integers(1, 3), rng.integers(1, 30), rng.integers(1, 60), channels
        check_both(rng, random_view(rng, shape, rng.choice(DTYPES)), (1, 2))
    assert kernels_run == ["take"] * 200


@pytest.mark.parametrize("seed", range(2))
def test_any_axes(seed):
    rng = np.random.default_rng(seed)
    for _ in range(150):
        rank = rng.integers(1, 7)
        shape = rng.integers(1, (0, 300, 50, 16, 8, 5, 4)[rank], rank)
        axes = np.sort(rng.permutation(rank)[: rng.integers(1, rank + 1)])
        check_both(rng, random_view(rng, tuple(shape), rng.choice(DTYPES)), tuple(axes.tolist()))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((150_001,), (0,)), ((13, 17_000), (0, 1)), ((7, 6001, 3), (0, 1)), ((3, 40_000), (0,)),
     ((2, 3, 130, 131), (1,)), ((700, 900), (0, 1))],
)  # fmt: skip
def test_many_strips_and_tasks(shape, axes):
    rng = np.random.default_rng(0)
    for dtype in ("u1", "u1", "u1", "u2", "c8")[: 2 if shape == (700, 900) else 5]:
        check_both(rng, random_view(rng, shape, dtype), axes)


def test_an_empty_axis_gives_zeros():
    tables = np.full(20, -1, np.int32), np.arange(40, dtype=np.int32)
    check(simd.KERNELS["take"], Take((0, 1), tables), np.empty((0, 40), "u1"), tables)
    check(simd.KERNELS["take"], Take((0, 1), tables[::-1]), np.empty((40, 0), "u1"), tables[::-1])


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "c8"])
def test_strong_shrinks(dtype):
    rng = np.random.default_rng(0)
    for _ in range(40):
        x = random_view(rng, (12, rng.integers(100, 400), rng.integers(1, 5)), dtype)
        table = np.arange(0, x.shape[1], rng.uniform(2, 20)).astype(np.int32)
        table[: rng.integers(3)] = -1
        check(simd.KERNELS["take"], Take((1,), (table,)), x, [table])
