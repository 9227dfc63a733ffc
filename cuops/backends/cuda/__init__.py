"""The CUDA kernels."""

from cuops.backends.cuda.clip import clip_to_range
from cuops.backends.cuda.corners import blend_corners
from cuops.backends.cuda.gather import gather
from cuops.backends.cuda.nearest.repeat import repeat
from cuops.backends.cuda.nearest.take import take
from cuops.backends.cuda.patches.extract import extract_patches
from cuops.backends.cuda.patches.fold import fold_patches
from cuops.backends.cuda.pooling.pick import pick
from cuops.backends.cuda.pooling.pool import max_pool
from cuops.backends.cuda.pooling.unpool import max_unpool
from cuops.backends.cuda.preprocess import preprocess
from cuops.backends.cuda.scatter import scatter, unscatter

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
