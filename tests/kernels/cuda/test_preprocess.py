"""The fused kernel of `preprocess`: what it launches, and that it equals Pillow and our resize."""

import numpy as np
import pytest

import cuops
from cuops.resample.filters import METHODS
from tests.emulator import emulated_gpu
from tests.pillow_reference import pillow_resize
from tests.samples import BFLOAT16, assert_same_bits, noise, noise_images

PILLOW_FILTERS = (
    "nearest",
    "box",
    "bilinear",
    "hamming",
    "bicubic",
    "lanczos",
    "mks2013",
    "mks2021",
)
SIZES = [(61, 47), (40, 133), (150, 22), (19, 23), (2, 3), (310, 3), (19, 60), (70, 23)]
SIZE = (19, 23)
RECORD_BYTES = 176  # of the upload, for each output


def photos(channels=3, dtype="u1", sizes=SIZES):
    return noise_images(sizes, dtype, channels)


def random_boxes(count, seed):
    """In turn: any edges, integer ones, tenths, a plain crop, one whole axis, and a sliver."""
    rng, boxes = np.random.default_rng(seed), []
    index = rng.integers(len(SIZES), size=count)
    for m, limits in enumerate(np.array(SIZES)[index, ::-1]):
        low, high = np.sort(rng.random((2, 2)), axis=0) * limits
        match m % 6:
            case 1:
                low, high = np.floor(low), np.ceil(high)
            case 2:
                low, high = np.floor(low * 10) / 10, np.ceil(high * 10) / 10
            case 3:
                low = np.floor(rng.random(2) * np.maximum(limits - SIZE[::-1], 0))
                high = np.minimum(low + SIZE[::-1], limits)
            case 4:
                low[axis := rng.integers(2)] = 0
                high[axis] = limits[axis]
            case 5:
                low = np.maximum(high - 10.0 ** -rng.integers(4), 0)
        boxes.append([*low, *high])
    return np.array(boxes), index


def on_both(images, size, **options):
    actual = cuops.to_numpy(cuops.preprocess(images, size, **options))
    with cuops.use_backend("numpy"):
        return actual, cuops.to_numpy(cuops.preprocess(images, size, **options))


def kernel_names(device):
    return [launch.name.partition("<")[0] for launch in device.launches]


@pytest.mark.parametrize(
    ("method", "channels"),
    [*((name, 3) for name in PILLOW_FILTERS), ("bicubic", 1), ("bicubic", 4)],
)
def test_boxes_equal_pillow(cuda_backend, method, channels):
    images, (boxes, index) = photos(channels), random_boxes(120, seed=len(method) + channels)
    batch = cuops.preprocess(
        images, SIZE, boxes=boxes, box_index=index, method=method, like="pillow"
    )
    for actual, box, i in zip(batch, boxes.tolist(), index, strict=True):
        expected = pillow_resize(images[i], SIZE, method, box)
        assert actual.tobytes() == expected.tobytes(), (SIZES[i], box)


def test_boxes_take_the_passes_of_pillow_12(cuda_backend):
    boxes, index = random_boxes(60, seed=0)
    assert_same_bits(*on_both(photos(), SIZE, boxes=boxes, box_index=index, like="pillow-12"))


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("method", [*METHODS, ("area", "lanczos3"), ("cubic", "nearest")], ids=str)
def test_own_methods_equal_the_host_plans(cuda_backend, method, antialias):
    boxes, index = random_boxes(24, seed=1)
    options = {"boxes": boxes, "box_index": index, "method": method, "antialias": antialias}
    np.testing.assert_allclose(*on_both(photos(3, "f4"), SIZE, **options), rtol=0, atol=1e-6)


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "lanczos3", "box", "area"])
def test_a_nan_reaches_only_the_outputs_that_weigh_it(cuda_backend, method):
    images = photos(3, "f4", [SIZE, (57, 69), (38, 46)])
    for image in images:
        image[7, 10] = np.nan
    actual, expected = on_both(images, SIZE, method=method)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("like", ["pillow", "pillow-12"])
