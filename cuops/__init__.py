"""Spatial array ops on a GPU or a CPU: resampling, patches, upsampling, pooling, unpooling.

An op takes a NumPy, CuPy, torch, JAX or Dask array, and returns the same kind on the same device.
A list or a Pillow image gives a NumPy array, and any other CUDA array gives a CuPy array. torch
and JAX differentiate an op with respect to its first array, and a Dask result is lazy. `out` is
refused for JAX and Dask arrays, and where torch needs a gradient.
"""

import cuops.kernels.numpy  # now, so that no first call waits for them
import cuops.kernels.simd  # noqa: F401
from cuops import compat
from cuops.core.backends import BackendUnavailable, available_backends, use_backend
from cuops.core.transfer import to_device, to_numpy
from cuops.patches.api import extract_patches, fold_patches
from cuops.pooling.api import max_pool_with_argmax, max_unpool
from cuops.preprocessing.api import fit_geometry, preprocess, preprocess_patches
from cuops.resample.api import (
    compute_spans,
    downsample,
    gather_spans,
    resize,
    resize_grad,
    scale_and_translate,
    scale_and_translate_grad,
    upsample_nearest,
    upsample_nearest_grad,
)
from cuops.resample.identify import Match, identify_resize
from cuops.resample.spans import Spans
from cuops.tiling.api import map_patches

__version__ = "0.1.0"

__all__ = [
    "BackendUnavailable",
    "Match",
    "Spans",
    "available_backends",
    "compat",
    "compute_spans",
    "downsample",
    "extract_patches",
    "fit_geometry",
    "fold_patches",
    "gather_spans",
    "identify_resize",
    "map_patches",
    "max_pool_with_argmax",
    "max_unpool",
    "preprocess",
    "preprocess_patches",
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
