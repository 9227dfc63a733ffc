"""`downsample`, against exact arithmetic."""

import numpy as np
import pytest

from cuops import downsample
from cuops.core.dispatch import run
from cuops.core.tracing import AbstractArray
from tests.resample.reductions import block_rows, few_labels, holes, listed, reduced
from tests.samples import BFLOAT16, assert_same_bits, noise

CASES = [
    ((9, 11), {0: 2, 1: 2}, "u1"),
    ((9, 11, 3), {0: 4, 1: 3}, "i2"),
    ((2, 5, 6, 7), {1: 1, 2: 2, 3: 2}, "u8"),
    ((5, 6, 7), {0: 2, 1: 3, 2: 2}, "i8"),
    ((7, 2, 9), {0: 3, 2: 4}, "u4"),
    ((205,), {0: 100}, "i4"),
    ((4, 3, 5, 4), {0: 2, 1: 2, 2: 2, 3: 2}, "i1"),
    ((4, 5), {0: 1, 1: 1}, "u2"),
]


@pytest.mark.parametrize(("shape", "factors", "dtype"), CASES)
@pytest.mark.parametrize("padding", ["valid", "cover"])
@pytest.mark.parametrize("reduce", ["mean", "vote", "max", "min"])
def test_integers_are_exact(shape, factors, dtype, padding, reduce, backend):
    x = noise(shape, dtype) if reduce == "mean" else few_labels(shape, dtype)
    rows = {axis: block_rows(shape[axis], factor, padding) for axis, factor in factors.items()}
    options = {"reduce": reduce, "padding": padding, "axes": tuple(factors)}
    for given in x, np.ma.masked_array(x, holes(shape)):
        exact = reduced(x, ~np.ma.getmaskarray(given), rows, reduce)
        y = downsample(given, tuple(factors.values()), **options)
        assert (y.dtype, y.shape) == (x.dtype, exact.shape)
        assert listed(y.ravel()) == [mean and round(mean) for mean in exact.flat]


@pytest.mark.parametrize("dtype", ["f2", BFLOAT16, "f4", "f8"])
@pytest.mark.parametrize("factors", [(2, 3), (60, 2), (1, 90)])
def test_floats_are_added_in_order(dtype, factors, backend):
    x, (down, across) = noise((60, 90), "f8").astype(dtype), factors
    rows = sum(x[tap::down].astype(float) for tap in range(down))
    means = sum(rows[:, tap::across] for tap in range(across)) / (down * across)
    assert_same_bits(downsample(x, factors), means.astype(dtype))


def test_other_dtypes(backend):
    assert downsample(np.array([1, 2], "u1"), 2, dtype="f4").tolist() == [1.5]
    assert downsample(np.array([True, False]), 2, dtype="f4").tolist() == [0.5]
    assert downsample(np.array([-9, -8, 900, 901], "i2"), 2, dtype="u1").tolist() == [0, 255]
    assert downsample(np.full(2, 2**64 - 1, "u8"), 2, dtype="i8").tolist() == [2**63 - 1]
    assert downsample(np.array([2, 3], "f4"), 2, dtype="u1").tolist() == [2]
    assert downsample(np.array([1j, 3], "c8"), 2).tolist() == [1.5 + 0.5j]
    assert downsample(np.array([1, 3], ">u8"), 2).tolist() == [2]
    assert downsample(np.full(4, np.finfo("f8").min), 4).tolist() == [np.finfo("f8").min]


def test_nodata(backend):
    x = np.array([0, 0, 0, 5, -1, 1, -2, 1, 7], "i2")
    assert downsample(x, 2, nodata=0, padding="cover").tolist() == [0, 5, 1, -1, 7]
    assert downsample(x, 2, nodata=0, reduce="mode").tolist() == [0, 5, -1, -2]
    y = downsample(np.array([np.nan, 2, np.nan, np.nan], "f4"), 2, nodata=np.nan)
    np.testing.assert_array_equal(y, [2, np.nan])
    assert downsample(x, 99, padding="cover", reduce="max").tolist() == [7]


def request_of(x, *arguments, **options):
    return downsample(AbstractArray(x.shape, x.dtype.name), *arguments, **options).maker.request


@pytest.mark.parametrize("padding", ["valid", "cover"])
def test_the_gradient_of_the_mean_is_its_transpose(padding, backend):
    x = noise((7, 11), "f8")
    derivative = request_of(x, (2, 3), padding=padding).derivative([x.shape], "float64")
    y = downsample(x, (2, 3), padding=padding)
    assert_same_bits(run(derivative, x), y)
    g = noise(y.shape, "f8", seed=1)
    assert np.vdot(run(derivative.transpose(), g), x) == pytest.approx(np.vdot(g, y), 1e-13)


@pytest.mark.parametrize("padding", ["valid", "cover"])
def test_any_chunks_give_regular_ones(padding, backend):
    x = noise((23, 3), "u1")
    request = request_of(x, 3, axes=0, padding=padding)
    (read,), made, tasks = request.chunked([((1, 5, 0, 4, 5, 5, 3), (3,))])
    assert made == ((2, 2, 2, 1 if padding == "valid" else 2), (3,))
    chunks = np.split(x, np.cumsum(read[0][:-1]))
    parts = [run(task.request, chunk) for task, chunk in zip(tasks, chunks, strict=True)]
    assert_same_bits(np.concatenate(parts), run(request, x))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"factor": 0}, "factor"),
        ({"factor": 1.5}, "factor"),
        ({"factor": 7}, "factor.*cover"),
        ({"reduce": "sum"}, "reduce"),
        ({"padding": "same"}, "padding"),
        ({"nodata": 256}, "nodata"),
        ({"reduce": "max", "dtype": "f4"}, "dtype"),
    ],
)
def test_bad_arguments_are_named(options, named, backend):
    with pytest.raises((ValueError, TypeError), match=named):
        downsample(noise((6, 6), "u1"), **{"factor": 2} | options)
