"""OpenCV's `resize`, with IPP turned off."""

from functools import partial

import numpy as np

import cuops
from cuops.compat import cv2 as drop_in
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, ONE_LEVEL, Library, Row, Trial, installed
from tests.samples import noise

COMMON_FACTORS = (1 / 2, 1 / 2, 1 / 3, 1 / 4, 1 / 6, 1, 2)


def constant(method):
    return "INTER_" + method.upper().replace("-", "_")


def opencv(image, dsize, method, **factors):
    import cv2

    cv2.ipp.setUseIPP(False)
    return cv2.resize(image, dsize, interpolation=getattr(cv2, constant(method)), **factors)


def like_trial(method, image, size):
    return Trial(
        image,
        lambda: cuops.resize(image, size, method=method, like="opencv"),
        lambda: opencv(image, size[::-1], method).reshape(*size, -1),
    )


def sized(method, dtype, seed):
    image, size, _ = draw(seed, dtype)
    if dtype in ("int8", "int32") and image.shape[:2] == (2 * size[0], 2 * size[1]):
        size = (size[0] + 1, size[1])  # OpenCV cannot halve these
    return like_trial(method, image, size)


def in_blocks(dtype, seed):
    image, _, rng = draw(seed, dtype)
    block = np.minimum((2, 2) if seed % 3 == 1 else rng.integers(1, 8, 2), image.shape[:2])
    height, width = (image.shape[:2] // block).tolist()
    return like_trial("area", image[: height * block[0], : width * block[1]], (height, width))


def in_inexact_blocks(seed):
    rng = np.random.default_rng(seed)
    block = rng.permutation([rng.choice([49, 93, 98]), rng.integers(1, 5)])
    size = rng.integers(1, 7, 2)
    image = noise((*size * block, rng.integers(1, 5)), "uint8", seed)
    return like_trial("area", image, tuple(size.tolist()))


def factor_trial(method, image, fy, fx):
    code = getattr(drop_in, constant(method))
    return Trial(
        image,
        lambda: drop_in.resize(image, None, fx=fx, fy=fy, interpolation=code),
        lambda: opencv(image, None, method, fx=fx, fy=fy),
    )


def by_factors(methods, dtype, seed):
    image, size, rng = draw(seed, dtype)
    factors = (size + rng.uniform(-0.45, 0.45, 2)) / image.shape[:2]
    if seed % 3 == 0:
        common = np.full(2, rng.choice(COMMON_FACTORS))
        factors = np.where(common * image.shape[:2] > 0.5, common, factors)
    return factor_trial(methods[rng.integers(len(methods))], image, *factors.tolist())


def in_cut_blocks(seed):
    rng = np.random.default_rng(seed)
    block = np.array((2, 2)) if seed % 3 == 1 else rng.integers(1, 8, 2)
    image = noise((*rng.integers(block, 8 * block), rng.integers(1, 6)), "uint8", seed)
    return factor_trial("area", image, *(1 / block).tolist())


def like_row(method, dtype, bar):
    call = f'resize(x, size, method="{method}", like="opencv")'
    return Row(f"{method}, {dtype}", call, bar, partial(sized, method, dtype))


def factor_row(name, methods, dtype, bar):
    return Row(f"{name} by factors, {dtype}", BY_FACTORS, bar, partial(by_factors, methods, dtype))


BY_FACTORS = "compat.cv2.resize(x, None, fx=fx, fy=fy, interpolation=...)"
AREA = 'resize(x, size, method="area", like="opencv")'
FILTERS = ("linear", "cubic", "lanczos4", "area")
INEXACT_BLOCKS = (
    "where 1 / (1 / factor) is not the factor in float64 (49, 93, 98, 99, 103 and some larger "
    "ones), OpenCV does not see whole blocks. It adds them in float32, so a tie can differ by 1."
)

ROWS = [
    like_row("nearest", "uint8", EQUAL),
    like_row("nearest-exact", "float32", EQUAL),
    like_row("linear", "uint8", EQUAL),
    like_row("linear", "uint16", ONE_LEVEL),
    *[like_row("linear-exact", dtype, EQUAL) for dtype in ("uint8", "int8", "uint16", "int16")],
    like_row("linear-exact", "int32", ONE_LEVEL),
    like_row("cubic", "uint8", ONE_LEVEL),
    like_row("cubic", "int16", ONE_LEVEL),
    like_row("lanczos4", "uint8", EQUAL),
    like_row("lanczos4", "uint16", ONE_LEVEL),
    like_row("area", "uint8", ONE_LEVEL),
    like_row("area", "int16", ONE_LEVEL),
    Row("area in whole blocks, uint8", AREA, EQUAL, partial(in_blocks, "uint8")),
    Row("area in whole blocks, int16", AREA, EQUAL, partial(in_blocks, "int16")),
    Row(
        "area in blocks of 49, 93 or 98, uint8", AREA, ONE_LEVEL, in_inexact_blocks, INEXACT_BLOCKS
    ),
    *[like_row(method, "float32", CLOSE) for method in FILTERS],
    factor_row("both nearest", ("nearest", "nearest-exact"), "uint8", EQUAL),
    factor_row("both linear", ("linear", "linear-exact"), "uint8", EQUAL),
    factor_row("lanczos4", ("lanczos4",), "uint8", EQUAL),
    Row("area in whole blocks by factors, uint8", BY_FACTORS, EQUAL, in_cut_blocks),
    factor_row("every filter", (*FILTERS, "linear-exact"), "float64", CLOSE),
]

LIBRARIES = [Library("OpenCV", installed("opencv-python-headless"), ROWS)]
