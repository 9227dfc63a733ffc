"""The kernels with 64-bit indices compile cleanly. Dry runs on untouched arrays reach them."""

import functools

import pytest

import cuops
from cuops.compat import tflite
from tests.emulator import emulated_gpu


def by_word(kernel, index, length, call, **options):
    """An axis of `length` pixels, each an odd number of words past 2**31."""
    bound = functools.partial(call, axes=0, **options)
    return {
        f"{kernel}<{size}, {index}>": (bound, (length, 2**31 + 1, size), "u1")
        for size in (1, 2, 4, 8, 16)
    }


def blend(dtype, variant):
    options = {"size": (3, 3), "half_pixel_centers": True, "variant": variant}
    return functools.partial(tflite.resize_bilinear, **options), (2**30, 2, 2, 1), dtype


def blend_like_opencv(dtype, method):
    options = {"size": (3, 3), "method": method, "like": "opencv"}
    return functools.partial(cuops.resize, **options), (2**30, 2, 2, 1), dtype


_ONE_OUTSIDE = {"stride": 3, "padding": 1, "pad_mode": "edge"}

DRY_RUNS = {
    **by_word("extract_words", "u64, 0", 1, cuops.extract_patches, patch=1),
    **by_word("extract_words", "u64, 1", 1, cuops.extract_patches, patch=1, **_ONE_OUTSIDE),
    **by_word("take", "i64", 2, cuops.resize, size=1, method="nearest"),
    **by_word("repeat", "i64", 1, cuops.upsample_nearest, factor=2),
    "blend_corners<u8, 0, i64>": blend("u1", "reference"),
    "blend_corners<u8, 1, i64>": blend("u1", "optimized"),
    "blend_corners<i8, 2, i64>": blend("i1", "xnnpack"),
    "blend_corners<i16, 3, i64>": blend("i2", "optimized"),
    "blend_corners<u16, 2, i64>": blend_like_opencv("u2", "linear-exact"),
    "blend_corners<i8, 4, i64>": blend_like_opencv("i1", "linear-exact"),
    "blend_corners<u8, 5, i64>": blend_like_opencv("u1", "linear"),
}


@pytest.mark.parametrize("name", DRY_RUNS)
@pytest.mark.thorough
def test_kernels_compile_without_spills(needs_emulator, name):
    import cupy

    from tests.emulator.nvrtc import compile_kernel

    call, shape, dtype = DRY_RUNS[name]
    with emulated_gpu(execute=False) as device:
        call(cupy.ndarray(shape, dtype))
    (launch,) = device.launches
    assert launch.name == name
    for arch in (75, 90, 120):
        compiled = compile_kernel(launch.code, name, arch, launch.options)
        assert (compiled.spill_bytes, compiled.stack_bytes) == (0, 0), arch
