"""Drop-ins for TensorFlow's functions."""

from cuops.compat.tf.patches import extract_patches
from cuops.compat.tf.resampling import scale_and_translate, scale_and_translate_grad

__all__ = [
    "extract_patches",
    "scale_and_translate",
    "scale_and_translate_grad",
]
