"""Crops, chosen channels and rows of patches in the fused kernel of `preprocess`."""

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu
from tests.kernels.cuda.cases import check
from tests.kernels.cuda.cases_preprocess import CASES
from tests.kernels.cuda.test_preprocess import RECORD_BYTES, kernel_names, on_both, photos
from tests.samples import any_bits, assert_same_bits, noise

EXTENSION_BYTES = 64  # of the upload, for each output
#: Between them, they take every path of the kernel for bytes.
RULES = [
    {"like": "pillow", "method": "bicubic"},
    {"like": "pillow-12", "method": "bilinear"},
    {"like": "torch", "method": "cubic", "antialias": True},
    {"like": "opencv-noipp", "method": "linear"},
    {"like": "opencv-noipp", "method": "cubic"},
]
VIEWS = [
    lambda x: x,
    lambda x: x[..., ::-1],
    lambda x: x[::-1, 1:],
    lambda x: x[:, ::-2],
    lambda x: x.reshape(x.shape[2], *x.shape[:2]).transpose(1, 2, 0),
]


def name_of(options):
    return "-".join(map(str, options.values()))


def random_views(rng, channels, dtype="u1"):
    """One of each view, on the host and on the device. The last is high enough to go rows first."""
    arrays = photos(channels, dtype, [*rng.integers(2, 90, (len(VIEWS), 2)).tolist(), (420, 4)])
    pairs = list(zip([*VIEWS, VIEWS[0]], arrays, strict=True))
    return [view(x) for view, x in pairs], [view(cuops.to_device(x)) for view, x in pairs]


def random_crops(rng, images, reach):
    """Three for each image, which overlap it and pass its edge by up to `reach`."""
    index = np.arange(len(images)).repeat(3)
    sides = np.array([x.shape[1::-1] for x in images])[index]
    starts = rng.integers(-reach, sides)
    ends = rng.integers(np.maximum(starts, 0) + 1, sides + reach + 1)
    return {"boxes": np.hstack([starts, ends]), "box_index": index, "crop_first": True}


def random_placement(rng, count):
    fit = str(rng.choice(["stretch", "crop", "pad"]))
    return {"fit": fit, "flip": rng.random(count) < 0.5, "channels_first": bool(rng.integers(2))}


def both(function, views, *arguments, **options):
    host, device = views
    with cuops.use_backend("numpy"):
        expected = function(host, *arguments, **options)
    return cuops.to_numpy(function(device, *arguments, **options)), cuops.to_numpy(expected)


def patch_rows(*arguments, **options):
    return cuops.preprocess_patches(*arguments, **options)[0]


@pytest.mark.parametrize("rule", RULES, ids=name_of)
@pytest.mark.parametrize("reach", [0, 20])
def test_random_crops_equal_numpy(cuda_backend, rule, reach):
    rng = np.random.default_rng([reach, *name_of(rule).encode()])
    for order in None, (2, 1, 0), (1, 2, 0):
        views = random_views(rng, 3)
        options = rule | random_crops(rng, views[0], reach) | random_placement(rng, 18)
        options |= {"channel_order": order}
        size = rng.integers(1, 45, 2).tolist()
        assert_same_bits(*both(cuops.preprocess, views, size, pad_value=(9, 250, 77), **options))


@pytest.mark.parametrize(
    ("channels", "order"),
    [
        (1, (0, 0, 0)),
        (3, (1, 1, 1, 1)),
        (3, (1, 0, 2)),
        (3, (2, 1, 0, 0)),
        (4, (0, 1, 2)),
        (4, (2, 1, 0)),
        (4, (3, 0, 2)),
        (7, (6, 3, 0)),
        (7, (5, 1, 2)),
    ],
    ids=str,
)
def test_channel_orders_equal_numpy(cuda_backend, channels, order):
    rng = np.random.default_rng([channels, *order])
    host, device = random_views(rng, channels)
    options = {"like": "pillow", "channel_order": order, "pad_value": list(range(len(order)))}
    for some in [0, 1, 2, 5], [3, 4]:  # whose pixels are packed, and not
        views = [host[i] for i in some], [device[i] for i in some]
        placed = options | random_placement(rng, len(some))
        assert_same_bits(*both(cuops.preprocess, views, (21, 34), **placed))
    if len(order) == 3:
        views = host[:3], device[:3]
        options |= random_crops(rng, host[:3], 9)
        assert_same_bits(*both(cuops.preprocess, views, (21, 34), **options))


