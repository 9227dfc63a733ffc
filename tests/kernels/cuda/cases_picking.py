"""Calls that reach every variant of the kernels that take at the indices."""

import math

import numpy as np

from cuops import max_pool_with_argmax, to_device, use_backend
from cuops.core.windows import Window, slide
from cuops.pooling.plan import CellUnpool, MaxUnpool
from tests.kernels.cuda.cases import Case
from tests.kernels.cuda.cases_pooling import AXES, BITS, FLOAT_INDICES
from tests.pooling.indexed import derivative
from tests.samples import BFLOAT16, any_bits, noise

MOVED = {"u16", "u32", "u64"}
SUMMED = {"__half", "__nv_bfloat16", "float", "double"}

VARIANTS = {
    "pick": [
        MOVED | SUMMED,
        {"1", "2"},
        {"0", "1"},
        BITS | FLOAT_INDICES,
        {"1", "2", "4", "8"},
        AXES,
    ],
    "pick_last": [MOVED, {"1", "2"}, BITS, AXES],
}


def unpooling_transposed(reduce, shape, axes, dtype, index_dtype, index, offset=0):
    """Overlapping windows with padding. Every seventh index has random bits."""

    def call():
        options = {"stride": 2, "padding": 1, "axes": axes, "index": index}
        with use_backend("numpy"):
            _, indices = max_pool_with_argmax(noise(shape), 3, index_dtype=index_dtype, **options)
        indices.flat[::7] = noise(indices.shape, index_dtype).flat[::7]
        windows = tuple(slide(shape[axis], 3, 2, 1, (1, 1)) for axis in axes)
        request = MaxUnpool(axes, windows, np.dtype(dtype).name, index, reduce, False)
        tangent = to_device(any_bits((math.prod(shape) + offset,), dtype))[offset:].reshape(shape)
        return derivative(request, indices.shape, tangent, to_device(indices), transposed=True)

    return Case(f"{reduce} of {np.dtype(dtype).name} {shape} by {index} {index_dtype}", call)


def cells_transposed(dtype, index_dtype, stride):
    """Cells wider than the kernel add their terms, which are whole so that sums are exact."""

    def call():
        shape, cells = (2, 9, 7, 4), [Window(stride * n, stride, stride, 1, 0, n) for n in (9, 7)]
        request = CellUnpool((1, 2), tuple(cells), np.dtype(dtype).name, (2, 2))
        parts = noise((2, *request.results(shape)[0][0]), "u1") // 4
        tangent = parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]
        arrays = tangent.astype(dtype), (noise(shape) * 9 - 1.5).astype(index_dtype)
        return derivative(request, shape, *map(to_device, arrays), transposed=True)

    names = np.dtype(dtype).name, np.dtype(index_dtype).name
    return Case(f"cells of {stride} of {names[0]} by {names[1]}", call)


LAYOUTS = [
    ((2, 13, 11, 64), (1, 2), BFLOAT16, "i1", "window"),
    ((9, 31, 24), (1, 2), "f4", "i8", "spatial"),
    ((2, 13, 16, 8), (1, 2), "f4", "u4", "flat", 1),
    ((5, 40, 12), (1,), "f4", "i4", "flat"),
    ((2, 7, 9, 8, 6), (1, 2, 3), "c8", "u2", "sample"),
    ((2, 4, 2, 5, 2, 7, 6), (1, 3, 5), "c16", "u8", "flat"),
]

CASES = [
    *[unpooling_transposed(reduce, *layout) for reduce in ("sum", "last") for layout in LAYOUTS],
    cells_transposed("f4", "f4", 2),
    cells_transposed("f2", "f2", 3),
    cells_transposed(BFLOAT16, BFLOAT16, 3),
    cells_transposed("c8", "f8", 3),
    cells_transposed("f8", "i4", 3),
]
