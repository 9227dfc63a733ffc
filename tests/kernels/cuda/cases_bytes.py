import math

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import noise

VARIANTS = {"resize_bytes": [{"1", "2", "3", "4"}]}


def _resize(shape, size, method, offset=0):
    def call():
        x = cuops.to_device(noise(offset + math.prod(shape), "u1"))[offset:].reshape(shape)
        return cuops.resize(x, size, method=method, like="pillow-12", axes=(1, 2))

    return Case(f"{list(shape)}+{offset}-{method}-{list(size)}".replace(" ", ""), call)


CASES = [
    # Windows that overhang the whole array.
    _resize((1, 2, 3, 1), (1, 1), "cubic", offset=1),
    _resize((3, 3, 2, 3), (2, 5), "lanczos3", offset=2),
    # A last window that ends with the array, inside a word.
    _resize((2, 9, 32, 3), (5, 8), "box", offset=1),
    # Columns that grow, and rows that grow beside windows too long for the enlarging kernel.
    _resize((2, 70, 90, 4), (33, 301), "linear", offset=3),
    _resize((1, 9, 700, 1), (40, 9), "cubic"),
    # A ring longer than two chunks.
    _resize((1, 300, 50, 2), (9, 23), "lanczos3"),
    # Several tiles, strips and chunks, with aligned and ragged rows.
    _resize((2, 131, 1203, 1), (67, 301), "cubic", offset=1),
    _resize((2, 100, 601, 2), (41, 150), "box"),
    _resize((2, 100, 400, 4), (21, 70), "hamming"),
    _resize((2, 150, 400, 3), (75, 200), "cubic"),
    _resize((2, 151, 701, 3), (31, 83), "lanczos3", offset=3),
]