@pytest.mark.parametrize("rule", RULES, ids=name_of)
def test_random_patches_equal_numpy(cuda_backend, rule):
    rng = np.random.default_rng(list(name_of(rule).encode()))
    for pads in False, True, True:
        host, device = random_views(rng, 3)
        host.append(noise((rng.integers(1, 6), 11, 17, 3), "u1"))
        device.append(cuops.to_device(host[-1]))
        patch, merge, frames = (int(rng.integers(1, n)) for n in (8, 4, 4))
        resized = rng.integers(1, 4, (len(host), 2)) * patch * merge
        resized[0] = -(-np.array([33, 129]) // (patch * merge)) * patch * merge  # past one tile
        options = rule | {"merge": merge, "frames": frames}
        options["order"] = "".join(rng.permutation(list("CTHW")))
        options["channel_order"] = tuple(rng.permutation(3).tolist())
        options["pad_to"] = 5 * int(resized.prod(axis=1).max()) // patch**2 if pads else None
        assert_same_bits(*both(patch_rows, (host, device), resized, patch, **options))


@pytest.mark.parametrize(
    ("rule", "tolerance"),
    [({"method": "cubic"}, 1e-6), ({"like": "pillow", "method": "lanczos"}, 0)],
    ids=["own", "pillow"],
)
def test_floats_equal_numpy(cuda_backend, rule, tolerance):
    rng = np.random.default_rng(0)
    views = random_views(rng, 3, "f4")
    options = rule | random_crops(rng, views[0], 12) | random_placement(rng, 18)
    options |= {"channel_order": (2, 0, 1), "pad_value": (0.25, 0.5, 1)}
    found = both(cuops.preprocess, views, (19, 40), **options)
    np.testing.assert_allclose(*found, rtol=0, atol=tolerance)


def test_a_crop_that_only_copies_keeps_every_bit(cuda_backend):
    image, outside = any_bits((30, 40, 3), "f4"), np.float32([1e-42, -0.0, 3])
    expected = np.tile(outside, (35, 45, 1))
    expected[5:, :36] = image[:, 4:, [1, 2, 0]]
    options = {"boxes": [(4, -5, 49, 30)], "crop_first": True, "channel_order": (1, 2, 0)}
    actual = cuops.preprocess([image], (35, 45), pad_value=outside, method="nearest", **options)
    assert_same_bits(cuops.to_numpy(actual)[0], expected)


def test_each_channel_of_grey_has_its_own_levels(cuda_backend):
    levels = {"rescale": (1, 0.5, 0.25), "mean": (30, 0, -70), "dtype": "u1"}
    options = {"like": "pillow", "fit": "pad", "pad_value": (1, 2, 3), "channel_order": (0, 0, 0)}
    assert_same_bits(*on_both(photos(1), (19, 23), **options, **levels))


def test_only_a_frame_that_does_not_fit_leaves_the_fused_kernel(emulator):
    images = photos(sizes=[(9, 9), (4, 3000), (8, 7)])
    views = images, [cuops.to_device(x) for x in images]
    assert_same_bits(*both(patch_rows, views, (4, 2), 2, frames=2, pad_to=5, like="pillow"))
    names = kernel_names(emulator)
    assert (names.count("resize_ragged"), names.count("place_pixels")) == (1, 1)


def test_rows_past_32_bits(emulator):
    from tests.emulator import host_view

    images, options = photos(sizes=[(9, 9), (20, 31)]), {"like": "pillow", "frames": 2}
    expected = patch_rows(images[1:], (28, 28), 14, **options)
    emulator.blocks = lambda total: [total // 2, total - 1]
    device = [cuops.to_device(x) for x in images]
    rows = host_view(cuops.preprocess_patches(device, (28, 28), 14, pad_to=2**21, **options)[0])
    assert rows[0].size > 2**31
    assert_same_bits(rows[1, :4], cuops.to_numpy(expected))


_CROPS = {"crop_first": True, "boxes": [(3, 4, 40, 45)] * 3}
_PAST_EDGES = {"crop_first": True, "boxes": [(-30, 4, 400, 450)] * 3}
_QWEN = {"resized": [(364, 504), (840, 1120), (56, 56)], "patch": 14, "merge": 2, "frames": 2}


@pytest.mark.parametrize("like", [None, "pillow", "opencv"])
@pytest.mark.parametrize(
    ("channels", "options", "is_extended"),
    [
        (3, _CROPS | {"channel_order": (2, 1, 0)}, False),
        (3, _PAST_EDGES, True),
        (1, {"channel_order": (0, 0, 0)}, True),
        (4, {"channel_order": (2, 0, 3)}, True),
        (3, _QWEN, True),
        (4, _QWEN | {"pad_to": 5000, "channel_order": (2, 1, 0)}, True),
    ],
)
def test_one_launch_and_one_upload_without_a_wait(
    needs_emulator, like, channels, options, is_extended
):
    function, size = (
        (patch_rows, {}) if "patch" in options else (cuops.preprocess, {"size": (224, 224)})
    )
    with emulated_gpu(execute=False) as device:
        images = [
            cuops.to_device(x) for x in photos(channels, sizes=[(375, 500), (900, 1200), (64, 48)])
        ]
        before = np.array([device.uploads, device.waits, device.allocated_bytes])
        result = function(images, like=like, std=255, **size, **options)
        uploads, waits, allocated = [device.uploads, device.waits, device.allocated_bytes] - before
    assert (kernel_names(device), uploads, waits) == (["resize_ragged"], 1, 0)
    assert allocated <= result.nbytes + (RECORD_BYTES + EXTENSION_BYTES * is_extended) * len(images)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["crops", "patches"])
def test_emulated_machine_code_agrees_with_numpy(needs_emulator, name):
    (case,) = (case for case in CASES if case.name == name)
    with emulated_gpu(machine_code=True) as device, cuops.use_backend("cuda"):
        check(case)
    assert kernel_names(device) == ["resize_ragged"]
