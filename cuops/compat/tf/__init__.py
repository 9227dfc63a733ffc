"""Drop-ins for TensorFlow's functions."""

from cuops.compat.tf.patches import extract_patches, extract_volume_patches
from cuops.compat.tf.pooling import max_pool_with_argmax
from cuops.compat.tf.resampling import scale_and_translate, scale_and_translate_grad
from cuops.compat.tf.resizing import (
    resize,
    resize_area,
    resize_bicubic,
    resize_bilinear,
    resize_nearest_neighbor,
)

__all__ = [
    "extract_patches",
    "extract_volume_patches",
    "max_pool_with_argmax",
    "resize",
    "resize_area",
    "resize_bicubic",
    "resize_bilinear",
    "resize_nearest_neighbor",
    "scale_and_translate",
    "scale_and_translate_grad",
]
