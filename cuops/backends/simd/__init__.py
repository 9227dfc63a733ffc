"""The compiled SIMD kernels. NumPy's take the plans that these lack or decline."""

from cuops.backends.simd.corners import blend_corners
from cuops.backends.simd.take import repeat, take

__all__ = ["blend_corners", "repeat", "take"]
