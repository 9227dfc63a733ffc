"""JAX arrays for the tests, and comparisons of them."""

import jax
import jax.numpy as jnp
import numpy as np

from tests.contracts.ops import parts
from tests.samples import assert_same_bits, noise


def sample(shape, dtype="f4", seed=0):
    return jnp.asarray(noise(shape, dtype, seed))


def distinct(shape, dtype="f4", seed=0):
    """Values so far apart that a finite difference never changes a maximum."""
    order = np.random.default_rng(seed).permutation(np.prod(shape))
    return jnp.asarray(order.reshape(shape) / 8, dtype)


def assert_same(actual, expected):
    """The JAX arrays in `actual` have the bits of `expected`, in the dtype that JAX gives it."""
    for got, want in zip(parts(actual), parts(expected), strict=True):
        assert isinstance(got, jax.Array)
        dtype = jax.dtypes.canonicalize_dtype(want.dtype)
        assert_same_bits(np.asarray(got), np.asarray(want).astype(dtype))


def assert_close(actual, expected, tolerance=1e-5):
    """Two trees of arrays are equal but for the order of sums."""
    for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