def test_the_largest_shrink_of_every_tile_size_fits(cuda_backend, like):
    for shrink in 2 ** (np.arange(2, 24, 2) / 4):
        long = int(40 * shrink)
        for shape in (long, 9), (9, long):
            assert_same_bits(*on_both(photos(sizes=[shape]), (40, 40), like=like))


@pytest.mark.parametrize("like", [None, "pillow", "pillow-12"])
@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_one_launch_and_one_upload_without_a_wait(needs_emulator, like, fit):
    with emulated_gpu(execute=False) as device:
        images = [cuops.to_device(x) for x in photos(sizes=[(375, 500), (3000, 4000), (64, 48)])]
        images += [images[0][5:-5:2, 7:-8], images[0][::-1]]
        before = np.array([device.uploads, device.waits, device.allocated_bytes])
        batch = cuops.preprocess(images, (224, 224), fit=fit, like=like, method="cubic", std=255)
        uploads, waits, allocated = [device.uploads, device.waits, device.allocated_bytes] - before
    assert (kernel_names(device), uploads, waits) == (["resize_ragged"], 1, 0)
    assert allocated <= batch.nbytes + RECORD_BYTES * len(images)


def test_every_method_and_dtype_on_offer_is_fused(needs_emulator):
    calls = [("pillow", method, "u1") for method in PILLOW_FILTERS]
    calls += [(None, method, dtype) for method in METHODS for dtype in ("u1", "f2", BFLOAT16, "f4")]
    boxes, index = random_boxes(120, seed=2)
    with emulated_gpu(execute=False) as device, cuops.use_backend("cuda"):
        for like, method, dtype in calls:
            options = {"boxes": boxes, "box_index": index, "method": method, "like": like}
            cuops.preprocess(photos(4, dtype), SIZE, **options)
    assert kernel_names(device) == ["resize_ragged"] * len(calls)


def test_only_a_box_that_does_not_fit_leaves_the_fused_kernel(emulator):
    images = photos(sizes=[(4, 3000), (9, 9), (2500, 2), (8, 7), (3, 2000)])
    with cuops.use_backend("cuda"):
        assert_same_bits(*on_both(images, (3, 2), like="pillow", flip=True))
    names = kernel_names(emulator)
    assert (names.count("resize_ragged"), names.count("place_pixels")) == (1, 3)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[::-1, 3:, 2:-1],
        lambda x: x[:, :, ::-1],
        lambda x: x[..., ::-1],
        lambda x: x[:, :, 4:5],
        lambda x: x.transpose(0, 2, 1, 3),
    ],
)
def test_views(cuda_backend, view):
    host = noise((3, 31, 29, 3), "u1")
    with cuops.use_backend("numpy"):
        expected = cuops.preprocess(view(host), SIZE, like="pillow")
    batch = view(cuops.to_device(host))
    for images in batch, list(batch):
        assert_same_bits(cuops.to_numpy(cuops.preprocess(images, SIZE, like="pillow")), expected)


@pytest.mark.parametrize("like", ["pillow", "pillow-12"])
def test_offsets_past_32_bits(emulator, like):
    import cupy

    from tests.emulator import host_view

    corner, side, count = noise((40, 40, 3), "u1"), 50_000, 30_000
    image = cupy.ndarray((side, side - 30_000, 3), "u1")
    host_view(image)[-40:, -40:] = corner
    boxes = np.tile([side - 30_020, side - 20, side - 30_000, side], (count, 1))
    emulator.blocks = lambda total: range(total - total // count, total)
    batch = cuops.preprocess([image], (160, 160), boxes=boxes, box_index=0, like=like)
    box = (20, 20, 40, 40)
    expected = cuops.preprocess([corner], (160, 160), boxes=[box], like="pillow-12")
    assert batch.size > 2**31
    if like == "pillow":  # so high an image takes its rows first
        turned = corner.transpose(1, 0, 2)
        expected = cuops.preprocess([turned], (160, 160), boxes=[box], like="pillow-12")
        expected = expected.transpose(0, 2, 1, 3)
    assert_same_bits(host_view(batch)[-1], expected[0])
