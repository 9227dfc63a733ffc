"""The fused kernels for the shortest spans and for the longest."""

import numpy as np

import cuops
from tests.kernels.cuda.cases import Case, offset_on_device
from tests.samples import BFLOAT16, noise

_FLOATS = {"__half", "__nv_bfloat16", "float"}
_RUNS = {"1", "2", "4", "8"}

VARIANTS = {
    "resize_linear": [_FLOATS | {"u8"}, _FLOATS | {"u8"}, {"float", "double", "int"}, _RUNS],
    "resize_maps": [_FLOATS, _FLOATS, {"2", "4", "6", "8"}, _RUNS],
    "resize_splines": [{"float", "u8"}, {"float", "u8"}],
}


def _case(function, shape, size, dtype, offset=0, **options):
    dtype = np.dtype(dtype)

    def call():
        return function(offset_on_device(noise(shape, dtype), offset), size, axes=(1, 2), **options)

    # Sums agree within rounding, which can tip the last place of a narrow result.
    last_place = {"uint8": 1, "float16": 2.0**-10, "bfloat16": 2.0**-7}.get(dtype.name, 5e-7)
    largest = 1 if function is cuops.resize else 2 * shape[1] * shape[2] / np.prod(size)
    tolerance = 0 if options.get("like") == "pillow" else last_place * largest
    name = f"{function.__name__}-{dtype}{list(shape)}+{offset}-{list(size)}{options or ''}"
    return Case(name.replace(" ", ""), call, tolerance)


_TORCH = {"like": "torch", "method": "bilinear"}

LINEAR = [
    _case(cuops.resize, (2, 37, 100, 3), (101, 232), "u1"),
    _case(cuops.resize, (2, 37, 50, 3), (75, 101), "u1", offset=1),  # the last run is short
    _case(cuops.resize, (2, 20, 25, 3), (40, 50), "u1", like="pillow", method="bilinear"),
    _case(cuops.resize, (30, 20, 20), (40, 40), "f2", **_TORCH),
    _case(cuops.resize, (40, 7, 7), (14, 14), BFLOAT16, **_TORCH),
    _case(cuops.resize, (9, 17, 17), (65, 65), "f4", align_corners=True, **_TORCH),
    _case(cuops.resize, (2, 9, 30, 5), (10, 11), "f4", antialias=False),  # columns that shrink
    _case(cuops.resize, (2, 2, 2), (9, 3), "f4"),
    _case(cuops.resize, (2, 30, 40), (45, 60), "f4", like="scipy", method="linear"),
    _case(cuops.resize, (2, 30, 40), (45, 60), "f4", like="pillow", method="bilinear"),
]
MAPS = [
    _case(cuops.resize_grad, (9, 40, 40), (20, 20), "f2", **_TORCH),
    _case(cuops.resize_grad, (3, 160, 160), (80, 80), "f2", align_corners=True, **_TORCH),
    _case(cuops.resize_grad, (70, 21, 18), (7, 6), BFLOAT16, **_TORCH),
    _case(cuops.resize_grad, (9, 28, 28), (14, 14), "f4", like="torch", method="bicubic"),
    _case(cuops.resize, (9, 29, 255), (11, 130), "f4", antialias=False),
    _case(cuops.resize, (5, 6, 4), (3, 255), "f4", offset=1, antialias=False),  # columns that grow
]
SPLINES = [
    _case(cuops.resize, (1, 66, 300), (99, 452), "f4", like="scipy"),
    _case(cuops.resize, (2, 70, 260, 2), (35, 141), "f4", like="scipy"),
    _case(cuops.resize, (1, 26, 31, 3), (41, 45), "u1", like="scipy"),
]
CASES = LINEAR + MAPS + SPLINES
