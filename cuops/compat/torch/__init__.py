"""Drop-ins for the functions of ``torch.nn.functional``. Any other name is torch's own."""

import importlib
from typing import Any

from cuops.compat.torch.patches import fold, unfold
from cuops.compat.torch.pooling import max_pool1d, max_pool2d, max_pool3d
from cuops.compat.torch.resampling import interpolate
from cuops.compat.torch.unpooling import max_unpool1d, max_unpool2d, max_unpool3d

__all__ = [
    "fold",
    "interpolate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
    "unfold",
]


def __getattr__(name: str) -> Any:
    """So that this module can stand in for the whole of ``torch.nn.functional``."""
    missing = f"cuops.compat.torch has no {name!r}"
    if name.startswith("__"):  # tools probe for these, which must not import torch
        raise AttributeError(missing)
    try:
        functional = importlib.import_module("torch.nn.functional")
    except ImportError as error:
        raise AttributeError(f"{missing} without torch; it has {', '.join(__all__)}") from error
    return getattr(functional, name)
