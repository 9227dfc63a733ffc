import numpy as np

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import BFLOAT16, noise

_FUSED = {"u8", "__half", "__nv_bfloat16", "float"}
VARIANTS = {
    "resize_ragged": [_FUSED, _FUSED, {"1", "2", "3", "4"}, {"0", "1", "2"}, {"1"}],
    "place_pixels": [{"u8", "i64"}, {"float", "i64"}, {"float", "double"}],
}

_SIZES = [(1, 1), (3, 2), (90, 41), (37, 301), (150, 151)]
_LEVELS = {"rescale": 1 / 255, "mean": 0.45, "std": 0.25}


def _case(name, dtype_name, channels, size, tolerance=0, **options):
    def call():
        images = [cuops.to_device(noise((*hw, channels), dtype_name)) for hw in _SIZES]
        images.append(images[-1][::-2, 1:-2])
        return cuops.preprocess(images, size, flip=np.arange(6) % 2, **options)

    return Case(name, call, tolerance)


def _patches():
    images = [cuops.to_device(noise((*hw, 3), "u1")) for hw in _SIZES[1:]]
    images.append(cuops.to_device(noise((3, 20, 30, 3), "u1")))
    resized = [(12, 12), (36, 24), (12, 132), (24, 24), (12, 24)]
    options = {"merge": 2, "frames": 2, "pad_to": 130, "channel_order": (2, 1, 0)}
    return cuops.preprocess_patches(images, resized, 6, like="pillow", **options)[0]


#: Each passes an edge of its image, but for the fifth.
_CROPS = {
    "boxes": [
        (-2, -1, 3, 2),
        (1, 0, 9, 3),
        (-9, 20, 50, 99),
        (5, -4, 290, 30),
        (7, 9, 140, 100),
        (100, 60, 160, 90),
    ],
    "crop_first": True,
    "pad_value": (10, 200, 77),
}

CASES = [
    _case("placed-exactly", "i8", 5, (9, 140), fit="pad", method="nearest", pad_value=-7),
    _case("placed", "u1", 5, (20, 21), 2e-6, fit="crop", like="opencv", **_LEVELS),
    _case("float16", "f2", 1, (33, 20), 1e-3, method="lanczos3", fit="pad", pad_value=0.25),
    _case("bfloat16", BFLOAT16, 2, (20, 33), 8e-3, method="area", channels_first=True),
    _case("float32", "f4", 3, (40, 130), 1e-6, method="cubic", fit="crop"),
    _case("bytes", "u1", 4, (35, 9), 1, method="gaussian", fit="pad", pad_value=(1, 2, 3, 4)),
    _case("opencv", "u1", 3, (40, 130), like="opencv", fit="pad", pad_value=114),
    _case("opencv-lanczos", "u1", 3, (9, 20), like="opencv", method="lanczos4"),
    _case("torch", "u1", 3, (20, 33), like="torch", method="cubic"),
    _case("torch-float32", "f4", 3, (20, 33), 1e-6, like="torch", method="linear"),
    _case("torch-antialias", "u1", 3, (20, 33), like="torch", method="linear", antialias=True),
    _case("pillow-float32", "f4", 3, (20, 33), like="pillow", method="lanczos"),
    _case("pillow-12", "u1", 3, (40, 130), like="pillow-12", fit="pad", pad_value=114),
    _case("pillow", "u1", 3, (33, 35), 2e-6, like="pillow", channels_first=True, **_LEVELS),
    _case("crops", "u1", 3, (35, 20), like="opencv", channel_order=(1, 2, 0), **_CROPS),
    Case("patches", _patches),
]
