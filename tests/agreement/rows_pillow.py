import functools

import cuops
from tests.agreement.images import draw
from tests.agreement.table import EQUAL, Library, Row, Trial, installed
from tests.pillow_reference import (
    FILTERS,
    FILTERS_12,
    pillow_12_resize,
    pillow_12_version,
    pillow_resize,
)
from tests.samples import noise

_REFERENCES = {"pillow": pillow_resize, "pillow-12": pillow_12_resize}


def _trial(like, method, dtype, seed):
    image, size, rng = draw(seed, dtype)
    if seed % 9 == 2:  # about 100 widths tall, where Pillow 12 changes its order
        width = int(rng.integers(2, 5))
        image = noise((100 * width + rng.integers(-1, 4), width, image.shape[2]), dtype, seed)
    if dtype == "int32":
        image >>= 2  # Pillow leaves a sum that overflows undefined
    return Trial(
        image,
        lambda: cuops.resize(image, size, method=method, like=like, axes=(0, 1)),
        lambda: _REFERENCES[like](image, size, method),
    )


def _rows(like, methods, dtypes):
    return [
        Row(
            f"{method.upper()}, {dtype}",
            f'resize(x, size, method="{method}", like="{like}")',
            EQUAL,
            functools.partial(_trial, like, method, dtype),
        )
        for dtype in dtypes
        for method in methods
    ]


_WIDE = ("uint16", "int32")

LIBRARIES = [
    Library(
        "Pillow",
        installed("pillow"),
        _rows("pillow", FILTERS, ("uint8", "float32", *_WIDE)),
    ),
    Library(
        "Pillow 12",
        pillow_12_version,
        _rows("pillow-12", FILTERS_12, ["uint8"])
        + _rows("pillow-12", ["nearest", "bicubic"], ("float32", *_WIDE)),
    ),
]
