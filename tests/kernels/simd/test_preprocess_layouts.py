"""Crops, channel orders and rows of patches in the compiled `preprocess`."""

import itertools

import numpy as np
import pytest

import cuops
from cuops.core import host
from tests.kernels.simd.test_preprocess import EXACT, random_call
from tests.kernels.simd.views import noise_view, on
from tests.samples import BFLOAT16, assert_same_bits, noise

ORDERS = ["CTHW", "TCHW", "THWC"] * 8 + list(map("".join, itertools.permutations("CTHW")))


def random_order(rng, channels):
    """Reversed, shuffled, or any few with repeats."""
    orders = np.arange(channels)[::-1], rng.permutation(channels)
    return [*orders, rng.integers(0, channels, rng.integers(1, 6))][rng.integers(3)].tolist()


def random_values(rng, dtype, channels):
    if dtype == "i8" or rng.random() < 0.3:
        return {}
    result = rng.choice(np.array(["f4", "f4", "f2", BFLOAT16, "f8", "i1"], object))
    return {"rescale": 1 / 255, "mean": rng.random(channels), "std": 0.01, "dtype": result}


def random_crops(rng, sizes):
    """Each holds a pixel of its image, and about half pass an edge."""
    limits = np.array(sizes)[:, ::-1]
    held, passes = rng.integers(0, limits), rng.random((2, *limits.shape)) < 0.3
    starts = rng.integers(-40 * passes[0], held + 1)
    return np.hstack([starts, rng.integers(held, limits + 40 * passes[1]) + 1])


def assert_as_numpy(kernels_run, op, *arguments, **keywords):
    kernels_run.clear()
    actual, expected = (on(b, op, *arguments, **keywords) for b in ("simd", "numpy"))
    if op is cuops.preprocess_patches:
        actual, expected = actual[0], expected[0]
    assert_same_bits(actual, expected)
    assert kernels_run == ["preprocess"]


@pytest.mark.parametrize(("like", "dtype", "methods"), EXACT)
def test_crops_and_channel_orders_are_numpys(like, dtype, methods, kernels_run):
    rng = np.random.default_rng(list(f"crops{like}{dtype}".encode()))
    for method in itertools.islice(itertools.cycle(methods.split()), 21):
        (images, size), keywords = random_call(rng, dtype, like, method)
        channels = images[0].shape[-1]
        if rng.random() < 0.6:
            keywords["channel_order"] = order = random_order(rng, channels)
            channels = len(order)
        if rng.random() < 0.8:
            index = rng.integers(0, len(images), len(keywords["flip"]))
            crops = random_crops(rng, [images[i].shape[:2] for i in index])
            keywords |= {"boxes": crops, "box_index": index, "crop_first": True}
        keywords["pad_value"] = rng.integers(0, 3, channels) * 40
        keywords |= random_values(rng, dtype, channels)
        assert_as_numpy(kernels_run, cuops.preprocess, images, size, **keywords)


@pytest.mark.parametrize(("like", "dtype", "methods"), EXACT)
def test_patches_are_numpys(like, dtype, methods, kernels_run):
    rng = np.random.default_rng(list(f"patches{like}{dtype}".encode()))
    for method in itertools.islice(itertools.cycle(methods.split()), 14):
        channels, count = rng.choice([1, 3, 3, 4, 9]), rng.integers(1, 4)
        patch, merge, frames = rng.choice([1, 3, 8, 14, 16, 19]), *rng.integers(1, 4, 2)
        shapes = rng.integers(1, [5, 60, 60], (count, 3))
        images = [noise_view(rng, (*s[rng.integers(2) :], channels), dtype) for s in shapes]
        resized = rng.integers(1, 3, (count, 2)) * patch * merge
        keywords = {"like": like, "method": method, "input_channels_first": False}
        keywords |= {"merge": merge, "frames": frames, "order": rng.choice(ORDERS)}
        if like == "torch" and method != "nearest":
            keywords["antialias"] = method == "lanczos3" or rng.random() < 0.5
        if rng.random() < 0.4:
            keywords["channel_order"] = order = random_order(rng, channels)
            channels = len(order)
        if rng.random() < 0.3:
            keywords["pad_to"] = 16 * merge**2 + 1
        keywords |= random_values(rng, dtype, channels)
        assert_as_numpy(kernels_run, cuops.preprocess_patches, images, resized, patch, **keywords)


LARGE = [
    ("pillow", "cubic", "u1"),
    ("opencv", "linear", "u1"),
    ("opencv", "nearest", "u1"),
    ("opencv", "cubic", "f4"),
    (None, "lanczos3", "f4"),
]


