"""The image processors of transformers. [Processors](processors.md) lists those that match."""

from cuops.compat.transformers.api import image_processor

__all__ = ["image_processor"]
