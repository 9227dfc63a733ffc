"""Taking at the indices, in one launch."""

from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.pooling import pool_shape
from cuops.backends.protocol import Layout, Program
from cuops.plans.pooling import Picking

_FILE = "picking.cu"


def pick(plan: Picking, source: Layout, index: Layout, target: Layout) -> Program:
    rows = pool_shape.as_rows(plan)
    parts = pool_shape.part_types(source.element, sums=plan.sums)
    index_type, axes = pool_shape.index_type(index.element), len(rows.rows)
    if plan.last_only:
        length, function = 1, kernel(_FILE, "pick_last", *parts, index_type, axes)
    else:
        length = pool_shape.pack_length(rows, source, index, target)
        function = kernel(_FILE, "pick", *parts, int(plan.sums), index_type, length, axes)
    split = pool_shape.split_packs(rows, "grid", length)
    block, largest = (pool_shape.block_threads(),), pool_shape.largest_index(index.element)
    return launch(function, (split.blocks,), block, split.shape, largest)
