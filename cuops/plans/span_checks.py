"""Checks for the arguments of `Spans`."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuops.plans.base import AXIS_LIMIT


def as_tables(
    starts: ArrayLike, weights: ArrayLike, input_size: Any
) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The arguments as arrays of the right shapes, uncopied, and an int."""
    for name, value in ("starts", starts), ("weights", weights), ("input_size", input_size):
        if _is_lazy(value):
            raise TypeError(f"{name} must hold its values now, got a Dask array; compute it first")
    if isinstance(input_size, bool) or not _is_whole(input_size):
        raise TypeError(f"input_size must be a whole number, got {input_size!r}")
    input_size = operator.index(input_size)
    if not 1 <= input_size < AXIS_LIMIT:
        raise ValueError(f"input_size must be at least 1 and under 2**31, got {input_size}")
    starts = _table("starts", starts, 1, "iu", "whole numbers")
    weights = _table("weights", weights, 2, "biuf", "real numbers")
    if len(weights) != len(starts):
        raise ValueError(
            f"weights must have a row for each of the {len(starts)} starts, got {len(weights)}"
        )
    return starts, weights, input_size


def checked_copies(
    starts: NDArray[Any], weights: NDArray[Any], input_size: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    if starts.min() < 0 or starts.max() >= input_size:
        raise ValueError(
            f"starts must lie from 0 to {input_size - 1}, got {starts.min()} to {starts.max()}"
        )
    starts, weights = starts.astype(np.int32), weights.astype(np.float64)
    if not np.isfinite(weights).all():
        raise ValueError("weights must be finite, got NaN or infinity")
    if weights[np.arange(weights.shape[1]) >= input_size - starts[:, None]].any():
        raise ValueError(f"weights must be zero where a span runs past input_size, {input_size}")
    return starts, weights


def _is_whole(value: Any) -> bool:
    try:
        operator.index(value)  # an array of any dtype and shape has `__index__`
    except TypeError:
        return False
    return True


def _is_lazy(value: object) -> bool:
    """Whether converting `value` would compute it."""
    if isinstance(value, list | tuple):
        return not {int, float}.issuperset(map(type, value)) and any(map(_is_lazy, value))
    return hasattr(value, "__dask_graph__")


def _table(name: str, values: ArrayLike, rank: int, kinds: str, wanted: str) -> NDArray[Any]:
    try:
        table = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a {rank}-D table on the host: {error}") from None
    if table.ndim != rank or table.size == 0:
        raise ValueError(f"{name} must be {rank}-D and not empty, got shape {table.shape}")
    if table.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold {wanted}, got {table.dtype}")
    return table
