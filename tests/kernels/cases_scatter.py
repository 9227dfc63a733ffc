"""Calls that reach every variant of the kernels that unpool by free indices."""

import math
from unittest import mock

import numpy as np

from cuops import to_device
from cuops.compat.torch import max_unpool2d
from tests.kernels.cases import Case
from tests.samples import any_bits

CLAIMS = {"u32", "u64"}

VARIANTS = {
    "clear_claims": [CLAIMS],
    "claim_targets": [CLAIMS],
    "take_claimed": [{"1", "2", "4", "8", "16"}, CLAIMS],
}


def unpool(dtype):
    """Offset views, with many values that share an index."""
    shape = (2, 3, 13, 17)
    count = math.prod(shape) + 1
    indices = np.random.default_rng(0).integers(0, 26 * 34, count)
    views = [to_device(x)[1:].reshape(shape) for x in (any_bits((count,), dtype), indices)]
    return max_unpool2d(*views, 2)


def with_long_claims():
    # Only a plane of 2**32 values needs them. No other case caches a program for this dtype.
    with mock.patch("cuops.backends.cuda.scatter.SHORT_PLANE", 0):
        return unpool("u4")


CASES = [
    *[
        Case(f"scatter {dtype}", lambda dtype=dtype: unpool(dtype))
        for dtype in ("bool", "f2", "f4", "c8", "c16")
    ],
    Case("scatter with 64-bit claims", with_long_claims),
]
