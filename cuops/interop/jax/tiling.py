"""JAX arrays as `map_patches` needs them, outside `jit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cuops.core import backends
from cuops.core.arrays import dtype_name_of
from cuops.core.backends import Buffer
from cuops.core.dispatch import allocate_aligned, stored
from cuops.core.dtypes import NARROWED
from cuops.core.shapes import Shape
from cuops.interop.jax import eager
from cuops.tiling.kinds import Allocator, Kind


def kind_of(name: str, x: Any) -> Kind:
    if isinstance(x, jax.core.Tracer):
        raise TypeError(
            f"{name} must have values, got a traced {jax.typeof(x)}: tiled inference is a loop on "
            "the host, so call it outside jit, grad and vmap, and apply jax.jit to its function"
        )
    device = eager.only_device([x])
    if device and eager.is_cuda(device):
        return _OnCuda(backends.named("cuda").device, device)
    return _OnHost(backends.HOST, device)


class _OnHost(Kind):
    """An array on several devices is gathered here too."""

    def sealed(self, x: Any) -> Any:
        return jax.device_put(x, self.place, may_alias=True)

    def view(self, x: Any) -> Buffer:
        return super().view(np.asarray(x))

    def used(self, x: Any) -> None:
        """The kernels have run."""


class _OnCuda(Kind):
    @contextmanager
    def scope(self) -> Iterator[None]:
        """JAX does not show its stream, so the host waits for ours, as in `eager`."""
        from cuops.kernels.cuda import driver

        with driver.on_device(self.place.local_hardware_id):
            try:
                yield
            finally:
                driver.current_stream().synchronize()

    def empty(
        self, shape: Shape, dtype_name: str, allocate: Allocator = allocate_aligned
    ) -> tuple[Any, Buffer]:
        if dtype_name in NARROWED and not jax.config.jax_enable_x64:
            raise TypeError(f"JAX has no {dtype_name} without jax_enable_x64; return 32 bits")
        x = jnp.zeros(shape, dtype_name, device=self.place)
        return x, self.view(x)

    def view(self, x: Any) -> Buffer:
        return stored(eager.lent(x), dtype_name_of("the array", x))

    def used(self, x: Any) -> None:
        """The scope waits."""
