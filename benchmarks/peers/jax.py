"""JAX, under jit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.jobs import Array, Job, Way, resized_shape


def ways(job: Job, inputs: Sequence[Array], device: str) -> Iterator[Way]:
    if function := _function(job):
        compiled, x = jax.jit(function), jax.device_put(inputs[0], jax.devices(device)[0])
        if device == "cpu":
            yield Way(lambda: compiled(x).block_until_ready())
        else:
            yield Way(lambda: compiled(x), wait=lambda result: result.block_until_ready())


def _function(job: Job) -> Callable[[Any], Any] | None:
    def resize(x: Any) -> Any:
        return jax.image.resize(x, resized_shape(job), job.method)

    def patches(x: Any) -> Any:
        rows, columns = (
            jnp.arange(length)[:, None] * job.stride + jnp.arange(job.window) for length in job.grid
        )
        return x[:, rows[:, None, :, None], columns[None, :, None, :]]

    def transposed(forward: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda y: jax.vjp(forward, jnp.zeros(job.image, job.dtype))[1](y)[0]

    functions = {"resize": resize, "nearest": resize, "patches": patches}
    return {**functions, "gradient": transposed(resize), "fold": transposed(patches)}.get(job.kind)
