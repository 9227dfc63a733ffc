"""Max unpooling: one launch, after another that checks the indices if the plan asks for it."""

from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import kernel, launch
from cuops.backends.cuda.pooling import pool_shape
from cuops.backends.cuda.pooling.check import index_check
from cuops.backends.cuda.pooling.pool_shape import Rows, largest_index
from cuops.backends.protocol import Layout, Program
from cuops.plans.pooling import Unpooling

_FILE = "unpooling.cu"


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    rows = pool_shape.as_rows(plan)
    fill = _fill(rows, plan.sums, source, index, target)
    if not plan.check or 0 in index.shape:
        return fill
    check = index_check(plan, rows, index.element)

    def run(values: DeviceArray, indices: DeviceArray, out: DeviceArray) -> None:
        check(indices)
        fill.run(values, indices, out)

    return Program(run)


def _fill(rows: Rows, sums: bool, source: Layout, index: Layout, target: Layout) -> Program:
    part, parts = pool_shape.part_types(source.element, sums=sums)
    index_type = pool_shape.index_type(index.element)
    length = pool_shape.pack_length(rows, source, index, target)
    moves_bits = not sums and parts == 1
    if moves_bits and pool_shape.in_pairs(rows, target, source, index):
        variant = part, index_type, rows.inner.window.size, len(rows.rows)
        function = kernel(_FILE, "max_unpool_pairs", *variant)
        split = pool_shape.split_pairs(rows, "size")
    elif moves_bits and length > 1 and pool_shape.tiles_image(rows):
        variant = part, index_type, length, len(rows.rows)
        function = kernel(_FILE, "max_unpool_tiles", *variant)
        split = pool_shape.split_packs(rows, "grid", length)
    else:
        types = part, parts, int(sums), index_type
        function = kernel(_FILE, "max_unpool", *types, length, len(rows.rows))
        split = pool_shape.split_packs(rows, "size", length)
    block = (pool_shape.block_threads(),)
    return launch(function, (split.blocks,), block, split.shape, largest_index(index.element))
