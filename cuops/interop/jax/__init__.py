"""JAX arrays. Every op is one primitive, which works under `jit`, `grad` and `vmap`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from cuops.backends import choice
from cuops.interop import cuda
from cuops.interop.calls import PreprocessCall, RequestCall
from cuops.interop.jax import eager
from cuops.interop.jax.narrowing import narrowed, narrowed_array
from cuops.interop.jax.primitive import bind
from cuops.interop.jax.staged import no_backend_for
from cuops.plans.base import Request
from cuops.plans.preprocess import Preprocess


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


def native(name: str, x: Any) -> Any:
    if isinstance(x, jax.core.Tracer):
        raise TypeError(
            f"{name} must be known when the op is called, got a traced {jax.typeof(x)}: cuops "
            "plans on the host, so jit, grad and vmap cannot vary it; pass Python numbers or a "
            "NumPy array, from outside the transformed function or as a static argument"
        )
    device = eager.only_device([x])
    return eager.lent(x) if device and eager.is_cuda(device) else np.asarray(x)


def run(request: Request, arrays: Sequence[Any], out: None) -> Sequence[Any]:
    request = narrowed(request, arrays[0].shape)
    return bind(RequestCall(request, choice.forced_name()), *map(narrowed_array, arrays))


def preprocess(plan: Preprocess, images: Any, out: None) -> Any:
    arrays = images if isinstance(images, list) else [images]
    shapes = tuple([x.shape for x in arrays])
    call = PreprocessCall(narrowed(plan, shapes[0]), choice.forced_name(), shapes)
    return bind(call, *map(narrowed_array, arrays))[0]
