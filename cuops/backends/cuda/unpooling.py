"""Max unpooling: one launch, after another that checks the indices if the plan asks for it."""

from collections.abc import Callable

from cuops.backends.cuda import driver, pool_shape, sources
from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import kernel, launch, multiprocessors
from cuops.backends.cuda.pool_shape import Rows, bits_type, largest_index
from cuops.backends.protocol import Layout, Program
from cuops.plans.elements import STORAGE
from cuops.plans.pooling import Unpooling

_FILE = "unpooling.cu"
_CHECK_BLOCKS_PER_MULTIPROCESSOR = 4  # enough to fill it, and the report stays some 64 KB
_NO_POSITION = 2**64 - 1


def max_unpool(plan: Unpooling, source: Layout, index: Layout, target: Layout) -> Program:
    rows = pool_shape.as_rows(plan)
    fill = _fill(rows, plan.sums, source, index, target)
    if not plan.check or 0 in index.shape:
        return fill
    check = _check(plan, rows, index.element)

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


def _check(plan: Unpooling, rows: Rows, element: str) -> Callable[[DeviceArray], None]:
    split = pool_shape.split_packs(rows, "grid", 1)
    threads = pool_shape.block_threads()
    blocks = min(split.blocks, _CHECK_BLOCKS_PER_MULTIPROCESSOR * multiprocessors())
    warps = blocks * threads // sources.constant(_FILE, "WARP")
    function = kernel(_FILE, "find_bad_indices", bits_type(element), len(rows.rows))
    find = launch(function, (blocks,), (threads,), split.shape, largest_index(element))

    def check(indices: DeviceArray) -> None:
        report = empty((warps, 2), STORAGE["uint64"])
        find.run(indices, report)
        found = driver.download(report)
        position, bits = found[found[:, 0].argmin()]
        if position != _NO_POSITION:
            raise plan.bad_index(int(bits.astype(element)), int(position))

    return check
