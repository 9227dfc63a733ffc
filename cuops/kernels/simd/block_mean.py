"""The means of blocks, by simd_src/block_mean.cpp."""

import math

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import INTEGERS, STORAGE
from cuops.kernels.simd import launch, means
from cuops.kernels.simd.gather import work_of
from cuops.kernels.simd.launch import DTYPES
from cuops.resample.reductions import BlockMean

_STAGE_BYTES = 512 << 10  # as in block_mean.cpp
_MOST_COLUMNS = 8192  # of a block, so that the scratch holds the rows of sums


def block_mean(plan: BlockMean, *layouts: Layout) -> Program | None:
    source, target = layouts[0], layouts[len(layouts) // 2]
    names = source.dtype_name, target.dtype_name
    if len(plan.axes) > 3 or 0 in target.shape or not all(name in DTYPES for name in names):
        return None
    parts = means.parts_of(target.shape, plan.axes)
    factors = [dict(zip(plan.axes, plan.factors, strict=True)).get(axis, 1) for axis in parts]
    slices, _, columns, _ = factors
    sums = _sums(*names, math.prod(factors))
    layer_bytes = slices * (9 * max(columns, means.WIDE) + 128)
    if sums is None or columns > _MOST_COLUMNS or layer_bytes > _STAGE_BYTES:
        return None
    fields = (
        launch.job(*[DTYPES[name] for name in (*names, sums)], *factors),
        means.validity_fields(plan.validity, *names),
        means.volume_fields(parts, plan.validity),
    )
    return launch.program("block_mean", b"".join(fields), work_of(source, target))


def _sums(source: str, target: str, count: int) -> str | None:
    """The float in which to add, or None if neither makes a mean of integers exact.

    A quotient that is not a tie lies at least 1 / (2 count) from one, which the float must resolve.
    """
    if source not in INTEGERS or target not in INTEGERS:
        return "float64"
    largest = count << 8 * STORAGE[source].itemsize
    if largest <= 2**23 and STORAGE[target].itemsize < 4:
        return "float32"
    return "float64" if largest <= 2**52 else None
