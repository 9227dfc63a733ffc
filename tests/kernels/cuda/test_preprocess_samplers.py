"""The weights of other libraries and the views that the fused kernel of `preprocess` takes."""

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu
from tests.kernels.cuda.test_preprocess import (
    PILLOW_FILTERS,
    RECORD_BYTES,
    SIZE,
    kernel_names,
    on_both,
    photos,
    random_boxes,
)
from tests.samples import BFLOAT16, any_bits, assert_same_bits, noise

OPENCV = ("nearest", "nearest-exact", "linear", "linear-exact", "cubic", "lanczos4", "area")
BYTE_CALLS = [
    *[{"like": "opencv-noipp", "method": method} for method in OPENCV],
    {"like": "opencv", "method": "cubic"},
    *[{"like": "torch", "method": m} for m in ("nearest", "nearest-exact", "linear", "cubic")],
    *[{"like": "torch", "method": m, "antialias": True} for m in ("linear", "cubic", "lanczos3")],
    *[{"like": "pillow", "method": method} for method in ("hamming", "lanczos3")],
]
FLOAT_CALLS = [
    *BYTE_CALLS,
    {"like": "opencv", "method": "linear"},
    {"like": "torch", "method": "area"},
    {"like": "pillow", "method": "nearest"},
]
VIEWS = {
    "channels-first": lambda x: x.reshape(x.shape[2], *x.shape[:2]).transpose(1, 2, 0),
    "reversed channels-first": lambda x: x.reshape(-1, *x.shape[:2])[::-1].transpose(1, 2, 0),
    "reversed channels": lambda x: x[..., ::-1],
    "cropped, upside down and reversed": lambda x: x[-2:0:-1, 3:-1, ::-1],
    "stepped": lambda x: x[::2, 1::3],
    "mirrored": lambda x: x[:, ::-1],
    "transposed": lambda x: x.transpose(1, 0, 2),
    "without alpha": lambda x: x.reshape(x.shape[0], -1, 4)[..., :3],
}


def name_of(options):
    return "-".join(map(str, options.values()))


def sizes_around(size, seed):
    """Equal, halved, in blocks, enlarged, tiny, and random."""
    factors = np.array([(1, 1), (2, 2), (3, 3), (2, 4), (1, 5), (6, 7)])
    random = np.random.default_rng(seed).integers(1, 5 * np.array(size), (8, 2))
    return [*(factors * size).tolist(), (1, 1), (3, 2 * size[1] + 1), (4, 5), *random.tolist()]


def batches(dtype, options):
    """Each fit, on both backends."""
    seed = list(name_of(options).encode())
    for fit, size, sizes in [
        ("stretch", (12, 10), sizes_around((12, 10), seed)),
        ("crop", (7, 9), sizes_around((7, 9), seed)),
        ("pad", (5, 131), [(8, 209), (3, 70), (11, 700), (9, 4)]),
        ("stretch", (2, 640), [(4, 1999), (5, 333)]),  # where float32 positions are coarse
    ]:
        images = photos(3, dtype, sizes)
        yield on_both(images, size, fit=fit, flip=np.arange(len(sizes)) % 2, **options)


@pytest.mark.parametrize("options", BYTE_CALLS, ids=name_of)
def test_bytes_equal_the_host_plans(cuda_backend, options):
    # Only these two add in float32, where the order of the sums can tip a tie.
    in_floats = options["method"] == "area" or options["like"] == "opencv"
    for actual, expected in batches("u1", options):
        if in_floats:
            np.testing.assert_allclose(actual.astype(int), expected, rtol=0, atol=1)
            assert np.mean(actual != expected) < 0.01
        else:
            assert_same_bits(actual, expected)


@pytest.mark.parametrize(
    ("method", "channels", "sizes"),
    [
        ("area", 3, [(12, 10), (24, 20), (36, 30), (24, 40), (72, 70), (5, 7), (11, 90), (40, 9)]),
        ("cubic", 3, [(3, 50), (40, 2), (1, 1)]),
        *[(method, 2, [(24, 20), (36, 30)]) for method in ("area", "linear", "linear-exact")],
    ],
)
def test_sizes_at_which_opencv_changes_its_arithmetic(cuda_backend, method, channels, sizes):
    images = photos(channels, sizes=sizes)
    assert_same_bits(*on_both(images, (12, 10), like="opencv", method=method))


