"""Other libraries' functions, with their arguments, defaults and layouts. None imports one."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cuops.compat import jax, mxnet, tf, tflite

__all__ = ["jax", "mxnet", "tf", "tflite"]


def __getattr__(name: str) -> ModuleType:
    """Load each module on first use, so that ``import cuops`` stays fast."""
    if name not in __all__:
        raise AttributeError(f"cuops.compat has no module {name!r}; it has {', '.join(__all__)}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
