"""Calls that reach the kernels for patches whose starts come from a table."""

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import any_bits, noise

VARIANTS = {
    "extract_uneven_words": [{"4", "16"}, {"u32"}, {"0", "1"}],
    "extract_uneven_runs": [{"1", "4"}, {"0", "1"}],
    "fold_uneven": [{"u8", "float", "double"}, {"u8", "float", "double"}, {"float", "double"}],
}


def _extract(name, shape, dtype, patch, **options):
    def run():
        return cuops.extract_patches(cuops.to_device(any_bits(shape, dtype)), patch, **options)

    return Case(f"extract {name}", run)


def _fold(name, shape, dtype, size, tolerance=0, **options):
    def run():
        return cuops.fold_patches(cuops.to_device(noise(shape, dtype)), size, **options)

    return Case(f"fold {name}", run, tolerance)


_FLUSH, _SPREAD = {"stride": 8, "padding": "flush"}, {"stride": 7.5, "padding": "spread"}
_APART = {"stride": (2, 3, 2), "dilation": (2, 1, 3), "padding": "flush", "axes": (0, 2, 4)}
_VOLUME, _TILES = (19, 27, 45), (2, 3, 5, 16, 16, 16)

CASES = [
    _extract("an odd volume", _VOLUME, "f4", (16, 16, 16), **_FLUSH),
    _extract("a low photo, reflected", (11, 251, 3), "u1", 16, pad_mode="reflect", **_SPREAD),
    _extract("a feature map", (1, 37, 21, 4), "f4", 9, **_SPREAD),
    _extract("words across pixels", (37, 44), "f4", 16, **_FLUSH),
    _extract("three axes apart", (8, 2, 2, 3, 9, 3), "f4", (2, 3, 2), pad_mode="edge", **_APART),
    _fold("an odd volume", _TILES, "f4", _VOLUME, **_FLUSH),
    _fold(
        "a volume, blended", _TILES, "f4", _VOLUME, 1e-6, reduce="mean", weights="hann", **_SPREAD
    ),
    _fold("RGB bytes, mean", (3, 12, 16, 16, 3), "u1", (27, 97), reduce="mean", **_SPREAD),
    _fold("a long signal", (300, 16), "f8", 2403, 1e-14, weights=noise(16), **_FLUSH),
    _fold("three axes apart", (4, 2, 1, 3, 4, 2, 3, 2, 3), "f4", (8, 2, 9), **_APART),
]
