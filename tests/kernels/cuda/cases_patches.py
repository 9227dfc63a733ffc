"""Calls that reach every kernel and word size of extracting and folding.

The 64-bit index needs 2**31 elements, so tests/patches/test_large.py runs its last blocks.
Dry runs in test_long_indices.py compile it.
"""

import math

import cuops
from tests.kernels.cuda.cases import Case, offset_on_device
from tests.patches.reference import call_of, sources
from tests.samples import BFLOAT16, any_bits, noise

_WORDS = {"1", "2", "4", "8", "16"}
VARIANTS = {
    "extract_words": [_WORDS, {"u32"}, {"0", "1"}],
    "extract_runs": [{"1", "2", "4"}, {"0", "1"}],
    "extract_tiles": [{"1", "2", "4"}, {"0", "1"}],
    "place_patches": [_WORDS],
    "fold_patches": [
        {"u8", "__half", "__nv_bfloat16", "float"},
        {"u8", "int", "__half", "__nv_bfloat16", "float"},
        {"float", "double"},
        {"1", "2", "4", "8"},
    ],
}


def _extract(name, call, dtype, skip=0, **options):
    def run():
        x = offset_on_device(any_bits(call.shape, dtype), skip)
        shape = sources(call).shape
        out = offset_on_device(noise(math.prod(shape), dtype).reshape(shape), skip)
        return cuops.extract_patches(x, call.patch, pad_value=3, out=out, **call.options, **options)

    return Case(f"extract {name}", run)


def _fold(name, call, dtype_name, skip=0, **options):
    def run():
        patches = offset_on_device(noise(sources(call).shape, dtype_name), skip)
        return cuops.fold_patches(patches, call.size, **call.options, **options)

    return Case(f"fold {name}", run)


_RGB = call_of((2, 23, 37, 3), (1, 2), 3, padding=1)
_PLANES = call_of((2, 3, 21, 19), (2, 3), 3, padding=1)
_FEATURES = call_of((1, 37, 11, 16), (1, 2), 3, 2, padding=1)
_SPARSE = call_of((3, 200, 201), (1, 2), 3, 9, padding=1)
_APART = call_of((7, 2, 6, 3, 9, 2), (0, 2, 4), (2, 3, 2), (1, 2, 1), (2, 1, 3), 1)
_TILES = call_of((70, 48, 3), (0, 1), 32, 16, padding=16)
_ODD_PHOTO = call_of((71, 83, 3), (0, 1), 64, 37, padding=(21, 25))
_ODD_VOLUME = call_of((2, 19, 33, 43), (1, 2, 3), (17, 16, 32), (9, 15, 13), padding=(1, 0, 11))
_ODD_TILES = call_of((2, 21, 37, 3), (1, 2), 16, 8, padding=((0, 3), (8, 3)))
_SIZES = ("u1", "u2", "u4", "u8", "c16")

CASES = [
    _extract("RGB bytes off a word", _RGB, "u1", skip=1),
    _extract("RGB floats", _RGB, "f4", skip=3),
    _extract("rows wider than a tile", call_of((4, 701, 3), (0, 1), 3, padding=1), "u1"),
    _extract("channels first", _PLANES, "f2"),
    _extract("a feature map", _FEATURES, "f4"),
    _extract("three axes apart, tiled", _APART, "u1"),
    _extract("three axes apart, by words", _APART, "f8", skip=1),
    *[_extract(f"sparse {dtype}", _SPARSE, dtype) for dtype in _SIZES],
    _extract("large tiles of an odd photo", _ODD_PHOTO, "u1"),
    _extract("large tiles of an odd volume", _ODD_VOLUME, "f2"),
    _extract("large tiles of an odd photo, reflected", _ODD_PHOTO, "f4", pad_mode="reflect"),
    _extract("RGB bytes, reflected", _RGB, "u1", skip=1, pad_mode="reflect"),
    _extract("RGB floats, symmetric", _RGB, "f4", pad_mode="symmetric"),
    _extract("channels first, edge", _PLANES, "f2", pad_mode="edge"),
    _extract("a feature map, reflected", _FEATURES, "f4", pad_mode="reflect"),
    _extract("three axes apart, reflected", _APART, "u1", pad_mode="reflect"),
    _extract("words across RGB pixels, reflected", _TILES, "u1", pad_mode="reflect"),
    *[_extract(f"sparse {dtype}, edge", _SPARSE, dtype, pad_mode="edge") for dtype in _SIZES],
    *[
        _fold(f"sparse {dtype}", call_of((2, 29, 71), (1, 2), 3, 4, 1, 1), dtype)
        for dtype in _SIZES
    ],
    _fold("RGB bytes, mean", _RGB, "u1", reduce="mean"),
    _fold("RGB bytes into int32", _RGB, "u1", dtype="i4"),
    _fold("channels first", _PLANES, BFLOAT16),
    _fold("a feature map", _FEATURES, "f4"),
    _fold("a feature map off a word", _FEATURES, "f4", skip=1),
    _fold("a float16 feature map, mean", _FEATURES, "f2", reduce="mean"),
    _fold("tiles of an odd photo", _ODD_TILES, "f4"),
    _fold("tiles of an odd float16 photo, mean", _ODD_TILES, "f2", reduce="mean"),
    _fold("three axes apart", _APART, "f4"),
]
