"""The compiled `preprocess` against NumPy's."""

import numpy as np
import pytest

import cuops
from tests.kernels.simd.views import noise_view, on
from tests.samples import BFLOAT16, assert_same_bits, noise, noise_images

# Their resize has the same bits on every backend.
EXACT = [
    ("pillow", "u1", "nearest box linear hamming cubic lanczos3 mks2021"),
    ("pillow", "u2", "cubic"),
    ("torch", "u1", "nearest linear cubic lanczos3"),
    ("opencv", "u1", "nearest linear linear-exact cubic"),
    ("tflite", "i2", "linear"),
    (None, "u1", "nearest"),
    (None, "f2", "nearest"),
    (None, "i8", "nearest"),
]


def random_call(rng, dtype, like, method):
    channels, count = rng.choice([1, 3, 3, 4, 9, 16]), rng.integers(1, 4)
    sizes = rng.integers(1, 70, (count, 2))
    images = [noise_view(rng, (*size, channels), dtype) for size in sizes]
    if rng.random() < 0.3:
        sizes[:] = sizes[0]
        images = noise_view(rng, (count, *sizes[0], channels), dtype)
    keywords = {"like": like, "method": method, "fit": rng.choice(["stretch", "crop", "pad"])}
    keywords |= {"channels_first": rng.random() < 0.5, "pad_value": rng.integers(0, 99, channels)}
    keywords |= {"input_channels_first": False, "normalized_boxes": False}
    if like == "torch" and method != "nearest":
        keywords["antialias"] = method == "lanczos3" or rng.random() < 0.5
    if like in (None, "pillow") and rng.random() < 0.5:
        keywords["box_index"] = index = rng.integers(0, count, 3)
        corners = np.sort(rng.random((3, 2, 2)), axis=1).reshape(3, 4)
        keywords["boxes"], count = (
            (corners * 0.7 + [0, 0, 0.3, 0.3]) * np.tile(sizes[index, ::-1], 2),
            3,
        )
    keywords["flip"] = rng.random(count) < 0.5
    return (images, rng.integers(1, 50, 2)), keywords


@pytest.mark.parametrize(("like", "dtype", "methods"), EXACT)
def test_exact_resizes_are_placed_and_normalised_bit_for_bit(like, dtype, methods, kernels_run):
    rng = np.random.default_rng(list(f"{like}{dtype}".encode()))
    for method in methods.split() * 12:
        arguments, keywords = random_call(rng, dtype, like, method)
        if dtype != "i8" and rng.random() < 0.7:
            channels = len(keywords["pad_value"])
            keywords |= {"rescale": 1 / 255, "mean": rng.random(channels), "std": 0.01}
            keywords["dtype"] = rng.choice(
                np.array(["f4", "f4", "f2", BFLOAT16, "f8", "i1"], object)
            )
        kernels_run.clear()
        actual, expected = (
            on(b, cuops.preprocess, *arguments, **keywords) for b in ("simd", "numpy")
        )
        assert_same_bits(actual, expected)
        assert kernels_run == ["preprocess"]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8"])
@pytest.mark.parametrize("like", [None, "tensorflow"])
def test_float_sums_agree_within_rounding(like, dtype, kernels_run):
    rng = np.random.default_rng(list(f"{like}{dtype}".encode()))
    tolerance = {"u1": 1, "i2": 1, "f2": 2**-10, "f4": 2e-6, "f8": 1e-14}[dtype]
    for method in ["linear", "cubic", "lanczos3", "area", "gaussian"] * 3:
        arguments, keywords = random_call(rng, dtype, like, method)
        actual, expected = (
            on(b, cuops.preprocess, *arguments, **keywords) for b in ("simd", "numpy")
        )
        assert actual.shape == expected.shape
        assert np.abs(actual.astype("f8") - expected).max() <= tolerance
    assert kernels_run == ["preprocess"] * 15


@pytest.mark.parametrize("like", [None, "pillow", "opencv"])
def test_an_output_of_many_strips_is_the_resize(like, kernels_run):
    image = noise((900, 1100, 3), "u1")
    expected = on("simd", cuops.resize, image, (700, 1300), like=like)
    assert_same_bits(on("simd", cuops.preprocess, [image], (700, 1300), like=like)[0], expected)
    assert kernels_run[-1] == "preprocess"


def test_numpy_places_only_the_outputs_that_are_declined(kernels_run):
    images = noise_images([(9, 9), (3000, 4), (8, 700)])
    actual, expected = (
        on(b, cuops.preprocess, images, 2, like="pillow") for b in ("simd", "numpy")
    )
    assert_same_bits(actual, expected)
    assert kernels_run == ["preprocess"] * 2
