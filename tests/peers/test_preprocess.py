"""`preprocess` against transformers' image processors, Pillow's `box=`, and each library."""

import functools

import numpy as np
import pytest
from PIL import Image

import cuops
from tests.agreement import rows_jax, rows_litert, rows_tensorflow
from tests.agreement.rows_opencv import opencv
from tests.agreement.rows_torch import right_interpolate
from tests.photograph import photograph
from tests.pillow_reference import (
    FILTERS,
    FILTERS_12,
    noise_for_pillow,
    pillow_12_resize,
    pillow_resize,
)
from tests.samples import noise_images

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
CENTRED = {"fit": "crop", "shortest_edge": 256, "method": "cubic", **IMAGENET}
PROCESSORS = {
    "google/vit-base-patch16-224": {"method": "linear", "mean": 0.5, "std": 0.5},
    "facebook/dinov2-small": CENTRED,
    "microsoft/resnet-50": CENTRED,
}
#: Wide, tall enough for Pillow to start with the height, enlarged, and unchanged along an axis.
PHOTO_SIZES = [(333, 500), (1001, 300), (97, 131), (256, 301), (224, 224), (150, 700)]
SIZES, SIZE = [(61, 90), (83, 37), (11, 14), (20, 24)], (20, 24)
PILLOWS = {"pillow": pillow_resize, "pillow-12": pillow_12_resize}


@functools.cache
def processor(model):
    from transformers import AutoImageProcessor

    return AutoImageProcessor.from_pretrained(model, backend="pil")


@pytest.mark.parametrize("model", PROCESSORS)
def test_pixel_values_are_the_processors(backend, model):
    photos = [photograph(), *noise_images(PHOTO_SIZES)]
    theirs = processor(model)(list(map(Image.fromarray, photos)), return_tensors="np")
    options = {"like": "pillow", "rescale": 1 / 255, "channels_first": True, **PROCESSORS[model]}
    ours = cuops.preprocess(photos, (224, 224), **options)
    np.testing.assert_allclose(ours, theirs["pixel_values"], rtol=0, atol=2e-6, strict=True)


def random_boxes(rng, images, count):
    """Fractional and whole, some on the image's edges, some under a pixel, some of `SIZE`."""
    index = rng.integers(len(images), size=count)
    sides = np.array([image.shape[1::-1] for image in images])[index]
    first, last = np.sort(rng.uniform(-0.2, 1.2, (2, count, 2)), axis=0) * sides
    first = first.clip(0, sides - 1)
    first[::2], last[::2] = np.floor(first[::2]), np.ceil(last[::2])
    last[::5] = first[::5] + SIZE[::-1]
    return np.hstack([first, last.clip(first + 0.5, sides)]), index


@pytest.mark.parametrize(
    ("like", "method"),
    [*(("pillow", method) for method in FILTERS), *(("pillow-12", m) for m in FILTERS_12)],
)
@pytest.mark.parametrize(
    ("channels", "dtype"), [(1, "u1"), (3, "u1"), (4, "u1"), (1, "u2"), (2, "i4")]
)
def test_boxes_give_pillows_bytes(backend, like, method, channels, dtype):
    sizes = [*SIZES, (450, 4), (300, 200)]
    images = [noise_for_pillow((*size, channels), dtype, seed) for seed, size in enumerate(sizes)]
    count = 30 if backend == "emulated" else 150
    boxes, index = random_boxes(np.random.default_rng(channels), images, count)
    ours = cuops.preprocess(images, SIZE, boxes=boxes, box_index=index, method=method, like=like)
    for result, box, at in zip(ours, boxes.tolist(), index, strict=True):
        theirs = PILLOWS[like](images[at], SIZE, method, tuple(box))
        np.testing.assert_array_equal(result, theirs, f"{box} in {images[at].shape}", strict=True)


def torch_resize(x, size, method, antialias=False):
    planes = x.transpose(2, 0, 1)[None]
    resized = right_interpolate(planes, size=size, mode=method, antialias=antialias)
    return resized[0].transpose(1, 2, 0)


def scipy_resize(x, size, method):
    from scipy import ndimage

    # The default mode, but for the last sample that it can lose to rounding.
    options = {"order": {"nearest": 0, "cubic": 3}[method], "mode": "mirror"}
    factors = np.divide(size, x.shape[:2])
    return np.dstack([ndimage.zoom(plane, factors, **options) for plane in x.transpose(2, 0, 1)])


