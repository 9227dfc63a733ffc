"""The four-corner blend of integers."""

import math

import numpy as np
from numpy.typing import NDArray

from cuops.core.backends import Layout, Program
from cuops.core.dtypes import STORAGE
from cuops.kernels.cuda import sources
from cuops.kernels.cuda.launch import C_TYPES, kernel, launch, row_launch
from cuops.resample.primitives import Corners, TapPairs

_FILE = "corners.cu"


def blend_corners(plan: Corners, source: Layout, target: Layout) -> Program:
    y_axis, x_axis = plan.axes
    columns, source_columns = math.prod(target.shape[x_axis:]), math.prod(source.shape[x_axis:])
    grid, block, rows, index = row_launch(
        math.prod(target.shape[:x_axis]),
        columns,
        pitch=columns,
        window=sources.constant(_FILE, "CORNER_WINDOW"),
        alignment=target.alignment // STORAGE[target.dtype_name].itemsize,
        source_columns=source_columns,
    )
    shape = sources.record(
        _FILE,
        "CornerShape",
        rows=rows,
        height=target.shape[y_axis],
        between=math.prod(target.shape[y_axis + 1 : x_axis]),
        channels=math.prod(target.shape[x_axis + 1 :]),
        source_height=source.shape[y_axis],
        source_columns=source_columns,
        weight_bits=plan.weight_bits,
    )
    formula = sources.constant(_FILE, plan.formula.upper())
    function = kernel(_FILE, "blend_corners", C_TYPES[source.dtype_name], formula, index)
    return launch(function, grid, block, shape, _table(plan.rows), _table(plan.columns))


def _table(taps: TapPairs) -> NDArray[np.int32]:
    return np.stack([field.view(np.int32) for field in taps], axis=1)
