"""What only a real GPU shows of JAX: its streams, its threads and XLA's graphs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from tests import gpu
from tests.contracts.ops import every_op, parts
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample
from tests.samples import assert_same_bits, noise

resize = partial(cuops.resize, size=(5, 7))


@pytest.mark.parametrize("mode", [lambda f: f, jax.jit], ids=["eager", "jit"])
@every_op
def test_results_and_gradients_are_the_cpus(gpus, op, mode):
    def both(x, *others):
        result, pull_back = jax.vjp(lambda x: parts(op(x, *others))[0], x)
        return result, *pull_back(result)

    results = mode(both)(*jax.device_put(op.inputs(), gpus[-1]))
    assert all(y.devices() == {gpus[-1]} for y in results)
    assert_close(results, both(*jax.device_put(op.inputs(), jax.devices("cpu")[0])))


def late(x):
    """`x`, once JAX's stream has done some milliseconds of work."""
    slow = jnp.ones(1 << 24)
    for _ in range(50):
        slow = jnp.sin(slow)
    return jnp.where(slow[0] < 1, x, 0)


def test_transfers_and_foreign_arrays_wait_for_jaxs_stream(gpus):
    def resized(x):
        hidden = SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
        return cuops.to_numpy(cuops.upsample_nearest(hidden, 2))

    host = noise((6, 8))
    x = jax.device_put(host, gpus[0])
    resized(late(x * 0))  # compiling takes longer than the delay
    with gpu.new_stream():
        assert_same_bits(cuops.to_numpy(late(x + 1)), host + 1)
        assert_same_bits(resized(late(x)), np.kron(host, np.ones((2, 2), "f4")))


@every_op
def test_jit_on_a_gpu_equals_the_eager_call(gpus, op):
    arrays = [jnp.asarray(x) for x in op.inputs()]
    assert_same(jax.jit(op.__call__)(*arrays), op(*arrays))


def _after_slow_work(x):
    """The op's input is late, and its memory is free for reuse as soon as the op returns."""
    return resize(late(x)) + 0 * jnp.full(x.shape, 7.0).sum()


@pytest.mark.parametrize("compiled", [False, True])
def test_threads_on_every_gpu_stay_in_order_with_jax(gpus, compiled):
    work = jax.jit(_after_slow_work) if compiled else _after_slow_work

    def check(seed):
        x, device = noise((4, 512, 512, 3), seed=seed), gpus[seed % len(gpus)]
        with jax.default_device(device):
            result = work(jax.device_put(x, device))
        assert result.device == device
        assert_close(result, resize(x))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(check, range(32)))


def test_a_loop_that_xla_may_capture_as_a_graph_runs_every_step(gpus):
    def step(_, x):
        return cuops.resize(resize(jnp.sin(x) + 1), x.shape[:2])

    x = expected = sample((9, 8, 3))
    for _ in range(6):
        expected = step(0, expected)
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, 6, step, x))
    for _ in range(3):
        assert_close(loop(x), expected)
