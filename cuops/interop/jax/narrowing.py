"""Without ``jax_enable_x64``, 64-bit results become 32-bit ones, as in JAX's own functions.

The request changes, not its result: kernels write the narrow type, so integers still saturate.
"""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from cuops.plans.base import Shape
from cuops.plans.elements import NARROWED
from cuops.plans.pooling import MaxPool, index_count


def narrowed_array(x: Any) -> Any:
    """An array can outlive the ``with jax.enable_x64()`` block that made it."""
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    return x if dtype == x.dtype else x.astype(dtype)


def narrowed(work: Any, shape: Shape) -> Any:
    """A request or a `preprocess` plan, for a first input of `shape`."""
    if jax.config.jax_enable_x64:
        return work
    changes = {
        field: short
        for field in ("element", "resized_element", "result", "index_element")
        if (short := NARROWED.get(getattr(work, field, "")))
    }
    if "index_element" in changes:
        _check_indices_fit(work, shape, changes["index_element"])
    return replace(work, **changes) if changes else work


def _check_indices_fit(pool: MaxPool, shape: Shape, short: str) -> None:
    largest = index_count(shape, pool.axes, pool.windows, pool.index) - 1
    if largest > np.iinfo(short).max:
        raise ValueError(
            f"the indices of shape {shape} reach {largest} under index={pool.index!r}, which "
            f"{short} cannot hold, and JAX has no {pool.index_element} without jax_enable_x64; "
            "enable it, or pool with index='window'"
        )