@pytest.mark.parametrize(("like", "method", "dtype"), LARGE)
def test_a_crop_larger_than_the_stage_is_that_of_a_padded_image(
    like, method, dtype, kernels_run, monkeypatch
):
    monkeypatch.setattr(host, "thread_count", lambda: 4)
    image, margin = noise((620, 700, 3), dtype), 250
    padded = np.empty((620 + 2 * margin, 700 + 2 * margin, 3), dtype)
    padded[...] = 9, 70, 200
    padded[margin:-margin, margin:-margin] = image
    crops = np.array([[-250, -250, 950, 870], [300, -3, 705, 400]])
    keywords = {"like": like, "method": method, "pad_value": (9, 70, 200)}
    actual = on(
        "simd",
        cuops.preprocess,
        [image] * 2,
        (430, 170),
        boxes=crops,
        crop_first=True,
        **keywords,
    )
    assert kernels_run == ["preprocess"]
    cut = [padded[top:bottom, left:right] for left, top, right, bottom in crops + margin]
    assert_same_bits(actual, on("simd", cuops.preprocess, cut, (430, 170), **keywords))


@pytest.mark.parametrize("like", [None, "pillow", "opencv"])
@pytest.mark.parametrize("threads", [1, 3])
def test_patches_of_many_strips_are_those_of_the_resize(like, threads, kernels_run, monkeypatch):
    monkeypatch.setattr(host, "thread_count", lambda: threads)
    image, size = noise((500, 900, 3), "u1"), (420, 1260)
    keywords = {"like": like, "merge": 2, "frames": 2, "pad_to": 2707}
    actual = np.full((1, 2707, 1176), 7, "u1")
    on("simd", cuops.preprocess_patches, [image], size, 14, out=actual, **keywords)
    assert kernels_run == ["preprocess"]
    digits = on("simd", cuops.resize, image, size, like=like).reshape(15, 2, 14, 45, 2, 14, 3)
    patches = digits.transpose(0, 3, 1, 4, 6, 2, 5).reshape(2700, 3, 1, 196)
    assert_same_bits(actual[0, :2700], patches.repeat(2, axis=2).reshape(2700, 1176))
    assert not actual[0, 2700:].any()


@pytest.mark.parametrize("like", ["pillow", "opencv"])
@pytest.mark.parametrize("planar", [False, True])
def test_wide_outputs_are_cut_into_tiles(like, planar, kernels_run):
    images = [noise((9, 700, 4), "u1")]
    keywords = {"like": like, "method": "linear", "channel_order": (2, 1, 0), "rescale": 0.5}
    placed = {"resized": (11, 5711), "corner": (1, -6), "flip": True, "channels_first": planar}
    placed |= {"boxes": [[-20, 2, 720, 11]], "crop_first": True, "pad_value": (3, 4, 5)}
    assert_as_numpy(kernels_run, cuops.preprocess, images, (13, 5730), **placed, **keywords)
    keywords |= {"merge": 2, "order": "CHW" if planar else "HWC"}
    assert_as_numpy(kernels_run, cuops.preprocess_patches, images, (14, 5698), 7, **keywords)


def test_each_strip_of_a_canvas_pads_its_share(kernels_run, monkeypatch):
    monkeypatch.setattr(host, "thread_count", lambda: 4)
    keywords = {"resized": (13, 40), "corner": (301, 7), "like": "pillow", "pad_value": (1, 2, 3)}
    images = [noise((20, 30, 3), "u1")]
    out = np.zeros((1, 1001, 1100, 3), "u1")
    on("simd", cuops.preprocess, images, out.shape[1:3], out=out, **keywords)
    assert kernels_run == ["preprocess"]
    assert_same_bits(out, on("numpy", cuops.preprocess, images, out.shape[1:3], **keywords))


@pytest.mark.parametrize("like", ["pillow", "opencv"])
def test_numpy_cuts_only_the_crops_whose_inputs_overflow_the_stage(like, kernels_run):
    crop = [-9, -9, 600, 600] if like == "pillow" else [-9, 0, 50_000, 4]
    keywords = {"like": like, "method": "linear", "crop_first": True, "pad_value": 5}
    keywords |= {"boxes": [crop, [-2, -2, 9, 9]], "box_index": [0, 0]}
    images = [noise((300, 300, 3), "u1")]
    actual, expected = (on(b, cuops.preprocess, images, 3, **keywords) for b in ("simd", "numpy"))
    assert_same_bits(actual, expected)
    assert kernels_run[0] == "preprocess"
    assert len(kernels_run) > 1
