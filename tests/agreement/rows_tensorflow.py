"""`like="tensorflow"` and the resizing drop-ins of `compat.tf`."""

from functools import partial

import numpy as np

import cuops
from cuops.compat import tf as ours
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, ONE_LEVEL, Library, Row, Trial
from tests.samples import noise

FILTERS = ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
METHODS = (*FILTERS, "area", "nearest")
KERNELS = (
    *("lanczos1", "lanczos3", "lanczos5", "gaussian"),
    *("box", "triangle", "keyscubic", "mitchellcubic"),
)
DTYPES = ("f4", "u1", "i2", "f8", "f2", "i4")


def peer():
    import tensorflow

    return tensorflow


def like(method, antialias, seed):
    dtype = DTYPES[seed % len(DTYPES)] if method == "nearest" else "f4"
    x, size, _ = draw(seed, dtype)
    options = {"method": method, "antialias": antialias}
    return Trial(
        x,
        lambda: cuops.resize(x, size, like="tensorflow", **options),
        lambda: peer().image.resize(x, size, **options),
    )


def rounded(seed):
    x, size, rng = draw(seed, "u1")
    options = {"method": str(rng.choice(METHODS[:-1])), "antialias": bool(rng.integers(2))}
    return Trial(
        x,
        lambda: cuops.resize(x, size, like="tensorflow", **options),
        lambda: np.rint(peer().image.resize(x, size, **options)).clip(0, 255).astype("u1"),
    )


def drop_in(seed):
    x, size, rng = draw(seed, DTYPES[seed % 3])
    leaves_pixels = min(x.shape[:2]) * np.divide(size, x.shape[:2]).min() > 0.51
    keeps_aspect = bool(leaves_pixels and rng.integers(2))
    images = x if rng.integers(2) else np.stack([x, x[::-1]])
    arguments = images, size, str(rng.choice(METHODS)), keeps_aspect, bool(rng.integers(2))
    return Trial(x, lambda: ours.resize(*arguments), lambda: peer().image.resize(*arguments))


def version_1(name, seed):
    x, size, rng = draw(seed, DTYPES[seed % 3])
    flags = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    options = flags[rng.integers(2 if name == "resize_area" else 3)]
    return Trial(
        x,
        lambda: getattr(ours, name)(x[None], size, **options),
        lambda: getattr(peer().compat.v1.image, name)(x[None], size, **options),
    )


def geometry(seed):
    x, size, rng = draw(seed, "f4")
    scale, translation = [
        (np.divide(size, x.shape[:2]), np.zeros(2)),
        (np.exp(rng.uniform(-2, 2, 2)), rng.uniform(-6, 6, 2)),
        (rng.integers(1, 13, 2) / rng.choice([3, 4]), rng.integers(-8, 9, 2) / 4),  # ties
    ][seed % 3]
    options = {"scale": scale.tolist(), "translation": translation.tolist()}
    return np.stack([x, 1 - x]), size, options | {"antialias": bool(rng.integers(2))}


def scale_and_translate(kernel_type, seed):
    x, size, options = geometry(seed)
    options |= {"images": x, "size": size, "kernel_type": kernel_type}
    return Trial(
        x,
        lambda: ours.scale_and_translate(**options),
        lambda: peer().raw_ops.ScaleAndTranslate(**options),
    )


def gradient(seed):
    x, size, options = geometry(seed)
    grads = noise((len(x), *size, x.shape[3]), seed=seed)
    options |= {"grads": grads, "original_image": x, "kernel_type": KERNELS[seed % len(KERNELS)]}
    # An input collects about as many outputs as the scale, so the sums' range is that much wider.
    collected = np.minimum(np.maximum(options["scale"], 1), size).prod()
    return Trial(
        grads * collected,
        lambda: ours.scale_and_translate_grad(**options),
        lambda: peer().raw_ops.ScaleAndTranslateGrad(**options),
    )


def like_row(method, antialias=False):
    keywords = f'method="{method}"' + ", antialias=True" * antialias
    dtype, bar = ("6 dtypes", EQUAL) if method == "nearest" else ("float32", CLOSE)
    return Row(
        f"{method}{', antialiased' * antialias}, {dtype}",
        f'resize(x, size, {keywords}, like="tensorflow")',
        bar,
        partial(like, method, antialias),
    )


def version_1_row(name, bar):
    call = f"compat.tf.{name}(x, size, ...)"
    return Row(f"v1 {name}, 3 dtypes", call, bar, partial(version_1, name))


ROWS = [
    *map(like_row, METHODS),
    *(like_row(method, antialias=True) for method in FILTERS),
    Row(
        "any filter, uint8, against the floats rounded",
        'resize(x, size, ..., like="tensorflow")',
        ONE_LEVEL,
        rounded,
    ),
    Row("any method, 3 dtypes", "compat.tf.resize(x, size, ...)", CLOSE, drop_in),
    *(version_1_row(f"resize_{name}", CLOSE) for name in ("bilinear", "bicubic", "area")),
    version_1_row("resize_nearest_neighbor", EQUAL),
    *(
        Row(
            f"ScaleAndTranslate {kernel}, float32",
            f'compat.tf.scale_and_translate(..., "{kernel}")',
            CLOSE,
            partial(scale_and_translate, kernel),
        )
        for kernel in KERNELS
    ),
    Row(
        "ScaleAndTranslateGrad, any kernel, float32",
        "compat.tf.scale_and_translate_grad(...)",
        CLOSE,
        gradient,
    ),
]

LIBRARIES = [Library("TensorFlow", lambda: peer().__version__, ROWS)]
