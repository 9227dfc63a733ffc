"""The compiled SIMD kernels. NumPy's take the plans that these lack or decline."""

from cuops.backends.simd.corners import blend_corners
from cuops.backends.simd.extract import extract_patches
from cuops.backends.simd.fold import fold_patches
from cuops.backends.simd.gather import gather, sampled
from cuops.backends.simd.pool import max_pool
from cuops.backends.simd.preprocess import preprocess
from cuops.backends.simd.scatter import scatter
from cuops.backends.simd.take import repeat, take
from cuops.backends.simd.unpool import max_unpool, pick

__all__ = [
    "blend_corners",
    "extract_patches",
    "fold_patches",
    "gather",
    "max_pool",
    "max_unpool",
    "pick",
    "preprocess",
    "repeat",
    "sampled",
    "scatter",
    "take",
]
