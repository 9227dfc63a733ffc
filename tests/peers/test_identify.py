"""`identify_resize` on what the real libraries make of a photograph."""

import cv2
import jax
import numpy as np
import pytest
import scipy.ndimage
import skimage.transform
import tensorflow as tf
import torch
from PIL import Image

from cuops import identify_resize, resize
from tests.photograph import photograph, through_jpeg

PHOTO = photograph()[130:290, 170:350]
SIZES = {"down": (71, 83), "up": (210, 235)}
FIRST_FEW = 5
ROUNDING = 255 * 1e-5  # within which floats agree with the libraries


def pillow(resample):
    def call(x, size):
        planes = [Image.fromarray(x[..., c]).resize(size[::-1], resample) for c in range(3)]
        return np.stack(planes, -1)

    return call


def opencv(interpolation, ipp=True):
    def call(x, size):
        before = cv2.ipp.useIPP()
        cv2.ipp.setUseIPP(ipp)
        try:
            return cv2.resize(x, size[::-1], interpolation=interpolation)
        finally:
            cv2.ipp.setUseIPP(before)

    return call


def interpolate(mode, **options):
    def call(x, size):
        batch = torch.from_numpy(x).permute(2, 0, 1)[None].contiguous()
        result = torch.nn.functional.interpolate(batch, size, mode=mode, **options)
        return result[0].permute(1, 2, 0).numpy()

    return call


def tensorflow(method, **options):
    return lambda x, size: tf.image.resize(x, size, method, **options).numpy()


def jax_image(method, **options):
    return lambda x, size: np.asarray(jax.image.resize(x, (*size, 3), method, **options))


def zoom(order):
    return lambda x, size: scipy.ndimage.zoom(x, np.divide((*size, 3), x.shape), order=order)


def scikit_image(order):
    return lambda x, size: skimage.transform.resize(x, size, order=order, preserve_range=True)


MAKERS = [
    (pillow(Image.NEAREST), "pillow", "nearest", {}),
    (pillow(Image.BILINEAR), "pillow", "linear", {}),
    (pillow(Image.BICUBIC), "pillow", "cubic", {}),
    (pillow(Image.LANCZOS), "pillow", "lanczos3", {}),
    (opencv(cv2.INTER_NEAREST), "opencv", "nearest", {}),
    (opencv(cv2.INTER_LINEAR), "opencv", "linear", {}),
    (opencv(cv2.INTER_CUBIC), "opencv", "cubic", {}),
    (opencv(cv2.INTER_CUBIC, ipp=False), "opencv-noipp", "cubic", {}),
    (opencv(cv2.INTER_AREA), "opencv", "area", {}),
    (opencv(cv2.INTER_LANCZOS4), "opencv", "lanczos4", {}),
    (interpolate("bilinear"), "torch", "linear", {}),
    (interpolate("bilinear", align_corners=True), "torch", "linear", {"align_corners": True}),
    (interpolate("bicubic", antialias=True), "torch", "cubic", {"antialias": True}),
    (tensorflow("bilinear"), "tensorflow", "linear", {}),
    (tensorflow("gaussian", antialias=True), "tensorflow", "gaussian", {"antialias": True}),
    (jax_image("lanczos5"), "jax", "lanczos5", {}),
    (jax_image("cubic", antialias=False), "jax", "cubic", {"antialias": False}),
    (zoom(3), "scipy", "cubic", {}),
    (scikit_image(1), "scikit-image", "linear", {}),
]
every_maker = pytest.mark.parametrize(
    ("make", "truth"),
    [
        pytest.param(make, {"like": like, "method": method, **flags}, id=f"{like}-{method}")
        for make, like, method, flags in MAKERS
    ],
)


def gives(match, x, expected):
    """Whether the match's output is the true one: every byte, or up to float32's rounding."""
    error = np.abs(resize(x, expected.shape[:2], **match.options).astype("f8") - expected).max()
    return error <= (0 if expected.dtype == np.uint8 else ROUNDING)


@every_maker
@pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_the_true_one_comes_first_or_ties(make, truth, size, dtype):
    x = PHOTO.astype(dtype)
    resized = make(x, size)
    best = identify_resize(x, resized)[0]
    assert gives(best, x, resize(x, size, dtype=resized.dtype, **truth))
    assert best.max_error <= (1 if resized.dtype == np.uint8 else ROUNDING)  # some sum in floats


@every_maker
@pytest.mark.parametrize("size", SIZES.values(), ids=SIZES)
def test_it_stays_among_the_first_few_after_jpeg(make, truth, size):
    saved = through_jpeg(make(PHOTO, size).round().clip(0, 255).astype(np.uint8))
    expected = resize(PHOTO, size, **truth)
    assert any(gives(m, PHOTO, expected) for m in identify_resize(PHOTO, saved)[:FIRST_FEW])
