"""Edges, shifts, and the gradients of scale and translation, beside SciPy and JAX."""

from functools import partial
from typing import Any

import jax
import numpy as np
from scipy import ndimage

import cuops
import cuops.compat.jax
import cuops.compat.scipy
from benchmarks.jobs import Shape, Way
from benchmarks.scans.contest import Case, Contest, Setting
from benchmarks.scans.data import noise, waves


def _new_spacing(setting: Setting) -> Contest:
    scan, size, scale = noise(setting.sized(161, 161, 161)), setting.sized(211, 211, 211), 1.31
    grid = size, scale, 0.5 - 0.5 * scale  # the first voxel's centre stays
    plain = partial(cuops.scale_and_translate, setting.placed(scan), *grid)
    scipy = partial(ndimage.affine_transform, scan, [1 / scale] * 3, 0, size)
    peers = {"SciPy": Way(partial(scipy, order=1, mode="nearest"))}
    return Contest(Way(partial(plain, pad_mode="edge")), peers, {"plain": Way(plain)}, atol=1e-5)


def _shift(shape: Shape, order: int, setting: Setting) -> Contest:
    x = noise(setting.sized(*shape))
    options: dict[str, Any] = {
        "shift": (1.3, -2.6, 0.4)[: x.ndim],
        "order": order,
        "mode": "nearest",
    }
    own = Way(partial(cuops.compat.scipy.shift, setting.placed(x), **options))
    return Contest(own, {"SciPy": Way(partial(ndimage.shift, x, **options))}, atol=1e-5)


def _gradient(setting: Setting) -> Contest | None:
    """One step of registration: of a squared error, by both scales and both translations."""
    if not setting.on_host and jax.default_backend() == "cpu":
        return None
    shape = setting.sized(1080, 1920)
    image = np.stack([waves(shape, shape[0] / count) for count in (1, 2, 3)], axis=-1)
    motion = np.array([[1.02, 1.01], [-1.3, -0.6]], np.float32)
    arguments = jax.device_put((motion, image), jax.devices(setting.device)[0])

    def way(move: Any) -> Way:
        def loss(motion: Any, x: Any) -> Any:
            return ((move(x, x.shape, (0, 1), motion[0], motion[1], "cubic") - x) ** 2).mean()

        gradient = jax.jit(jax.grad(loss)).lower(*arguments).compile()
        return Way(lambda: gradient(*arguments).block_until_ready())

    peers = {"JAX": way(jax.image.scale_and_translate)}
    # Each is a sum in float32 over every pixel, and JAX's positions are float32 too.
    return Contest(way(cuops.compat.jax.scale_and_translate), peers, rtol=5e-3)


CASES: dict[str, Case] = {
    "pad_mode, linear: 161³ float32 to 211³": _new_spacing,
    "shift, order 1: 161³ float32": partial(_shift, (161, 161, 161), 1),
    "shift, order 3: 2001² float32": partial(_shift, (2001, 2001), 3),
    "gradient of scale and translation: cubic 1080p RGB": _gradient,
}
