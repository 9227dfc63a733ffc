"""Calls that reach every kind of weights, sum and word size of a weighted fold."""

import cuops
from tests.kernels.cuda.cases import Case, offset_on_device
from tests.patches.reference import call_of, sources
from tests.samples import noise

VARIANTS = {
    "blend_patches": [
        {"u8", "__half", "float"},
        {"u8", "__half", "float"},
        {"float", "double"},
        {"1", "2", "4", "8"},
        {"0", "1"},
    ],
}


def _blend(name, call, dtype_name, weights, tolerance=1e-6, reduce="mean", skip=0):
    def run():
        patches = offset_on_device(noise(sources(call).shape, dtype_name), skip)
        return cuops.fold_patches(
            patches, call.size, weights=weights, reduce=reduce, **call.options
        )

    return Case(name, run, tolerance)


_VOLUME = call_of((19, 21, 40), (0, 1, 2), (6, 6, 16), (3, 3, 8), padding=((0, 2), 0, 0))
_ODD_VOLUME = call_of((19, 21, 37), (0, 1, 2), (6, 6, 16), (3, 3, 8), padding=((0, 2), 0, (8, 3)))
_RGB = call_of((2, 23, 37, 3), (1, 2), (4, 5), 2, padding=1)
_FEATURES = call_of((1, 37, 11, 10), (1, 2), 3, 2, padding=1)
_APART = call_of((7, 2, 6, 3, 9, 2), (0, 2, 4), (2, 3, 2), (1, 2, 1), (2, 1, 3), 1)

CASES = [
    _blend("a volume", _VOLUME, "f4", "gaussian"),
    _blend("a volume off a word", _VOLUME, "f4", "hann", skip=1),
    _blend("a volume, given weights", _VOLUME, "f4", noise(_VOLUME.patch)),
    _blend("a float16 volume", _VOLUME, "f2", "gaussian", 2**-11),
    _blend("a float16 volume, given weights", _VOLUME, "f2", noise(_VOLUME.patch), 2**-11),
    _blend("a volume, weights far apart", _VOLUME, "f4", noise(_VOLUME.patch, "f8") ** 40),
    _blend("an odd volume", _ODD_VOLUME, "f4", "gaussian"),
    _blend("an odd float16 volume, given weights", _ODD_VOLUME, "f2", noise(_VOLUME.patch), 2**-11),
    _blend("RGB bytes", _RGB, "u1", "hann", 1),
    _blend("a feature map, summed", _FEATURES, "f4", "hann", reduce="sum"),
    _blend("three axes apart", _APART, "f4", noise(_APART.patch) - 0.5, reduce="sum"),
]
