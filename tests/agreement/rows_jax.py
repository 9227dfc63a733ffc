"""`like="jax"` and `compat.jax`. JAX compiles for every shape, so the cases share their shapes."""

from functools import partial

import numpy as np

import cuops
from cuops.compat import jax as ours
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, Library, Row, Trial, installed
from tests.samples import noise

FILTERS = ("linear", "cubic", "cubic-pytorch", "lanczos3", "lanczos5", "area")
DTYPES = ("f4", "u1", "i2", "f2", "bool", "c8")
SHAPES = 28  # four of each kind of size, with the photograph among them


def peer():
    import jax

    return jax.image


def shared(seed, shapes, dtype, dimensions=2):
    """One of the first few draws, whose generator repeats with it. Later rounds get new noise."""
    drawn = draw(seed % shapes, dtype, dimensions)
    return drawn if seed < shapes else drawn._replace(image=noise(drawn.image.shape, dtype, seed))


def like(method, seed):
    dtype = DTYPES[seed % SHAPES % len(DTYPES)] if method == "nearest" else "f4"
    x, size, rng = shared(seed, SHAPES, dtype)
    antialias = bool(rng.integers(2))
    return Trial(
        x,
        lambda: cuops.resize(x, size, method=method, antialias=antialias, like="jax"),
        lambda: peer().resize(x, (*size, x.shape[2]), method, antialias),
    )


def any_axes(seed):
    kind = seed % SHAPES
    x, size, rng = shared(seed, SHAPES, ("f4", "u1", "f8", "c8", "i2")[kind % 5], 1 + kind % 3)
    shape = (*size, int(rng.choice([x.shape[-1], 5])))
    arguments = x, shape, (*FILTERS, "nearest")[kind // 4 % 7], bool(rng.integers(2))
    return Trial(x, lambda: ours.resize(*arguments), lambda: peer().resize(*arguments))


def scale_and_translate(method, seed):
    x, size, _ = shared(seed, 6, "f4")
    rng = np.random.default_rng(seed)
    scale, translation = [
        (np.exp(rng.uniform(-2, 2, 2)), rng.uniform(-6, 6, 2)),
        (rng.integers(1, 13, 2) / rng.choice([3, 4]), rng.integers(-8, 9, 2) / 4),  # ties
    ][rng.integers(2)]
    mirrored = (rng.random(2) < 0.3) & (method != "area")  # which JAX cannot mirror
    view = np.where(mirrored, [-scale, size - translation], [scale, translation]).astype("f4")
    dims = [(0, 1), (1, 0), (-3, -2)][rng.integers(3)]
    arguments = x, (*size, x.shape[2]), dims, *view, method, bool(rng.integers(2))
    return Trial(
        x,
        lambda: ours.scale_and_translate(*arguments),
        lambda: peer().scale_and_translate(*arguments),
    )


ROWS = [
    *(
        Row(
            f"{method}, {'6 dtypes' if method == 'nearest' else 'float32'}",
            f'resize(x, size, method="{method}", like="jax")',
            EQUAL if method == "nearest" else CLOSE,
            partial(like, method),
        )
        for method in ("nearest", *FILTERS)
    ),
    Row("any method, 1 to 4 axes, 5 dtypes", "compat.jax.resize(x, shape, ...)", CLOSE, any_axes),
    *(
        Row(
            f"scale_and_translate {method}, float32",
            f'compat.jax.scale_and_translate(..., "{method}")',
            CLOSE,
            partial(scale_and_translate, method),
        )
        for method in FILTERS
    ),
]

LIBRARIES = [Library("JAX", installed("jax"), ROWS)]
