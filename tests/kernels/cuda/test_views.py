"""A resize reads a view in place, and gives the bits that it gives for a packed copy."""

from itertools import product

import numpy as np
import pytest

import cuops
from tests.emulator import emulated_gpu, host_view
from tests.samples import assert_same_bits, noise

#: Each takes a batch of shape (N, H, W, C), and says where the rows and columns then are.
VIEWS = {
    "cropped": (lambda x: x[:, 3:-2, 5:-1], (1, 2)),
    "one cropped image": (lambda x: x[1, 1:, 1:], (0, 1)),
    "channels first": (lambda x: x.transpose(0, 3, 1, 2), (2, 3)),
    "cropped, channels first": (lambda x: x.transpose(0, 3, 1, 2)[..., 2:-1, 1:], (2, 3)),
    "planes, channels last": (lambda x: planes(x).transpose(0, 2, 3, 1), (1, 2)),
    "cropped planes": (lambda x: planes(x)[..., 2:-1, 3:], (2, 3)),
    "every second row": (lambda x: x[:, ::2], (1, 2)),
}
FLIPPED = {
    "BGR": (lambda x: x[..., ::-1], (1, 2)),
    "upside down": (lambda x: x[::-1, ::-1], (1, 2)),
}
ALL_VIEWS = VIEWS | FLIPPED
#: Their kernels take any strides.
PICKS = {
    "nearest": ("u1", (17, 21), {"method": "nearest"}),
    "nearest floats": ("f4", (50, 70), {"method": "nearest"}),
    "opencv": ("u1", (17, 21), {"like": "opencv-noipp"}),
}
CALLS = PICKS | {
    "shrink": ("u1", (17, 20), {}),
    "shrink floats": ("f4", (17, 21), {}),
    "pillow": ("u1", (17, 21), {"like": "pillow"}),
    "enlarge": ("f4", (50, 70), {}),
    "enlarge cubic": ("u1", (50, 70), {"method": "cubic"}),
    "spline": ("f4", (50, 70), {"like": "scipy"}),
}


def assert_resized_alike(view, same, size, **options):
    result, expected = (cuops.resize(x, size, **options) for x in (view, cuops.to_device(same)))
    assert_same_bits(cuops.to_numpy(result), cuops.to_numpy(expected))


def planes(x):
    return x.reshape(x.shape[0], x.shape[3], *x.shape[1:3])


@pytest.mark.parametrize(("view", "call"), [*product(VIEWS, CALLS), *product(FLIPPED, PICKS)])
def test_common_views_take_one_launch_and_no_temporary(needs_emulator, view, call):
    import cupy

    (cut, axes), (dtype, size, options) = ALL_VIEWS[view], CALLS[call]
    with emulated_gpu(execute=False) as device:
        x = cut(cupy.empty((2, 40, 52, 3), dtype))
        cuops.resize(x, size, axes=axes, **options)
        launches, allocated = len(device.launches), device.allocated_bytes
        result = cuops.resize(x, size, axes=axes, **options)
    assert (len(device.launches) - launches, device.allocated_bytes - allocated) == (
        1,
        result.nbytes,
    )


@pytest.mark.parametrize("view", ALL_VIEWS)
@pytest.mark.parametrize("call", CALLS)
def test_common_views_give_the_bits_of_a_copy(cuda_backend, view, call):
    (cut, axes), (dtype, size, options) = ALL_VIEWS[view], CALLS[call]
    x = noise((2, 40, 52, 3), dtype)
    assert_resized_alike(cut(cuops.to_device(x)), cut(x), size, axes=axes, **options)


@pytest.mark.parametrize("call", CALLS)
def test_random_views_give_the_bits_of_a_copy(cuda_backend, call):
    (dtype, _, options), rng = CALLS[call], np.random.default_rng(0)
    for _ in range(20):
        x = noise((*rng.integers(2, 4, 2), *rng.integers(6, 20, 2), 3), dtype)
        order = rng.permutation(5).tolist() if rng.random() < 0.5 else [0, 1, 2, 3, 4]
        cut = tuple(
            slice(rng.choice([None, 1]), None, rng.choice([1] * 12 + [-1, 2])) for _ in order
        )
        axes = sorted([order.index(2), order.index(3)])
        size = rng.integers(1, 30, 2).tolist()
        view = cuops.to_device(x)[cut].transpose(order)
        assert_resized_alike(view, x[cut].transpose(order), size, axes=axes, **options)


@pytest.mark.parametrize("view", ALL_VIEWS)
def test_upsampling_a_view(cuda_backend, view):
    (cut, axes), x = ALL_VIEWS[view], noise((2, 9, 12, 3), "f2")
    result = cuops.upsample_nearest(cut(cuops.to_device(x)), 2, axes=axes)
    assert_same_bits(cuops.to_numpy(result), cut(x).repeat(2, axes[0]).repeat(2, axes[1]))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("pitch", [2**25 - 1, 2**29 + 1, 2**31 + 1])
def test_emulated_rows_far_apart(emulator, call, pitch):
    """Past 32 bits of offsets another kernel takes over, which may round the last bit otherwise."""
    import cupy

    dtype, size, options = CALLS[call]
    x = noise((18, 22, 3), dtype)[:: 1 + 4 * (pitch > 2**30)]
    view = cupy.ndarray((len(x), pitch), dtype)[:, : x[0].size].reshape(x.shape)
    host_view(view)[...] = x
    result, expected = (cuops.resize(y, size, **options) for y in (view, cuops.to_device(x)))
    np.testing.assert_allclose(cuops.to_numpy(result), cuops.to_numpy(expected), rtol=0, atol=1e-6)


def test_emulated_view_whose_rows_of_results_pass_32_bits_is_copied(needs_emulator):
    import cupy

    with emulated_gpu(execute=False) as device:
        x = cupy.empty((2, 2, 2**19), "u1").transpose(2, 0, 1)
        cuops.resize(x, (1, 4096), axes=(1, 2))
    assert device.launches[0].name == "copy_strided<1>"
