"""Two taps along each axis, columns first, in registers, by cuda_src/resize_linear.cu."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Program
from cuops.core.dtypes import FLOATS, STORAGE
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import Images
from cuops.kernels.cuda.launch import access_bytes, fills_device, kernel, launch
from cuops.resample.primitives import Band

_FILE = "resize_linear.cu"
_RUN_BYTES = 32  # of sums
_STRIP_ROWS = (
    64,
    32,
    16,
    8,
)  # long strips filter the fewest rows twice; short ones fill the device
_MOST_BYTE_GAIN = 1.0005  # in each pass, 255 times this still rounds to 255


def enlarge_linear(images: Images) -> Program | None:
    rows, columns, stage = images.rows, images.columns, images.stage
    if (rows.taps, columns.taps) != (2, 2) or rows.output_size < rows.input_size:
        return None
    if (rows.starts[1:] < rows.starts[:-1]).any():
        return None
    if stage.c_types == ("u8", "u8", "float") and (
        stage.rounding.ties_away or not _blends(rows) or not _blends(columns)
    ):
        return None
    inputs = columns.starts[:, None] + np.arange(2, dtype=np.int32)
    weights = columns.weights.copy()
    if stage.source.dtype_name in FLOATS and not _replace_zeros(inputs, weights):
        return None

    item = STORAGE[stage.target.dtype_name].itemsize
    widest = access_bytes(stage.target.alignment, images.target.pitch * item) // item
    run = min(max(widest, 1), _RUN_BYTES // weights.itemsize)
    lanes = ceil_div(images.target.pitch, max(run, sources.constant(_FILE, "LEAST_ELEMENTS")))
    threads = sources.constant(_FILE, "LINEAR_THREADS")
    for most_rows in _STRIP_ROWS:
        strips = ceil_div(rows.output_size, most_rows)
        blocks = ceil_div(strips * images.batch * lanes, threads)
        if fills_device(blocks):
            break
    if blocks * threads >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "LinearShape",
        **images.reading_fields(),
        lanes=lanes,
        images=images.batch,
        strips=strips,
        strip_rows=ceil_div(rows.output_size, strips),
    )
    row_ends = np.bincount(rows.starts).cumsum(dtype=np.int32)
    function = kernel(_FILE, "resize_linear", *stage.c_types, run)
    tables = inputs, weights, rows.starts, row_ends, rows.weights
    return launch(function, (blocks,), (threads,), *tables, shape)


def _blends(band: Band) -> bool:
    """Whether every sum lies between 0 and its largest input, so that bytes need no clamp."""
    first, second = band.weights.T
    return bool(band.weights.min() >= 0 and (first + second).max() <= _MOST_BYTE_GAIN)


def _replace_zeros(inputs: NDArray[Any], weights: NDArray[Any]) -> bool:
    """Make each tap of zero weight read its partner's input, under a weight too small to count.

    No finite sum changes by a bit, and an infinity stays one. False if a partner is too small too.
    """
    limits = np.finfo(weights.dtype)
    outputs, taps = np.nonzero(np.abs(weights) < limits.tiny)  # which a GPU may take for zero
    partners = weights[outputs, 1 - taps]
    inputs[outputs, taps] = inputs[outputs, 1 - taps]
    # Added first, even so small a product would break a tie inside the partner's multiply-add.
    weights[outputs, 0], weights[outputs, 1] = partners, np.copysign(limits.tiny, partners)
    return bool((np.abs(partners) > 8 * limits.tiny / limits.eps).all())
