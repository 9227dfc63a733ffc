"""Calls with votes, extremes, no-data and alpha, on float32 of shape (2, 3, 9, 4)."""

import numpy as np
import pytest

import cuops


def _resize(**options):
    return lambda x: cuops.resize(x, (5, 7), axes=(-2, -1), **options)


def _downsample(**options):
    return lambda x: cuops.downsample(x, (2, 3), axes=(-2, -1), padding="cover", **options)


block_mean = _downsample()

#: Each with the argument that a refusal of its gradient names.
NONLINEAR = {
    "vote": (_resize(reduce="vote"), "reduce='vote'"),
    "max": (_resize(reduce="max", nodata=float("nan")), "reduce='max'"),
    "nodata": (_resize(nodata=0, min_valid=0.25), "nodata"),
    "alpha": (lambda x: cuops.resize(x, (2, 5), axes=(-3, -2), alpha=True), "alpha=True"),
    "block min": (_downsample(reduce="min"), "reduce='min'"),
    "block nodata": (_downsample(nodata=2.0), "nodata"),
}
each_nonlinear = pytest.mark.parametrize(("call", "named"), NONLINEAR.values(), ids=NONLINEAR)


def few_values(shape=(2, 3, 9, 4)):
    return np.random.default_rng(0).integers(0, 4, shape).astype("f4")


def assert_close(actual, expected):
    """Another layout may add in another order."""
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=1e-6, strict=True)
