"""Calls that reach the range reduction and the clamp, in one part and in many."""

import cuops
from cuops.compat import skimage
from tests.kernels.cuda.cases import Case
from tests.samples import noise

VARIANTS = {
    "find_ranges": [{"u8", "float", "double"}, {"1", "4"}],
    "clamp_to_ranges": [{"u8", "float"}, {"1", "4"}],
}


def _batch(dtype, shape, size, tolerance):
    def call():
        x = cuops.to_device(noise(shape, dtype) // 2 if dtype == "u1" else noise(shape, dtype))[1:]
        return cuops.resize(x, size, method="cubic", like="scikit-image")

    return Case(f"{dtype} {shape}", call, tolerance)


def _with_cval():
    x = cuops.to_device(noise((70, 64), "f4"))
    return skimage.resize(
        x, (90, 100), 3, "constant", cval=float(noise((70, 64), "f4").max()) + 0.01
    )


CASES = [
    _batch("u1", (12, 9, 7, 3), (13, 11), 1),
    _batch("f4", (4, 67, 45, 3), (71, 49), 1e-5),
    Case("cval", _with_cval, 1e-5),
]
