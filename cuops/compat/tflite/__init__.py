"""Drop-ins for TFLite's operators."""

from cuops.compat.tflite.resampling import resize_bilinear, resize_nearest_neighbor
from cuops.compat.tflite.unpooling import max_unpooling

__all__ = ["max_unpooling", "resize_bilinear", "resize_nearest_neighbor"]
