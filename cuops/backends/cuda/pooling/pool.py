"""Max pooling with argmax, in one launch."""

import numpy as np

from cuops.backends.cuda import sources
from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.pooling import pool_shape
from cuops.backends.cuda.pooling.pool_shape import bits_type
from cuops.backends.protocol import Layout, Program
from cuops.plans.pooling import INFINITY_BITS, Pooling

_FILE = "pooling.cu"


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
    function = kernel(_FILE, name, *types, width, len(rows.rows))
    order = np.uint64(_order(element))
    return launch(function, (split.blocks,), (pool_shape.block_threads(),), split.shape, order)


def _order(element: str) -> int:
    """What the kernel needs to rank the element's bits."""
    if element in INFINITY_BITS:
        return INFINITY_BITS[element]
    if element == "bool":
        return sources.constant(_FILE, "BOOL_ORDER")
    return -int(np.iinfo(element).min) if element.startswith("int") else 0
