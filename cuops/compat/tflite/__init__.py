"""Drop-ins for TFLite's operators."""

from cuops.compat.tflite.unpooling import max_unpooling

__all__ = ["max_unpooling"]
