"""Calls that reach every word size of take and repeat.

The 64-bit index needs 2**31 elements, so tests/resample/test_nearest.py runs its last blocks.
Dry runs in test_long_indices.py compile it.
"""

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import any_bits

_PARAMETERS = [{"1", "2", "4", "8", "16"}, {"int"}]
VARIANTS = {"take": _PARAMETERS, "repeat": _PARAMETERS}

_IMAGES = {
    "RGB rows off a word": ((2, 21, 101, 3), "u1", (1, 2)),
    "channels first": ((2, 3, 11, 152), "f2", (2, 3)),
    "float RGB": ((2, 19, 50, 3), "f4", (1, 2)),
    "a volume": ((5, 7, 41), "f8", (0, 1, 2)),
    "axes apart": ((7, 3, 23, 8), "f4", (0, 2)),
}


def _cases(name, shape, dtype, axes):
    def image():
        return cuops.to_device(any_bits((shape[0] + 1, *shape[1:]), dtype))[1:]

    size = [3 * shape[axis] // 2 for axis in axes]
    yield Case(f"repeat {name}", lambda: cuops.upsample_nearest(image(), 2, axes=axes))
    yield Case(
        f"take {name}",
        lambda: cuops.scale_and_translate(image(), size, 1.3, 2, method="nearest", axes=axes),
    )


CASES = [case for name, image in _IMAGES.items() for case in _cases(name, *image)]