@pytest.mark.parametrize("method", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("like", ["opencv", "torch"])
@pytest.mark.parametrize("width", [82, 246])  # torch picks another way in a small result
def test_nearest_breaks_ties_as_its_library_does(cuda_backend, like, method, width):
    images = photos(sizes=[(1, n) for n in range(2, 60, 2)])
    assert_same_bits(*on_both(images, (1, width), like=like, method=method))


@pytest.mark.parametrize("options", FLOAT_CALLS, ids=name_of)
def test_floats_equal_the_host_plans(cuda_backend, options):
    for actual, expected in batches("f4", options):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("options", FLOAT_CALLS, ids=name_of)
def test_a_nan_reaches_only_the_outputs_that_weigh_it(cuda_backend, options):
    images = photos(3, "f4", [(12, 30), (36, 30), (4, 10), (20, 50)])
    for image in images:
        image[::7, 1::9] = np.nan
    np.testing.assert_allclose(*on_both(images, (12, 30), **options), rtol=0, atol=1e-6)


@pytest.mark.parametrize("options", FLOAT_CALLS, ids=name_of)
def test_an_image_of_the_right_size_keeps_every_bit(cuda_backend, options):
    images = any_bits((1, 9, 40, 3), "f4")
    assert_same_bits(cuops.preprocess(images, (9, 40), **options), images)


@pytest.mark.parametrize("options", FLOAT_CALLS, ids=name_of)
def test_the_largest_float_stays_finite(cuda_backend, options):
    least = np.finfo("f4").min
    images = [np.full((*size, 3), least) for size in [(5, 7), (31, 50)]]
    np.testing.assert_allclose(cuops.preprocess(images, (12, 30), **options), least, rtol=1e-6)


@pytest.mark.parametrize("method", PILLOW_FILTERS)
def test_pillows_float32_keeps_its_bits(cuda_backend, method):
    images, (boxes, index) = photos(3, "f4"), random_boxes(18, seed=len(method))
    for image in images:
        image -= 0.5
        image[:9, :9], image[-9:, -9:] = -0.0, image[-9:, -9:] * 1e-44
    options = {"boxes": boxes, "box_index": index, "like": "pillow", "method": method}
    assert_same_bits(*on_both(images, SIZE, **options))


def test_pillows_float32_keeps_the_residues_of_lanczos(cuda_backend):
    image = np.zeros((1, 5, 7, 3), "f4")
    image[0, 2, 3] = 1e30
    actual, expected = on_both(image, (15, 21), like="pillow", method="lanczos")
    assert 0 < abs(expected[0, 7, 13, 0]) < 1e15  # a whole pixel away
    assert_same_bits(actual, expected)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {}),
        ("u1", {"like": "pillow"}),
        ("u1", {"like": "opencv"}),
        ("u1", {"like": "torch", "method": "cubic"}),
        ("f4", {}),
        ("f4", {"method": "nearest"}),
        ("f4", {"like": "pillow"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_the_bits_of_its_copy(cuda_backend, view, dtype, options):
    images = photos(3, dtype, [(23, 148), (90, 12), (3, 8)])
    views = [VIEWS[view](cuops.to_device(x)) for x in images]
    copies = [VIEWS[view](x).copy() for x in images]
    actual = cuops.to_numpy(cuops.preprocess(views, (9, 35), **options))
    assert_same_bits(actual, cuops.preprocess(copies, (9, 35), **options))


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"like": "opencv"}),
        ("u1", {"like": "opencv", "method": "lanczos4"}),
        ("u1", {"like": "opencv", "method": "area"}),
        ("u1", {"like": "torch", "method": "cubic"}),
        ("u1", {"like": "torch", "method": "linear", "antialias": True}),
        ("u1", {"like": "pillow", "method": "hamming"}),
        ("f4", {"like": "torch"}),
        ("f4", {"like": "pillow", "method": "lanczos"}),
    ],
    ids=str,
)
@pytest.mark.thorough
def test_emulated_machine_code_gives_the_same_bits(needs_emulator, dtype, options):
    images = photos(3, dtype, [(12, 14), (18, 7), (5, 16), (6, 7)])
    views = "channels-first", "reversed channels", "mirrored", "reversed channels-first"
    with emulated_gpu(machine_code=True):
        images = [VIEWS[view](cuops.to_device(x)) for view, x in zip(views, images, strict=True)]
        assert_same_bits(*on_both(images, (6, 7), **options))


def test_every_sampler_and_view_takes_one_launch_and_no_temporary(needs_emulator):
    calls = [("u1", options) for options in [{}, *BYTE_CALLS]]
    calls += [(dtype, options) for dtype in ("f2", BFLOAT16, "f4") for options in FLOAT_CALLS]
    sizes = [(375, 500), (448, 448), (672, 896), (64, 48), (3, 8)]
    with emulated_gpu(execute=False) as device:
        import cupy

        def used():
            return np.array([device.uploads, device.waits, device.allocated_bytes])

        for dtype, options in calls:
            images = [cupy.ndarray((*size, 3), dtype) for size in [*sizes, (3000, 4000)]]
            images += [view(images[0]) for view in VIEWS.values()]
            before = used()
            batch = cuops.preprocess(images, (224, 224), std=255, **options)
            uploads, waits, allocated = used() - before
            assert (uploads, waits) == (1, 0), options
            assert allocated <= batch.nbytes + RECORD_BYTES * len(images), options
    assert kernel_names(device) == ["resize_ragged"] * len(calls)


def test_long_sides_and_huge_blocks_go_one_by_one(emulator):
    images = [noise(shape, "u1") for shape in [(1, 2**16, 3), (2, 600, 3), (4, 6, 3)]]
    with cuops.use_backend("cuda"):
        assert_same_bits(*on_both(images[1:], (1, 2), like="opencv", method="area"))
        assert_same_bits(*on_both(images[::2], (2, 40), like="opencv"))
    names = kernel_names(emulator)
    assert (names.count("resize_ragged"), names.count("place_pixels")) == (2, 2)
