"""The NumPy backend."""

from cuops.backends.numpy.arrays import (
    address,
    alignment,
    copy,
    device_of,
    empty,
    from_numpy,
    is_capturing,
    is_packed,
    on_device,
    readable,
    retire_programs,
    to_numpy,
)
from cuops.backends.numpy.clip import clip_to_range
from cuops.backends.numpy.corners import blend_corners
from cuops.backends.numpy.gather import gather
from cuops.backends.numpy.nearest.repeat import repeat
from cuops.backends.numpy.nearest.take import take
from cuops.backends.numpy.patches.extract import extract_patches
from cuops.backends.numpy.patches.fold import fold_patches
from cuops.backends.numpy.pooling.pick import pick
from cuops.backends.numpy.pooling.pool import max_pool
from cuops.backends.numpy.pooling.unpool import max_unpool
from cuops.backends.numpy.preprocess import preprocess
from cuops.backends.numpy.scatter import scatter, unscatter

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
