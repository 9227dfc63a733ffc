"""Calls that reach every element type and formula of the four-corner blend.

The 64-bit index needs 2**31 elements, so tests/compat/test_tflite_resize.py runs its last blocks.
Dry runs in test_long_indices.py compile it.
"""

import cuops
from cuops.compat import tflite
from tests.kernels.cuda.cases import Case
from tests.samples import noise

VARIANTS = {"blend_corners": [{"u8", "i8", "u16", "i16"}, {"0", "1", "2", "3", "4", "5"}, {"int"}]}


def _case(dtype, variant, size):
    def call():
        x = cuops.to_device(noise((3, 29, 67, 3), dtype))[1:]
        return tflite.resize_bilinear(x, size, half_pixel_centers=True, variant=variant)

    return Case(f"{dtype} {variant}", call)


def _opencv_case(dtype, method, size):
    def call():
        x = cuops.to_device(noise((3, 29, 67, 3), dtype))[1:]
        return cuops.resize(x, size, method=method, like="opencv")

    return Case(f"{dtype} {method}", call)


CASES = [
    _case("uint8", "reference", (41, 101)),
    _case("uint8", "optimized", (19, 128)),
    _case("int8", "xnnpack", (45, 31)),
    _case("int16", "optimized", (37, 99)),
    _opencv_case("uint8", "linear", (43, 103)),
    _opencv_case("int8", "linear-exact", (17, 90)),
    _opencv_case("uint16", "linear-exact", (47, 33)),
]
