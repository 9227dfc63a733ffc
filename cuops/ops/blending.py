"""Checks for the weights of `fold_patches`."""

from typing import Any

import numpy as np

from cuops.arrays import element_of
from cuops.ops.arguments import one_of
from cuops.ops.transfer import host_table
from cuops.plans.base import Shape
from cuops.plans.blending import PROFILES, Weights
from cuops.plans.elements import REAL_PART


def patch_weights(weights: Any, patch: Shape, mean: bool) -> Weights:
    """The weights that a name or an array gives to patches of the shape `patch`."""
    if isinstance(weights, str):
        return Weights.named(one_of("weights", weights, PROFILES), patch)
    array = host_table("weights", weights)
    if element_of("weights", array) in REAL_PART:
        raise TypeError(f"weights must be real, got {array.dtype}")
    if array.shape != patch:
        raise ValueError(
            f"weights must have the patch's shape, {patch}, with its axes in the order that they "
            f"have in patches and no channels, got {array.shape}"
        )
    values = np.asarray(array, np.float64)
    _require(np.isfinite(values), values, "be finite")
    if mean:
        _require(values >= 0, values, "not be negative with reduce='mean'")
    return Weights.of([values])


def _require(good: Any, values: Any, rule: str) -> None:
    if not good.all():
        index = tuple(np.argwhere(~good)[0].tolist())
        raise ValueError(f"weights must {rule}, got {values[index]} at {index}")
