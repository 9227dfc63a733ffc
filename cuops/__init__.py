"""Spatial array ops on a GPU or a CPU: resampling, patches, upsampling, pooling, unpooling.

An op takes a NumPy, CuPy, torch, JAX or Dask array, and returns the same kind on the same device.
A list or a Pillow image gives a NumPy array, and any other CUDA array gives a CuPy array. torch
and JAX differentiate an op with respect to its first array, and a Dask result is lazy. `out` is
refused for JAX and Dask arrays, and where torch needs a gradient.
"""

from cuops import compat
from cuops.backends.choice import BackendUnavailable, available_backends, use_backend
from cuops.ops.identify import Match, identify_resize
from cuops.ops.nearest import upsample_nearest, upsample_nearest_grad
from cuops.ops.patches import extract_patches, fold_patches
from cuops.ops.pooling import max_pool_with_argmax, max_unpool
from cuops.ops.preprocess import preprocess
from cuops.ops.resize import resize, resize_grad
from cuops.ops.spans import (
    compute_spans,
    gather_spans,
    scale_and_translate,
    scale_and_translate_grad,
)
from cuops.ops.transfer import to_device, to_numpy
from cuops.plans.spans import Spans

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailable",
    "Match",
    "Spans",
    "available_backends",
    "compat",
    "compute_spans",
    "extract_patches",
    "fold_patches",
    "gather_spans",
    "identify_resize",
    "max_pool_with_argmax",
    "max_unpool",
    "preprocess",
    "resize",
    "resize_grad",
    "scale_and_translate",
    "scale_and_translate_grad",
    "to_device",
    "to_numpy",
    "upsample_nearest",
    "upsample_nearest_grad",
    "use_backend",
]
