"""Checks for the indices of pooling: their array, their convention and their dtype."""

from typing import Any

import numpy as np

from cuops.arrays import Array, as_array, named_element
from cuops.ops.arguments import one_of
from cuops.plans.base import Shape
from cuops.plans.elements import INTEGERS
from cuops.plans.pooling import INDEX_CONVENTIONS, index_count
from cuops.plans.windows import Window
from cuops.run import check_together

_LARGEST = {element: int(np.iinfo(element).max) for element in INTEGERS}


def values_and_indices(
    name: str, values: object, indices: object, indices_name: str = "indices"
) -> tuple[Array, Array]:
    """Both as arrays of one kind, device and shape. `name` is the argument that gave `values`."""
    first, second = as_array(name, values), as_array(indices_name, indices)
    check_together(indices_name, second, name, first)
    if second.shape != first.shape:
        raise ValueError(
            f"{indices_name} must have the shape of {name}, {first.shape}, got {second.shape}"
        )
    return first, second


def index_convention(
    index: str, axes: tuple[int, ...], windows: tuple[Window, ...], shape: Shape
) -> str:
    index = one_of("index", index, INDEX_CONVENTIONS)
    if index == "sample" and axes[0] == 0:
        raise ValueError(
            f"index='sample' needs a batch as the first axis, but that of shape {shape} is "
            "spatial; use index='flat' for a single image"
        )
    if index == "window" and index_count(shape, axes, windows, index) > _LARGEST["int64"]:
        raise ValueError(
            "window must hold fewer than 2**63 elements under index='window', got "
            f"{tuple(window.taps for window in windows)} on axes {axes}; use index='spatial'"
        )
    return index


def index_element_for(index_dtype: Any, index: str, count: int) -> str:
    if index_dtype is None:
        element = "int32" if index == "window" else "int64"
    elif (element := named_element("index_dtype", index_dtype)) not in INTEGERS:
        raise TypeError(f"index_dtype must be an integer dtype, got {element}")
    if count - 1 > _LARGEST[element]:
        raise ValueError(
            f"index_dtype must hold {count - 1}, the largest index under index={index!r}, "
            f"got {element}"
        )
    return element
