"""Find the first index that names no element of its own window."""

from collections.abc import Callable

from cuops.backends.cuda import driver, sources
from cuops.backends.cuda.arrays import empty
from cuops.backends.cuda.driver import DeviceArray
from cuops.backends.cuda.kernels import kernel, launch, multiprocessors
from cuops.backends.cuda.pooling import pool_shape
from cuops.backends.cuda.pooling.pool_shape import Rows, bits_type, largest_index
from cuops.plans.elements import STORAGE
from cuops.plans.pooling import Unpooling

_FILE = "unpooling.cu"
_BLOCKS_PER_MULTIPROCESSOR = 4  # enough to fill it, and the report stays some 64 KB
_NO_POSITION = 2**64 - 1


def index_check(plan: Unpooling, rows: Rows, element: str) -> Callable[[DeviceArray], None]:
    split = pool_shape.split_packs(rows, "grid", 1)
    threads = pool_shape.block_threads()
    blocks = min(split.blocks, _BLOCKS_PER_MULTIPROCESSOR * multiprocessors())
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