def skimage_resize(x, size, method):
    from skimage import transform

    return transform.resize(x, size, {"linear": 1, "cubic": 3}[method], preserve_range=True)


RESIZES = PILLOWS | {
    "opencv": lambda x, size, method: opencv(True, x, size[::-1], method),
    "opencv-noipp": lambda x, size, method: opencv(False, x, size[::-1], method),
    "torch": torch_resize,
    "tensorflow": lambda x, *rest, **flags: rows_tensorflow.peer().image.resize(x, *rest, **flags),
    "tflite": lambda x, size, method: rows_litert.theirs(method, x[None], size, False, True)[0],
    "jax": lambda x, size, method: rows_jax.peer().resize(x, (*size, x.shape[2]), method),
    "scipy": scipy_resize,
    "scikit-image": skimage_resize,
}
#: Bytes wherever `resize` promises them exactly, or the library returns floats for them.
CONVENTIONS = [
    ("pillow", "lanczos", "u1", {}),
    ("pillow", "bicubic", "f4", {}),
    ("pillow", "box", "u2", {}),
    ("pillow-12", "bicubic", "u1", {}),
    ("opencv", "linear", "u1", {}),
    ("opencv-noipp", "lanczos4", "u1", {}),
    ("opencv", "area", "f4", {}),
    ("torch", "nearest", "u1", {}),
    ("torch", "bilinear", "u1", {"antialias": True}),
    ("torch", "bicubic", "f4", {}),
    ("tensorflow", "bilinear", "u1", {}),
    ("tensorflow", "lanczos3", "u1", {"antialias": True}),
    ("tensorflow", "nearest", "u1", {}),
    ("tflite", "linear", "u1", {}),
    ("tflite", "linear", "f4", {}),
    ("jax", "cubic", "u1", {}),
    ("scipy", "nearest", "u1", {}),
    ("scipy", "cubic", "f4", {}),
    ("scikit-image", "linear", "f4", {}),
    ("scikit-image", "cubic", "f4", {}),
]
SHORTEST_EDGE, PAD = 27, 1


def fitted(resize, image, fit):
    sides = np.array(image.shape[:2])
    size = {
        "stretch": np.array(SIZE),
        "crop": SHORTEST_EDGE * sides // sides.min(),
        "pad": np.rint(sides * (SIZE / sides).min()).astype(int),
    }[fit]
    resized = np.asarray(resize(image, tuple(size.tolist())), "f8")
    if fit == "crop":
        top, left = (size - SIZE) // 2
        return resized[top:, left:][: SIZE[0], : SIZE[1]]
    margins = [(spare // 2, spare - spare // 2) for spare in SIZE - size]
    return np.pad(resized, [*margins, (0, 0)], constant_values=PAD)


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
@pytest.mark.parametrize(("like", "method", "dtype", "flags"), CONVENTIONS)
def test_a_librarys_resize_and_then_the_same_steps(backend, like, method, dtype, flags, fit):
    images, flip = noise_images(SIZES, dtype), [True, False, False, True]
    rescale = 1 if dtype == "f4" else 1 / np.iinfo(dtype).max

    def resize(image, size):
        return RESIZES[like](image, size, method, **flags)

    pixels = np.stack([fitted(resize, image, fit) for image in images])
    pixels[flip] = pixels[flip, :, ::-1]
    theirs = (pixels * rescale - IMAGENET["mean"]) / IMAGENET["std"]

    steps = {"crop": {"shortest_edge": SHORTEST_EDGE}, "pad": {"pad_value": PAD}}.get(fit, {})
    steps |= {"fit": fit, "flip": flip, "rescale": rescale, "channels_first": True, **IMAGENET}
    ours = cuops.preprocess(images, SIZE, like=like, method=method, **flags, **steps)
    sums_floats = dtype == "f4" or like in ("tensorflow", "jax")
    error = 1e-5 / min(IMAGENET["std"]) if sums_floats else 2e-6  # 1e-5 of the range, as `resize`
    expected = theirs.transpose(0, 3, 1, 2).astype("f4")
    np.testing.assert_allclose(ours, expected, rtol=0, atol=error, strict=True)
