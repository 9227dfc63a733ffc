"""JAX arrays. Every op is one primitive, which works under `jit`, `grad` and `vmap`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cuops.core import backends
from cuops.core.request import Request
from cuops.interop import cuda
from cuops.interop.calls import Call
from cuops.interop.jax import eager
from cuops.interop.jax.primitive import bind
from cuops.interop.jax.staged import no_backend_for


@dataclass(frozen=True)
class _Placement:
    """The devices to which an array is committed. With none, JAX moves it to join the others."""

    devices: frozenset[Any] = frozenset()

    def __eq__(self, other: Any) -> bool:
        return not self.devices or not other.devices or self.devices == other.devices

    def __str__(self) -> str:
        return " and ".join(sorted(map(str, self.devices)))


def checked(name: str, x: Any) -> Any:
    if not isinstance(x, jax.core.Tracer):
        device = next(iter(x.devices()))
        if eager.is_cuda(device):
            cuda.require(f"{name}, a JAX array on {device},")
        elif device.platform != "cpu":
            raise no_backend_for(name, device)
    return x


def device_of(x: Any) -> _Placement:
    if isinstance(x, jax.core.Tracer) or not x.committed:
        return _Placement()
    return _Placement(frozenset(x.devices()))


def to_backend_array(name: str, x: Any) -> Any:
    if isinstance(x, jax.core.Tracer):
        raise TypeError(
            f"{name} must be known when the op is called, got a traced {jax.typeof(x)}: cuops "
            "plans on the host, so jit, grad and vmap cannot vary it; pass Python numbers or a "
            "NumPy array, from outside the transformed function or as a static argument"
        )
    device = eager.only_device([x])
    return eager.lent(x) if device and eager.is_cuda(device) else np.asarray(x)


def is_varied(name: str, x: Any) -> bool:
    return isinstance(x, jax.core.Tracer)


def with_parameters(x: Any, parameters: Sequence[Any]) -> Sequence[Any]:
    if isinstance(x, np.ndarray):
        x = jnp.asarray(x.astype(x.dtype.newbyteorder("="), copy=False))
    return x, *[
        p if p.dtype.itemsize > 2 and p.dtype.kind == "f" else p.astype(float) for p in parameters
    ]


def run(request: Request, arrays: Sequence[Any], out: None) -> Sequence[Any]:
    if not jax.config.jax_enable_x64:  # as in JAX's own functions
        request = request.in_32_bits(arrays[0].shape)
    return bind(Call(request, backends.forced_name()), *map(_narrowed, arrays))


def _narrowed(x: Any) -> Any:
    """An array can outlive the ``with jax.enable_x64()`` block that made it."""
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    return x if dtype == x.dtype else x.astype(dtype)
