"""Patches of arrays past 2**31 elements. The emulator runs only the last blocks."""

import numpy as np
import pytest

import cuops
from tests.emulator import host_view
from tests.samples import noise


def untouched(emulator, shape):
    """A uint8 array that costs no memory, except for its last elements, which hold noise."""
    import cupy

    x = cupy.ndarray(shape, "u1")
    host_view(x).reshape(-1)[-(1 << 20) :] = noise(1 << 20, "u1") | 1
    emulator.blocks = lambda total: range(total - 2, total)
    return x


@pytest.mark.parametrize(
    ("shape", "axes", "patch", "stride", "kernel"),
    [
        ((70001, 70001), (0, 1), 3, 1, "extract_tiles<1, 0>"),
        ((900001, 50, 99), (1, 2), 2, 1, "extract_tiles<1, 0>"),
        ((70003, 70003), (0, 1), 3, 20, "extract_words<1, u64, 0>"),
        ((2**16, 2**16 + 1, 3), (2,), 2, 1, "extract_words<1, u64, 0>"),
    ],
)
def test_extraction(emulator, shape, axes, patch, stride, kernel):
    x = untouched(emulator, shape)
    patches = cuops.extract_patches(x, patch, stride=stride, axes=axes)
    assert emulator.launches[-1].name == kernel
    views = np.lib.stride_tricks.sliding_window_view(host_view(x), (patch,) * len(axes), axes)
    expected = views[(..., *[slice(None, None, stride)] * len(axes), *[slice(None)] * len(axes))]
    last = np.unravel_index(np.arange(patches.size - 500, patches.size), patches.shape)
    assert expected[last].all()
    np.testing.assert_array_equal(host_view(patches)[last], expected[last])


def test_extraction_of_more_than_2_31_channels(emulator):
    x = untouched(emulator, (3, 2**16 + 1, 2**15 + 1))
    patches = host_view(cuops.extract_patches(x, 2, axes=0))
    np.testing.assert_array_equal(patches[-1, -1, -1, -500:], host_view(x)[-1, -1, -500:])


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("grid", "axes"),
    [((70000, 70000), (0, 1)), ((2**16, 2**15 + 1, 2, 2), (2, 3))],
    ids=["one image", "many images"],
)
def test_folding(emulator, grid, axes, stride):
    patches = untouched(emulator, (*grid, 2, 2))
    size = [(grid[axis] - 1) * stride + 2 for axis in axes]
    image = cuops.fold_patches(patches, size, stride=stride, axes=axes, reduce="mean")
    corner = host_view(patches)[(-1,) * (len(grid) - 2)][-2:, -2:].copy()
    with cuops.use_backend("numpy"):
        expected = cuops.fold_patches(corner, stride + 2, stride=stride, reduce="mean")
    assert expected[-1].all()
    np.testing.assert_array_equal(host_view(image)[(-1,) * (len(grid) - 1)][-2:], expected[-1, -2:])


@pytest.mark.parametrize(
    ("stride", "kernel"), [(1, "extract_tiles<1, 1>"), (20, "extract_words<1, u64, 1>")]
)
def test_reflected_padding(emulator, stride, kernel):
    x = untouched(emulator, (70001, 70001))
    patches = cuops.extract_patches(x, 3, stride=stride, padding=1, pad_mode="reflect")
    assert emulator.launches[-1].name == kernel
    corner = np.pad(host_view(x)[-2:, -2:], (0, 1), "reflect")
    np.testing.assert_array_equal(host_view(patches)[-1, -1], corner)
