"""MXNet's operators."""

from cuops.core.arguments import integer
from cuops.core.arrays import Array, as_array
from cuops.core.traceable import traceable
from cuops.resample.api import upsample_nearest

__all__ = ["upsampling_nearest"]


@traceable()
def upsampling_nearest(x: Array, scale: int) -> Array:
    """``UpSampling`` with ``sample_type="nearest"``: repeat pixels along the last two axes.

    Args:
        x: An array of any dtype, with at least two axes.
        scale: One integer from 1, for both axes.

    Returns:
        An array of the same kind and dtype, whose last two axes are `scale` times as long.

    Example:
        >>> upsampling_nearest([[1, 2]], 2)
        array([[1, 1, 2, 2],
               [1, 1, 2, 2]])
    """
    x = as_array("x", x)
    if x.ndim < 2:
        raise ValueError(f"x must have shape (..., height, width), got {x.shape}")
    return upsample_nearest(x, integer("scale", scale), axes=(-2, -1))
