"""Drop-ins for ONNX's operators: inputs by position, attributes by keyword."""

from cuops.compat.onnx.resampling import resize
from cuops.compat.onnx.windows import col2im, max_pool, max_unpool

__all__ = ["col2im", "max_pool", "max_unpool", "resize"]
