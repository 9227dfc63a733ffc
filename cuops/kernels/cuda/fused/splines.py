"""Long spans with sums in double, rows first, by cuda_src/resize_splines.cu."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cuops.core.backends import Program
from cuops.core.shapes import AXIS_LIMIT, ceil_div
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.fused.stages import Images
from cuops.kernels.cuda.launch import holds_fours, kernel, launch
from cuops.resample.primitives import Band

_FILE = "resize_splines.cu"
_LEAST_TAPS = 24  # with fewer, too many of a window's weights are zero
_LONGEST_WINDOW = 160  # a longer one would leave a tile little but its halo
_MOST_CHANNELS = 4  # a block takes one, so more would waste most of each sector


class _Windows(NamedTuple):
    """The inputs that each group of outputs reads."""

    starts: NDArray[np.int32]
    taps: int

    @classmethod
    def of(cls, band: Band) -> "_Windows":
        low, high = band.windows(_constant("SPLINE_GROUP"))
        taps = int((high - low).max())
        return cls(np.minimum(low, band.input_size - taps).astype(np.int32), taps)

    def weights(self, band: Band) -> NDArray[Any]:
        """As ``[group, tap, output]``. Each span is copied whole, with no index for each tap."""
        size = _constant("SPLINE_GROUP")
        dense = np.zeros((len(self.starts), self.taps, size), band.weights.dtype)
        groups, places = np.divmod(np.arange(band.output_size), size)
        spans = sliding_window_view(dense, band.taps, axis=1, writeable=True)
        spans[groups, band.starts - self.starts[groups], places] = band.weights
        return dense


def _constant(name: str) -> int:
    return sources.constant(_FILE, name)


def resample_splines(images: Images) -> Program | None:
    rows, columns, stage = images.rows, images.columns, images.stage
    if rows.weights.dtype != np.float64 or images.channels > _MOST_CHANNELS:
        return None
    if min(rows.taps, columns.taps) < _LEAST_TAPS:
        return None
    down, across = _Windows.of(rows), _Windows.of(columns)
    if max(down.taps, across.taps) > _LONGEST_WINDOW:
        return None
    tile_groups, origins, tile_columns = _tiles(across, columns.input_size)
    strips = ceil_div(rows.output_size, _constant("SPLINE_ROWS"))
    blocks = images.batch * strips * len(origins) * images.channels
    if blocks >= AXIS_LIMIT:
        return None

    shape = sources.record(
        _FILE,
        "SplineShape",
        **images.reading_fields(),
        tiles=len(origins),
        strips=strips,
        lanes=ceil_div(tile_columns, _constant("LINES")),
        tile_columns=tile_columns,
        tile_groups=tile_groups,
        row_taps=down.taps,
        column_taps=across.taps,
        aligned_target=images.channels == 1 and holds_fours(stage.target, images.target.pitch),
    )
    function = kernel(_FILE, "resize_splines", *stage.c_types[:2])
    tables = down.starts, down.weights(rows), origins, across.starts, across.weights(columns)
    shared_bytes = _constant("SPLINE_ROWS") * (tile_columns | 1) * rows.weights.itemsize
    block = (_constant("SPLINE_THREADS"),)
    return launch(function, (blocks,), block, *tables, shape, shared_bytes=shared_bytes)


def _tiles(windows: _Windows, width: int) -> tuple[int, NDArray[np.int32], int]:
    """The most groups whose windows fit a tile, each tile's first column, and its columns."""
    starts = windows.starts

    def reach(groups: int) -> tuple[NDArray[np.int32], int]:
        firsts = np.arange(0, len(starts), groups)
        origins = np.minimum.reduceat(starts, firsts)
        return origins, int((np.maximum.reduceat(starts, firsts) - origins).max()) + windows.taps

    fitting, too_many = 1, len(starts) + 1
    while too_many - fitting > 1:
        groups = (fitting + too_many) // 2
        if reach(groups)[1] <= _constant("SPLINE_COLUMNS"):
            fitting = groups
        else:
            too_many = groups
    origins, columns = reach(fitting)
    return fitting, np.minimum(origins, width - columns), columns
