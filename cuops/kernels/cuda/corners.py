"""The four-corner blend of integers."""

import math

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.launch import C_TYPES, kernel, launch, row_launch
from cuops.kernels.cuda.views import as_runs, axis_runs
from cuops.resample.primitives import Corners, TapPairs

_FILE = "corners.cu"


def blend_corners(plan: Corners, source: Layout, target: Layout) -> Program | None:
    y_axis, x_axis = plan.axes
    axes = axis_runs(source)
    images, between = as_runs(axes[:y_axis], 2), as_runs(axes[y_axis + 1 : x_axis], 1)
    channels = as_runs(axes[x_axis + 1 :], 1)
    if not (images and between and channels):
        return None
    columns = math.prod(target.shape[x_axis:])
    grid, block, rows, index = row_launch(
        math.prod(target.shape[:x_axis]),
        columns,
        pitch=columns,
        window=sources.constant(_FILE, "CORNER_WINDOW"),
        alignment=target.alignment // STORAGE[target.dtype_name].itemsize,
        source_columns=abs(axes[x_axis].reach) + abs(channels[0].reach),
    )
    shape = sources.record(
        _FILE,
        "CornerShape",
        rows=rows,
        planes=images[1].size,
        height=target.shape[y_axis],
        between=between[0].size,
        channels=channels[0].size,
        image_stride=images[0].stride,
        plane_stride=images[1].stride,
        row_stride=axes[y_axis].stride,
        between_stride=between[0].stride,
        pixel_stride=axes[x_axis].stride,
        channel_stride=channels[0].stride,
        weight_bits=plan.weight_bits,
    )
    formula = sources.constant(_FILE, plan.formula.upper())
    function = kernel(_FILE, "blend_corners", C_TYPES[source.dtype_name], formula, index)
    return launch(function, grid, block, shape, _table(plan.rows), _table(plan.columns))


def _table(taps: TapPairs) -> NDArray[np.int32]:
    return np.stack([field.view(np.int32) for field in taps], axis=1)
