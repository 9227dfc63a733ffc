"""The CUDA backend."""

from cuops.backends.cuda.arrays import (
    address,
    alignment,
    device_of,
    empty,
    from_numpy,
    is_packed,
    readable,
    retire_programs,
    to_numpy,
)
from cuops.backends.cuda.clip import clip_to_range
from cuops.backends.cuda.copy import copy
from cuops.backends.cuda.corners import blend_corners
from cuops.backends.cuda.driver import is_capturing, on_device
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
    "address",
    "alignment",
    "blend_corners",
    "clip_to_range",
    "copy",
    "device_of",
    "empty",
    "extract_patches",
    "fold_patches",
    "from_numpy",
    "gather",
    "is_capturing",
    "is_packed",
    "max_pool",
    "max_unpool",
    "on_device",
    "pick",
    "preprocess",
    "readable",
    "repeat",
    "retire_programs",
    "scatter",
    "take",
    "to_numpy",
    "unscatter",
]
