"""`like="tflite"` and the resizing drop-ins of `compat.tflite`."""

from functools import partial

import numpy as np

import cuops
from cuops.compat import tflite
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, Library, Row, Trial, installed

BARS = {"float32": CLOSE, "uint8": EQUAL, "int8": EQUAL, "int16": EQUAL}
NEAREST_DTYPES = (*BARS, "bool", "float16", "uint16", "int32")
FLAGS = ((False, False), (True, False), (False, True), (True, True))


def theirs(*arguments):
    from tests.peers import litert

    return litert.resize(*arguments)


def like(method, dtypes, seed):
    x, size, rng = draw(seed, dtypes[seed % len(dtypes)])
    aligned = bool(rng.integers(2))
    return Trial(
        x,
        lambda: cuops.resize(
            x[None], size, method=method, align_corners=aligned, like="tflite", axes=(1, 2)
        ),
        lambda: theirs(method, x[None], size, aligned, not aligned),
    )


def bilinear(variant, dtype, seed):
    x, size, rng = draw(seed, dtype)
    flags = FLAGS[rng.integers(3)]
    if seed % 20 == 9:  # the optimised kernel has a path for doubling
        size, flags = (2 * x.shape[0], 2 * x.shape[1]), FLAGS[0]
    x = np.concatenate([x] * 5, axis=2) if seed % 11 == 5 else x  # and vector loops over channels
    x = np.stack([x, x[::-1]])
    if variant != "xnnpack" or dtype == "int16":
        size = tuple(map(_within_the_tensor, x.shape[1:3], size))
    return Trial(
        x,
        lambda: tflite.resize_bilinear(x, size, *flags, variant=variant),
        lambda: theirs("linear", x, size, *flags, variant),
    )


def _within_the_tensor(length, outputs):
    """The most outputs, up to these, for which LiteRT's rounded step stays in bounds."""
    while (outputs - 1) * ((1024 * length + outputs // 2) // outputs) >= 1024 * length:
        outputs -= 1
    return outputs


def nearest(seed):
    x, size, rng = draw(seed, NEAREST_DTYPES[seed % len(NEAREST_DTYPES)])
    arguments = x[None], size, *FLAGS[rng.integers(4)]
    return Trial(
        x, lambda: tflite.resize_nearest_neighbor(*arguments), lambda: theirs("nearest", *arguments)
    )


ROWS = [
    *(
        Row(
            f"linear, {dtype}",
            'resize(x, size, like="tflite")',
            bar,
            partial(like, "linear", [dtype]),
        )
        for dtype, bar in BARS.items()
    ),
    Row(
        "nearest, 8 dtypes",
        'resize(x, size, method="nearest", like="tflite")',
        EQUAL,
        partial(like, "nearest", NEAREST_DTYPES),
    ),
    *(
        Row(
            f"{variant} kernel, {dtype}",
            f'compat.tflite.resize_bilinear(..., variant="{variant}")',
            bar,
            partial(bilinear, variant, dtype),
        )
        for variant in ("optimized", "reference", "xnnpack")
        for dtype, bar in BARS.items()
    ),
    Row(
        "nearest with any flags, 8 dtypes",
        "compat.tflite.resize_nearest_neighbor(x, size, ...)",
        EQUAL,
        nearest,
    ),
]

LIBRARIES = [Library("LiteRT", installed("ai-edge-litert"), ROWS)]
