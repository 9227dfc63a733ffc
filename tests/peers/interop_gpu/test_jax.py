"""JAX on a real GPU. Streams, threads and XLA's graphs are in interop_jax/test_cuda.py."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cuops
from cuops.backends.choice import cuda_problem
from cuops.interop.jax import eager
from tests import gpu
from tests.peers.interop_jax.arrays import assert_close
from tests.rules.ops import every_op, parts
from tests.samples import assert_same_bits, noise

GPUS = [device for device in jax.devices() if eager.is_cuda(device)]
NO_GPU = cuda_problem() or ("" if GPUS else "this JAX has no CUDA device")
pytestmark = pytest.mark.skipif(bool(NO_GPU), reason=NO_GPU)


@pytest.mark.parametrize("mode", [lambda f: f, jax.jit], ids=["eager", "jit"])
@every_op
def test_results_and_gradients_are_the_cpus(op, mode):
    def both(x, *others):
        result, pull_back = jax.vjp(lambda x: parts(op(x, *others))[0], x)
        return result, *pull_back(result)

    results = mode(both)(*jax.device_put(op.inputs(), GPUS[-1]))
    assert all(y.devices() == {GPUS[-1]} for y in results)
    assert_close(results, both(*jax.device_put(op.inputs(), jax.devices("cpu")[0])))


def late(x):
    """`x`, once JAX's stream has done some milliseconds of work."""
    slow = jnp.ones(1 << 24, device=x.device)
    for _ in range(50):
        slow = jnp.sin(slow)
    return jnp.where(slow[0] < 1, x, 0)


def test_transfers_and_foreign_arrays_wait_for_jaxs_stream():
    def resized(x):
        hidden = SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
        return cuops.to_numpy(cuops.upsample_nearest(hidden, 2))

    host = noise((6, 8))
    x = jax.device_put(host, GPUS[0])
    resized(late(x * 0))  # compiling takes longer than the delay
    with gpu.new_stream():
        assert_same_bits(cuops.to_numpy(late(x + 1)), host + 1)
        assert_same_bits(resized(late(x)), np.kron(host, np.ones((2, 2), "f4")))
