"""The NumPy kernels: the reference for every op, which take every plan."""

from cuops.backends.numpy.clip import clip_to_range
from cuops.backends.numpy.corners import blend_corners
from cuops.backends.numpy.extract import extract_patches
from cuops.backends.numpy.fold import fold_patches
from cuops.backends.numpy.gather import gather
from cuops.backends.numpy.pool import max_pool
from cuops.backends.numpy.preprocess import preprocess
from cuops.backends.numpy.scatter import scatter, unscatter
from cuops.backends.numpy.take import repeat, take
from cuops.backends.numpy.unpool import max_unpool, pick

__all__ = [
    "blend_corners",
    "clip_to_range",
    "extract_patches",
    "fold_patches",
    "gather",
    "max_pool",
    "max_unpool",
    "pick",
    "preprocess",
    "repeat",
    "scatter",
    "take",
    "unscatter",
]
