"""What each route from JAX into cuops costs: ``python -m benchmarks.jax_routes``."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import cuops
from benchmarks.devices import Cpu
from benchmarks.jobs import Way

_CASES = [
    ((1, 32, 32, 3), (16, 16)),
    ((1, 1080, 1920, 3), (540, 960)),
    ((8, 256, 256, 3), (512, 512)),
]
_ROUNDS = 41


def routes(shape: tuple[int, ...], size: tuple[int, int]) -> dict[str, Callable[[], Any]]:
    host = np.random.default_rng(0).random(shape, np.float32)
    x, resize = jax.device_put(host), partial(cuops.resize, size=size)
    result = jax.eval_shape(resize, x)

    def through_the_host(x: Any) -> Any:
        return jax.pure_callback(lambda x: resize(np.asarray(x)), result, x)

    return {
        "NumPy": partial(resize, host),
        "eager": partial(resize, x),
        "jit": partial(jax.jit(resize), x),
        "pure_callback": partial(jax.jit(through_the_host), x),
        "jax.image": partial(jax.jit(lambda x: jax.image.resize(x, result.shape, "linear")), x),
    }


def milliseconds(call: Callable[[], Any]) -> float:
    return Cpu().milliseconds(Way(lambda: jax.block_until_ready(call())), 1)


def main() -> None:
    print(f"Linear resize of float32 on {jax.devices()[0]}; medians of {_ROUNDS} calls, in ms")
    for shape, size in _CASES:
        times = {
            name: statistics.median([milliseconds(call) for _ in range(_ROUNDS)])
            for name, call in routes(shape, size).items()
        }
        print(f"{shape} to {size}:", ", ".join(f"{name} {ms:.3f}" for name, ms in times.items()))


if __name__ == "__main__":
    main()
