"""Where results lie, and that nothing is copied on the way."""

import jax

import cuops
from cuops.interop import calls
from tests.peers.interop_jax.arrays import sample
from tests.processes import python


def test_two_devices():
    python("-m", "tests.peers.interop_jax.devices")


def test_ops_read_and_fill_the_arrays_own_memory(monkeypatch):
    addresses, fill = [], calls.fill

    def spy(request, inputs, outputs, *others):
        addresses.append([inputs[0].ctypes.data, outputs[0].ctypes.data])
        fill(request, inputs, outputs, *others)

    monkeypatch.setattr(calls, "fill", spy)
    for dtype in ("f4", "bfloat16", "u1"):
        for compiled in (False, True):
            x, resize = sample((64, 64, 3), dtype), lambda x: cuops.resize(x, (40, 50))
            y = (jax.jit(resize) if compiled else resize)(x).block_until_ready()
            assert addresses.pop() == [x.unsafe_buffer_pointer(), y.unsafe_buffer_pointer()]


_ONE_CORE = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from concurrent.futures import ThreadPoolExecutor
import jax, jax.numpy as jnp, cuops

@jax.jit
@jax.grad
def step(x):
    return sum(jnp.sum(cuops.resize(jnp.sin(x + n), (64 + n, 64)) ** 2) for n in range(4))

def chain(_):
    x = jnp.ones((4, 256, 256, 3))
    for _ in range(5):
        x = cuops.resize(step(x), (256, 256))
    return x.block_until_ready().tobytes()

with ThreadPoolExecutor(4) as threads:
    assert len(set(threads.map(chain, range(4)))) == 1
"""


def test_many_threads_on_one_core_neither_deadlock_nor_differ():
    python("-c", _ONE_CORE, JAX_PLATFORMS="cpu")
