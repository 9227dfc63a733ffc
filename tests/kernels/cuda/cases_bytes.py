import contextlib
import math
from unittest import mock

import cuops
from cuops.core.backends import forced_name
from cuops.core.cache import CACHE
from tests.kernels.cuda.cases import Case
from tests.samples import noise

VARIANTS = {"resize_bytes": [{"1", "2", "3", "4"}, {"1"}]}


@contextlib.contextmanager
def without_tensor_cores():
    """As on a card that fails their probe. No program crosses the border in either direction."""
    if forced_name() != "cuda":
        yield
        return
    CACHE.clear()
    try:
        with mock.patch("cuops.kernels.cuda.fused.mma.passes_probe", return_value=False):
            yield
    finally:
        CACHE.clear()


def resize_case(shape, size, method, offset=0):
    def call():
        x = cuops.to_device(noise(offset + math.prod(shape), "u1"))[offset:].reshape(shape)
        return cuops.resize(x, size, method=method, like="pillow-12", axes=(1, 2))

    return Case(f"{list(shape)}+{offset}-{method}-{list(size)}".replace(" ", ""), call)


def permuted_case():
    x = cuops.to_device(noise((2, 60, 301, 3), "u1")).transpose(0, 3, 1, 2)[..., 1:, 2:]
    return cuops.resize(x, (27, 131), like="pillow", axes=(2, 3))


#: For both kernels.
RESIZES = [
    Case("permuted", permuted_case),
    # Windows that overhang the whole array.
    resize_case((1, 2, 3, 1), (1, 1), "cubic", offset=1),
    resize_case((3, 3, 2, 3), (2, 5), "lanczos3", offset=2),
    # A last window that ends with the array, inside a word.
    resize_case((2, 9, 32, 3), (5, 8), "box", offset=1),
    # Columns that grow, and rows that grow beside windows too long for the enlarging kernel.
    resize_case((2, 70, 90, 4), (33, 301), "linear", offset=3),
    resize_case((1, 9, 700, 1), (40, 9), "cubic"),
    # A ring longer than two chunks.
    resize_case((1, 300, 50, 2), (9, 23), "lanczos3"),
    # Several tiles, strips and chunks, with aligned and ragged rows.
    resize_case((2, 131, 1203, 1), (67, 301), "cubic", offset=1),
    resize_case((2, 100, 601, 2), (41, 150), "box"),
    resize_case((2, 100, 400, 4), (21, 70), "hamming"),
    resize_case((2, 150, 400, 3), (75, 200), "cubic"),
    resize_case((2, 151, 701, 3), (31, 83), "lanczos3", offset=3),
]
CASES = [case._replace(call=without_tensor_cores()(case.call)) for case in RESIZES]
