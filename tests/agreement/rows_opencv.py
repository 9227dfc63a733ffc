"""OpenCV's `resize`, as its x86 wheel ships and with IPP turned off."""

from functools import partial

import numpy as np

import cuops
from cuops.compat import cv2 as drop_in
from tests.agreement.images import draw
from tests.agreement.table import CLOSE, EQUAL, ONE_LEVEL, Library, Row, Trial, installed
from tests.samples import noise

LIKE = {True: "opencv", False: "opencv-noipp"}
COMMON_FACTORS = (1 / 2, 1 / 2, 1 / 3, 1 / 4, 1 / 6, 1, 2)


def constant(method):
    return "INTER_" + method.upper().replace("-", "_")


def opencv(ipp, image, dsize, method, **factors):
    import cv2

    cv2.ipp.setUseIPP(ipp)
    assert cv2.ipp.useIPP() == ipp, "this build of OpenCV has no IPP"
    return cv2.resize(image, dsize, interpolation=getattr(cv2, constant(method)), **factors)


def like_trial(ipp, method, image, size):
    return Trial(
        image,
        lambda: cuops.resize(image, size, method=method, like=LIKE[ipp], axes=(0, 1)),
        lambda: opencv(ipp, image, size[::-1], method).reshape(*size, -1),
    )


def sized(ipp, method, dtype, seed):
    image, size, _ = draw(seed, dtype)
    if dtype in ("int8", "int32") and image.shape[:2] == (2 * size[0], 2 * size[1]):
        size = (size[0] + 1, size[1])  # OpenCV cannot halve these
    return like_trial(ipp, method, image, size)


def in_blocks(ipp, dtype, seed):
    image, _, rng = draw(seed, dtype)
    block = np.minimum((2, 2) if seed % 3 == 1 else rng.integers(1, 8, 2), image.shape[:2])
    height, width = (image.shape[:2] // block).tolist()
    return like_trial(ipp, "area", image[: height * block[0], : width * block[1]], (height, width))


def in_inexact_blocks(ipp, seed):
    rng = np.random.default_rng(seed)
    block = rng.permutation([rng.choice([49, 93, 98]), rng.integers(1, 5)])
    size = rng.integers(1, 7, 2)
    image = noise((*size * block, rng.integers(1, 5)), "uint8", seed)
    return like_trial(ipp, "area", image, tuple(size.tolist()))


def factor_trial(ipp, method, image, fy, fx):
    code = getattr(drop_in, constant(method))
    return Trial(
        image,
        lambda: drop_in.resize(image, None, fx=fx, fy=fy, interpolation=code, ipp=ipp),
        lambda: opencv(ipp, image, None, method, fx=fx, fy=fy),
    )


def by_factors(ipp, methods, dtype, seed):
    image, size, rng = draw(seed, dtype)
    factors = (size + rng.uniform(-0.45, 0.45, 2)) / image.shape[:2]
    if seed % 3 == 0:
        common = np.full(2, rng.choice(COMMON_FACTORS))
        factors = np.where(common * image.shape[:2] > 0.5, common, factors)
    return factor_trial(ipp, methods[rng.integers(len(methods))], image, *factors.tolist())


def in_cut_blocks(ipp, seed):
    rng = np.random.default_rng(seed)
    block = np.array((2, 2)) if seed % 3 == 1 else rng.integers(1, 8, 2)
    image = noise((*rng.integers(block, 8 * block), rng.integers(1, 6)), "uint8", seed)
    return factor_trial(ipp, "area", image, *(1 / block).tolist())


def like_row(ipp, method, dtype, bar):
    call = f'resize(x, size, method="{method}", like="{LIKE[ipp]}")'
    return Row(f"{method}, {dtype}", call, bar, partial(sized, ipp, method, dtype))


def factor_row(ipp, name, methods, dtype, bar):
    return Row(
        f"{name} by factors, {dtype}",
        BY_FACTORS[ipp],
        bar,
        partial(by_factors, ipp, methods, dtype),
    )


BY_FACTORS = {
    True: "compat.cv2.resize(x, None, fx=fx, fy=fy, interpolation=...)",
    False: "compat.cv2.resize(x, None, fx=fx, fy=fy, interpolation=..., ipp=False)",
}
FILTERS = ("linear", "cubic", "lanczos4", "area")
INEXACT_BLOCKS = (
    "where 1 / (1 / factor) is not the factor in float64 (49, 93, 98, 99, 103 and some larger "
    "ones), OpenCV does not see whole blocks. It adds them in float32, so a tie can differ by 1."
)


def rows(ipp):
    area = f'resize(x, size, method="area", like="{LIKE[ipp]}")'
    return [
        like_row(ipp, "nearest", "uint8", EQUAL),
        like_row(ipp, "nearest-exact", "float32", EQUAL),
        like_row(ipp, "linear", "uint8", EQUAL),
        like_row(ipp, "linear", "uint16", ONE_LEVEL),
        *[
            like_row(ipp, "linear-exact", dtype, EQUAL)
            for dtype in ("uint8", "int8", "uint16", "int16")
        ],
        like_row(ipp, "linear-exact", "int32", ONE_LEVEL),
        like_row(ipp, "cubic", "uint8", ONE_LEVEL),
        like_row(ipp, "cubic", "int16", ONE_LEVEL),
        like_row(ipp, "lanczos4", "uint8", EQUAL),
        like_row(ipp, "lanczos4", "uint16", ONE_LEVEL),
        like_row(ipp, "area", "uint8", ONE_LEVEL),
        like_row(ipp, "area", "int16", ONE_LEVEL),
        Row("area in whole blocks, uint8", area, EQUAL, partial(in_blocks, ipp, "uint8")),
        Row("area in whole blocks, int16", area, EQUAL, partial(in_blocks, ipp, "int16")),
        Row(
            "area in blocks of 49, 93 or 98, uint8",
            area,
            ONE_LEVEL,
            partial(in_inexact_blocks, ipp),
            INEXACT_BLOCKS,
        ),
        *[like_row(ipp, method, "float32", CLOSE) for method in FILTERS],
        factor_row(ipp, "both nearest", ("nearest", "nearest-exact"), "uint8", EQUAL),
        factor_row(ipp, "both linear", ("linear", "linear-exact"), "uint8", EQUAL),
        factor_row(ipp, "lanczos4", ("lanczos4",), "uint8", EQUAL),
        Row(
            "area in whole blocks by factors, uint8",
            BY_FACTORS[ipp],
            EQUAL,
            partial(in_cut_blocks, ipp),
        ),
        factor_row(ipp, "every filter", (*FILTERS, "linear-exact"), "float64", CLOSE),
        factor_row(ipp, "cubic", ("cubic",), "uint8", ONE_LEVEL),
        factor_row(ipp, "linear", ("linear",), "int16", ONE_LEVEL),
    ]


LIBRARIES = [
    Library("OpenCV", installed("opencv-python-headless"), rows(ipp=True)),
    Library("OpenCV without IPP", installed("opencv-python-headless"), rows(ipp=False)),
]
