"""Votes, extremes, no-data, alpha and `downsample` on JAX arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.peers.reductions import assert_close, block_mean, each_nonlinear, few_values


@each_nonlinear
def test_jit_and_vmap_change_nothing(call, named, backend):
    x, expected = jnp.asarray(few_values()), call(few_values())
    assert_close(call(x), expected)
    for y in jax.jit(lambda x: (call(x), jax.vmap(call, 2)(jnp.moveaxis(x, 0, 2))))(x):
        assert_close(y, expected)


@each_nonlinear
def test_a_gradient_is_refused_only_when_it_is_asked_for(call, named, backend):
    x = jnp.asarray(few_values())
    gradient = jax.grad(lambda x: x.sum() * call(jax.lax.stop_gradient(x)).max())(x)
    assert_close(gradient, np.full_like(few_values(), call(few_values()).max()))
    for function in (call, jax.jit(jax.vmap(call))):
        with pytest.raises(TypeError, match=named):
            jax.vjp(function, x)


def test_the_mean_of_blocks_has_its_gradient(backend):
    def in_jax(x):
        padded = jnp.pad(x, [(0, 0), (0, 1), (0, 2)], constant_values=jnp.nan)
        return jnp.nanmean(padded.reshape(3, 5, 2, 2, 3), axis=(2, 4))

    def gradient(function):
        return jax.jit(jax.vmap(jax.grad(lambda x: jnp.square(function(x)).sum())))(few_values())

    assert_close(gradient(block_mean), np.asarray(gradient(in_jax)))
