"""Views that reach every word size of the strided copy."""

import numpy as np

import cuops
from tests.kernels.cuda.cases import Case
from tests.samples import any_bits

VARIANTS = {"copy_strided": [{"1", "2", "4", "8", "16"}]}


def reading(name, shape, dtype, view):
    return Case(name, lambda: cuops.to_numpy(view(cuops.to_device(any_bits(shape, dtype)))))


def into_a_view():
    whole = cuops.to_device(np.zeros((40, 90, 4), "u1"))
    cuops.upsample_nearest(cuops.to_device(any_bits((20, 44, 3), "u1")), 2, out=whole[::-1, 2:, 1:])
    return whole


CASES = [
    reading("cropped RGB", (33, 47, 3), "u1", lambda x: x[1:, 1:-1]),
    reading("channels first", (2, 19, 23, 3), "f2", lambda x: x.transpose(0, 3, 1, 2)),
    reading("flipped", (37, 61), "f4", lambda x: x[::-1, ::-1]),
    reading("every second pixel", (41, 61, 2), "f4", lambda x: x[:, ::2]),
    reading("cropped RGBA", (35, 45, 4), "f4", lambda x: x[2:, 3:]),
    reading("more axes than one launch takes", (2,) * 10, "f4", lambda x: x.T),
    Case("into a view", into_a_view),
]
