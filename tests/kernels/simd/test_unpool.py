import re

import numpy as np
import pytest

import cuops
from cuops.core import backends
from cuops.core.backends import Layout
from cuops.core.plans import prepare
from cuops.core.windows import slide
from cuops.pooling.plan import MaxPool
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

LARGE = [
    ((2, 30011), (1,)),
    ((23, 3001, 3), (0, 1)),
    ((3, 301, 131), (1, 2)),
    ((21, 75, 70), (0, 1)),
    ((5, 5, 9001), (0, 1)),
    ((40, 41, 43), (0, 1, 2)),
]


def random_indices(rng):
    """Those of a pooling, and the arguments that unpool them."""
    shape, window, options = random_windows(rng)
    conventions = ("window", "spatial", "flat", "sample")[: 3 + bool(options["axes"][0])]
    options |= {"window": window, "index": one_of(rng, conventions)}
    indices = on("numpy", cuops.max_pool_with_argmax, rng.random(shape), **options)[1]
    dtypes = [d for d in "bBhHiiiIqqqQ" if indices.max() <= np.iinfo(d).max]
    size = [shape[axis] for axis in options["axes"]]
    return indices.astype(one_of(rng, dtypes)), options | {"size": size}


def spoiled(rng, indices, share):
    """Some indices move a little, and some by a power of two that a narrower type would lose."""
    steps = np.array([1, -1, 2, -3, 7, 1 << 7, 1 << 15, 1 << 31, 1 << 32, -(1 << 32), -(1 << 63)])
    moves = rng.choice(steps, indices.shape) * (rng.random(indices.shape) < share)
    return indices + moves.astype(indices.dtype)


@pytest.mark.parametrize("seed", range(120))
def test_random_windows(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    indices, options = random_indices(rng)
    sums, check = rng.random(2) < 0.5
    options |= {"reduce": "sum" if sums else "last", "check": bool(check)}
    values = random_values(rng, indices.shape, one_of(rng, SUMMED if sums else MOVED))
    indices = indices if check else spoiled(rng, indices, 0.3)
    expected = on("numpy", cuops.max_unpool, values, indices, **options)
    views = in_random_layout(rng, values), in_random_layout(rng, indices)
    actual = on("simd", cuops.max_unpool, *views, **options)
    (assert_same_sums if sums else assert_same_bits)(actual, expected)
    assert kernels_run[:-1] == ["check_unpool"] * int(check)
    assert kernels_run[-1] in ("max_unpool", "unpool_sums")


@pytest.mark.parametrize("seed", range(40))
def test_the_first_bad_index_is_named_before_any_write(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    indices, options = random_indices(rng)
    values = np.ones(indices.shape, "f4")
    out = on("numpy", cuops.max_unpool, values, indices, **options) + 5
    before, indices = out.copy(), spoiled(rng, indices, 3 / indices.size)
    indices.flat[-1] = np.iinfo(indices.dtype).min or np.iinfo(indices.dtype).max
    with pytest.raises(IndexError) as error:
        on("numpy", cuops.max_unpool, values, indices, **options)
    with pytest.raises(IndexError, match=re.escape(str(error.value))):
        on("simd", cuops.max_unpool, values, in_random_layout(rng, indices), out=out, **options)
    assert_same_bits(out, before)
    assert kernels_run == ["check_unpool"]


@pytest.mark.parametrize("seed", range(40))
def test_windows_side_by_side_with_many_channels(seed, kernels_run, monkeypatch):
    rng = np.random.default_rng(seed)
    sometimes_shrink_tiles(rng, monkeypatch)
    x = rng.random((2, *rng.integers(4, 12, 2), one_of(rng, (16, 35, 64))))
    options = {"window": rng.integers(2, 4, 2).tolist(), "padding": seed % 2, "axes": (1, 2)}
    options["index"] = one_of(rng, ("window", "spatial", "flat"))
    indices = on("numpy", cuops.max_pool_with_argmax, x, **options)[1]
    values = random_values(rng, indices.shape, one_of(rng, MOVED))
    arrays = values, spoiled(rng, indices, 0.2)
    options |= {"size": x.shape[1:3], "check": False}
    expected = on("numpy", cuops.max_unpool, *arrays, **options)
    assert_same_bits(on("simd", cuops.max_unpool, *arrays, **options), expected)
    assert kernels_run == ["max_unpool"]


@pytest.mark.parametrize(("shape", "axes"), LARGE)
@pytest.mark.parametrize(("reduce", "kernel"), [("last", "max_unpool"), ("sum", "unpool_sums")])
def test_many_tiles(shape, axes, reduce, kernel, kernels_run):
    rng = np.random.default_rng(0)
    options = {"window": 3, "stride": 2, "padding": 1, "index": "flat", "axes": axes}
    indices = on("numpy", cuops.max_pool_with_argmax, rng.random(shape, "f4"), **options)[1]
    values = rng.random(indices.shape, "f4")
    options |= {"size": [shape[axis] for axis in axes], "reduce": reduce}
    expected = on("numpy", cuops.max_unpool, values, indices, **options)
    assert_same_bits(on("simd", cuops.max_unpool, values, indices, **options), expected)
    assert kernels_run == ["check_unpool", kernel]


@pytest.mark.parametrize(("shape", "axes"), [*LARGE, ((7, 6, 2), (0, 1))])
@pytest.mark.parametrize("index", ["window", "flat"])
def test_pick(shape, axes, index, kernels_run):
    rng = np.random.default_rng([*shape, len(index)])
    x, options = rng.random(shape, "f4"), {"stride": 2, "padding": 1, "index": index, "axes": axes}
    indices = on("numpy", cuops.max_pool_with_argmax, x, 3, index_dtype="i8", **options)[1]
    indices = spoiled(rng, indices, 0.2)
    windows = tuple(slide(shape[axis], 3, 2, 1, (1, 1)) for axis in axes)
    request = MaxPool(axes, windows, index, "float32", "int64")
    plan = request.derivative_plan(shape, "float32", transposed=False)
    results = np.empty((2, *indices.shape), "f4")
    layouts = [Layout(a.shape, a.dtype.name, 1) for a in (x, indices, results[0])]
    prepare(backends.named("numpy"), plan, layouts).run(x, indices, results[0])
    prepare(backends.named("simd"), plan, layouts).run(
        in_random_layout(rng, x), indices, results[1]
    )
    assert_same_bits(results[1], results[0])
    assert kernels_run == ["pick"]
