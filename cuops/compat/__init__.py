"""Other libraries' functions, with their arguments, defaults and layouts. None imports one."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cuops.compat import (
        cv2,
        jax,
        monai,
        mxnet,
        onnx,
        scipy,
        skimage,
        tf,
        tflite,
        torch,
        transformers,
    )

__all__ = [
    "cv2",
    "jax",
    "monai",
    "mxnet",
    "onnx",
    "scipy",
    "skimage",
    "tf",
    "tflite",
    "torch",
    "transformers",
]


def __getattr__(name: str) -> ModuleType:
    """Load each module on first use, so that ``import cuops`` stays fast."""
    if name not in __all__:
        raise AttributeError(f"cuops.compat has no module {name!r}; it has {', '.join(__all__)}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
