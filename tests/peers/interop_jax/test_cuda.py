"""JAX arrays on a GPU. For the emulator, CPU arrays say through DLPack that they are on one."""

import ctypes
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.buffer_callback import buffer_callback

import cuops
from cuops.core import backends
from cuops.interop.jax import eager, staged
from cuops.interop.jax.primitive import PRIMITIVE
from tests import gpu
from tests.contracts.ops import every_op
from tests.emulator import memory
from tests.peers.interop_jax.arrays import assert_close, assert_same, sample
from tests.samples import BFLOAT16, any_bits

resize = partial(cuops.resize, size=(5, 7))


@pytest.fixture
def posing_as_gpu(emulator, monkeypatch):
    """CuPy's own code reads JAX's own capsules, in which only the device is changed."""
    import cupy

    from_dlpack, allocations_at, lent = cupy.from_dlpack, memory.allocations_at, []

    def relabelled(x):
        capsule = x.__dlpack__(max_version=(1, 0), copy=None)
        name, header = (
            (b"dltensor_versioned", 32) if "versioned" in repr(capsule) else (b"dltensor", 0)
        )
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name) + header
        ctypes.c_int32.from_address(tensor + 8).value = gpu.CUDA
        array = from_dlpack(capsule)
        lent.append(memory.extent(array))
        return array

    monkeypatch.setattr(cupy, "from_dlpack", relabelled)
    monkeypatch.setattr(memory, "allocations_at", lambda words: allocations_at(words) + lent)
    monkeypatch.setattr(eager, "is_cuda", lambda device: True)
    return emulator


@pytest.fixture(params=["emulated", "gpu"])
def on_cuda(request):
    request.getfixturevalue("posing_as_gpu" if request.param == "emulated" else "gpus")


@every_op
def test_an_eager_call_on_a_side_stream_is_done_when_jax_reads_it(on_cuda, op):
    with cuops.use_backend("cuda"):
        expected = op(*op.inputs())
    with gpu.new_stream():
        gpu.delay()
        result = op(*[jnp.asarray(x).copy() for x in op.inputs()])
        assert_same(result, expected)


@pytest.mark.parametrize("dtype", ["bool", "u1", BFLOAT16, "f2", "c8"], ids=str)
@pytest.mark.parametrize("batch", [0, 2])
def test_dlpack_keeps_every_bit(on_cuda, dtype, batch):
    x = any_bits((batch, 3, 5, 2), dtype)
    assert_same(cuops.upsample_nearest(jnp.asarray(x), 2), x.repeat(2, 1).repeat(2, 2))


def test_gradients_and_vmap_equal_those_on_numpy(on_cuda):
    def loss(x):
        batch = cuops.preprocess([x, x[1:]], (6, 4), std=0.5)
        return jnp.sum(cuops.max_pool_with_argmax(resize(batch), 2)[0] ** 2)

    x = sample((2, 9, 8, 3))
    with cuops.use_backend("numpy"):
        expected = jax.vmap(jax.grad(loss))(x)
    assert_close(jax.vmap(jax.grad(loss))(x), expected)


def test_to_device_is_a_view(on_cuda):
    x = sample((4, 6))
    assert cuops.to_device(x).data.ptr == x.unsafe_buffer_pointer()


def test_an_eager_call_copies_nothing_and_waits_once(posing_as_gpu):
    x, device = sample((2, 9, 8, 3)), posing_as_gpu
    cuops.upsample_nearest(x, 2)
    before = len(device.launches), device.uploads, device.allocated_bytes, device.waits
    cuops.upsample_nearest(x, 2)
    after = len(device.launches), device.uploads, device.allocated_bytes, device.waits
    assert np.subtract(after, before).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("dtype", ["f4", BFLOAT16], ids=str)
def test_a_compiled_call_joins_the_stream_of_xla_and_never_waits(posing_as_gpu, dtype):
    x, stream, seen = sample((2, 9, 8, 3), dtype), gpu.new_stream(), {}
    expected = resize(x)
    (equation,) = jax.make_jaxpr(resize)(x).eqns
    assert equation.primitive is PRIMITIVE

    def as_xla_would(context, outputs, x):
        np.asarray(outputs[0])[...], waits = 0, posing_as_gpu.waits
        staged.on_cuda(equation.params["call"], SimpleNamespace(stream=stream.ptr), outputs, x)
        seen.update(early=np.asarray(outputs[0]).any(), waits=posing_as_gpu.waits - waits)
        stream.synchronize()

    assert_same(buffer_callback(as_xla_would, [expected])(x)[0], expected)
    assert seen == {"early": False, "waits": 0}


def test_the_lowering_for_cuda_is_one_call_on_device_buffers(emulator):
    lowered = jax.jit(resize).trace(jnp.ones((9, 8))).lower(lowering_platforms=("cuda",))
    assert lowered.as_text().count("custom_call @xla_buffer_python_gpu_callback(") == 1


def test_without_cupy_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr(backends, "cuda_problem", lambda: "CuPy cannot be imported; install it")
    with pytest.raises(cuops.BackendUnavailable, match=r"compiled for a GPU .* install it"):
        jax.jit(lambda x: resize(x)).trace(jnp.ones((9, 8))).lower(lowering_platforms=("cuda",))
    monkeypatch.setattr(eager, "is_cuda", lambda device: True)
    with pytest.raises(cuops.BackendUnavailable, match=r"x, a JAX array .* install it"):
        resize(jnp.ones((9, 8)))


def test_tiles_go_through_a_function_on_the_device(on_cuda):
    def call(x):
        return cuops.map_patches(lambda t: t * t[:, :1], x, 6, batch=4, finish=lambda s: s[..., 1:])

    x = np.linspace(0, 1, 14 * 11 * 3, dtype="f4").reshape(14, 11, 3)
    with gpu.new_stream():
        y = call(jnp.asarray(x))
    assert isinstance(y, jax.Array)
    np.testing.assert_allclose(y, call(x), atol=1e-6)
