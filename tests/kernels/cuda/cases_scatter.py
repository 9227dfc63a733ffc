"""Calls that reach every variant of the kernels that unpool by free indices, and back."""

import math
from unittest import mock

import numpy as np

from cuops import to_device
from cuops.compat.torch import max_unpool2d
from cuops.pooling.plan import Scatter
from tests.kernels.cuda.cases import Case
from tests.pooling.indexed import derivative
from tests.samples import any_bits

CLAIMS = {"u32", "u64"}
INDICES = {"u8", "u16", "u32", "u64"}

VARIANTS = {
    "clear_claims": [CLAIMS],
    "claim_targets": [INDICES, CLAIMS],
    "take_claimed": [{"1", "2", "4", "8", "16"}, CLAIMS],
    "take_won": [{"2", "4", "8", "16"}, INDICES, CLAIMS],
}


def unpool(dtype):
    """Offset views, with many values that share an index."""
    shape = (2, 3, 13, 17)
    count = math.prod(shape) + 1
    indices = np.random.default_rng(0).integers(0, 26 * 34, count)
    views = [to_device(x)[1:].reshape(shape) for x in (any_bits((count,), dtype), indices)]
    return max_unpool2d(*views, 2)


def transpose(dtype, index_dtype):
    """Some indices are out of range, and many are shared."""
    shape = (2, 3, 13, 17)
    indices = np.random.default_rng(0).integers(-9, 150, shape).astype(index_dtype)
    arrays = to_device(any_bits((2, 3, 10, 14), dtype)), to_device(indices)
    return derivative(Scatter(2, (10, 14), np.dtype(dtype).name), shape, *arrays, transposed=True)


def with_long_claims(call, *dtypes):
    # Only a plane of 2**32 values needs them. No other case caches a program for these dtypes.
    with mock.patch("cuops.kernels.cuda.scatter.SHORT_PLANE", 0):
        return call(*dtypes)


CASES = [
    *[
        Case(f"scatter {dtype}", lambda dtype=dtype: unpool(dtype))
        for dtype in ("bool", "f2", "f4", "c8", "c16")
    ],
    Case("scatter with 64-bit claims", lambda: with_long_claims(unpool, "u4")),
    *[
        Case(f"unscatter {types[0]} by {types[1]}", lambda types=types: transpose(*types))
        for types in [("f2", "i1"), ("f4", "i8"), ("c8", "u2"), ("c16", "i4")]
    ],
    Case("unscatter with 64-bit claims", lambda: with_long_claims(transpose, "f8", "u8")),
]
