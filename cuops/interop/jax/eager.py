"""Calls outside `jit`, on arrays of one device. They compile nothing of ours and copy nothing."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cuops.core import backends
from cuops.core.arrays import Array, dtype_name_of
from cuops.core.dispatch import allocate_aligned
from cuops.core.request import Results
from cuops.interop.calls import Call


def is_cuda(device: Any) -> bool:
    return device.platform == "gpu" and "cuda" in device.client.platform_version


def only_device(arrays: Sequence[Any]) -> Any:
    """The device in whose own memory all of `arrays` lie, with no mesh in play, or else None."""
    sharding = arrays[0].sharding
    is_plain = (
        isinstance(sharding, jax.sharding.SingleDeviceSharding)
        and sharding.memory_kind == "device"
        and jax.sharding.get_abstract_mesh().empty
    )
    return arrays[0].device if is_plain and all(x.sharding == sharding for x in arrays) else None


def evaluate(call: Call, arrays: Sequence[Any], device: Any) -> list[Any]:
    results = call.results(arrays)
    dtype_names = [dtype_name_of("the array", x) for x in arrays] + [
        dtype_name for _, dtype_name in results
    ]
    committed_to = device if any(x.committed for x in arrays) else None
    with jax.default_device(device):
        outputs = (_on_cuda if is_cuda(device) else _on_cpu)(call, arrays, results, dtype_names)
        return [jax.device_put(y, committed_to, may_alias=True) for y in outputs]


def _on_cpu(
    call: Call, arrays: Sequence[Any], results: Results, dtype_names: list[str]
) -> list[Any]:
    outputs = [allocate_aligned(backends.HOST, *result) for result in results]
    call.fill([np.asarray(x) for x in arrays], outputs, dtype_names)
    return outputs


def _on_cuda(
    call: Call, arrays: Sequence[Any], results: Results, dtype_names: list[str]
) -> list[Any]:
    """JAX allocates the results, since it has reserved most of the GPU's memory.

    JAX does not show its own stream. DLPack makes CuPy's wait for it, and the host then waits for
    CuPy's, so that JAX neither reads a result early nor reuses an input that kernels still read.
    """
    from cuops.kernels.cuda import driver

    outputs = [jnp.zeros(*result) for result in results]
    with driver.on_device(arrays[0].device.local_hardware_id):
        try:
            call.fill(list(map(lent, arrays)), list(map(lent, outputs)), dtype_names)
        finally:
            driver.current_stream().synchronize()
    return outputs


def lent(x: Any) -> Array:
    """A JAX array or an XLA buffer on a GPU, as a CuPy view that the current stream may use."""
    import cupy

    return cupy.from_dlpack(x)
