"""Calls that cut, add and finish tiles: with shares and with a divisor, and with anchors."""

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import noise
from tests.tiling.reference import identity

_BLENDS = [{"float", "i64"}, {"float", "double"}]
VARIANTS = {"cut_tiles": [{"4", "8"}], "add_tiles": _BLENDS, "finish_tiles": _BLENDS}


def _mapped(name, dtype, shape, tolerance, **options):
    def call():
        x = cuops.to_device(noise(shape, dtype))
        return cuops.map_patches(identity, x, 8, batch=5, pad_mode="reflect", **options)

    return Case(name, call, tolerance)


CASES = [
    _mapped("a volume with a floor", "f4", (5, 11, 6, 10), 1e-6, axes=(1, 2, 3), min_weight=1e-3),
    _mapped("64-bit pixels", "i8", (21, 19, 3), 0),
]
