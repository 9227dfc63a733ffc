"""Max pooling with argmax, in one launch."""

import numpy as np

from cuops.backends.cuda import pool_shape
from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.pool_shape import bits_type
from cuops.backends.protocol import Layout, Program
from cuops.plans.pooling import INFINITY_BITS, Pooling


def max_pool(plan: Pooling, source: Layout, values: Layout, indices: Layout) -> Program:
    rows = pool_shape.as_rows(plan)
    if pool_shape.in_pairs(rows, source, values, indices):
        name, width = "max_pool_pairs", rows.inner.window.size
        split = pool_shape.split_pairs(rows, "grid")
    else:
        name, width = "max_pool", pool_shape.pack_length(rows, source, values, indices)
        split = pool_shape.split_packs(rows, "grid", width)
    element = source.element
    types = bits_type(element), int(element in INFINITY_BITS), bits_type(indices.element)
    function = kernel("pooling.cu", name, *types, width, len(rows.rows))
    order = np.uint64(INFINITY_BITS.get(element) or _sign_bit(element))
    return launch(function, (split.blocks,), (pool_shape.block_threads(),), split.shape, order)


def _sign_bit(element: str) -> int:
    return -int(np.iinfo(element).min) if element.startswith("int") else 0
