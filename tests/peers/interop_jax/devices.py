"""Arrays on two CPU devices. JAX must be told of them before it starts, so this is a program."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding

import cuops
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample

resize = partial(cuops.resize, size=(3, 5))


def loss(x):
    return jnp.sum(resize(x) ** 2)


def results_stay_on_their_device(x):
    second = jax.devices()[1]
    for op in (resize, jax.jit(resize), jax.grad(loss), partial(cuops.preprocess, size=(3, 5))):
        result = op(jax.device_put(x, second))
        assert (result.device, result.committed) == (second, True)
        assert not op(x).committed
    with jax.default_device(second):
        uncommitted = x + 1
    assert resize(uncommitted).device == second


def inputs_meet_on_one_device(x):
    first, second = jax.devices()
    indices = jnp.zeros(x.shape, int)
    result = cuops.max_unpool(x, jax.device_put(indices, second), 2)
    assert result.device == second
    assert_same(result, cuops.max_unpool(x, indices, 2))
    with pytest.raises(ValueError, match=r"indices must be on the same device as values, .*0, got"):
        cuops.max_unpool(jax.device_put(x, first), jax.device_put(indices, second), 2)


def shards_are_gathered(x, mesh):
    expected, gradient = resize(x), jax.grad(loss)(x)
    for spec in (jax.P("a"), jax.P(None, "a")):
        sharded = jax.device_put(x, NamedSharding(mesh, spec))
        with jax.disable_jit():
            assert_same(resize(sharded), expected)
        assert resize(sharded).devices() == sharded.devices()
        with jax.set_mesh(mesh):
            assert_same(jax.jit(resize)(sharded), expected)
            assert_close(jax.jit(jax.grad(loss))(sharded), gradient)
            assert_close(jax.jit(jax.vmap(jax.grad(loss)))(sharded), gradient)


def shard_map_runs_each_shard_alone(x, mesh):
    expected, gradient = resize(x), jax.grad(loss)(x)
    mapped = jax.shard_map(resize, mesh=mesh, in_specs=jax.P("a"), out_specs=jax.P("a"))
    sharded = jax.device_put(x, NamedSharding(mesh, jax.P("a")))
    assert_close(mapped(sharded), expected)
    assert "all-gather" not in jax.jit(mapped).lower(sharded).compile().as_text()
    with jax.set_mesh(mesh):
        assert_close(jax.grad(lambda x: jnp.sum(mapped(x) ** 2))(sharded), gradient)


def a_shared_input_gets_every_shards_gradient(mesh):
    values, indices = sample((2, 3)), sample((4, 3), "u1") % 4
    weights = np.arange(48, dtype="f4").reshape(8, 6)
    unpool = partial(cuops.max_unpool, window=2)
    mapped = jax.shard_map(unpool, mesh=mesh, in_specs=(jax.P(), jax.P("a")), out_specs=jax.P("a"))
    expected = jax.grad(lambda v: jnp.sum(unpool(jnp.tile(v, (2, 1)), indices) * weights))(values)
    indices = jax.device_put(indices, NamedSharding(mesh, jax.P("a")))
    with jax.set_mesh(mesh):
        assert_close(jax.grad(lambda v: jnp.sum(mapped(v, indices) * weights))(values), expected)


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    images = sample((4, 6, 8, 3))
    results_stay_on_their_device(images)
    inputs_meet_on_one_device(images)
    assert_same(jax.pmap(resize)(images.reshape(2, 2, 6, 8, 3))[1], resize(images[2:]))
    for axis_type in (AxisType.Auto, AxisType.Explicit):
        two = jax.make_mesh((2,), ("a",), axis_types=(axis_type,))
        shards_are_gathered(images, two)
        shard_map_runs_each_shard_alone(images, two)
        a_shared_input_gets_every_shards_gradient(two)
