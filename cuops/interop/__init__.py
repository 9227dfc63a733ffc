"""Other libraries' arrays. A library's module is imported when its first array arrives."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol

from cuops.interop import outline
from cuops.plans.base import Request
from cuops.plans.preprocess import Preprocess


class Library(Protocol):
    """What the modules `torch`, `jax` and `dask` each provide.

    They allocate the results in their own way, and hand views of the arrays to `cuops.fill`.
    """

    def checked(self, name: str, x: Any) -> Any:
        """The argument `name`, unless it is of a sort or on a device that no backend reads."""

    def device_of(self, x: Any) -> object:
        """A printable value that is equal for arrays that one op can take together."""

    def native(self, name: str, x: Any) -> Any:
        """The values as a NumPy or CuPy array, or a TypeError if they are not known yet."""

    def run(self, request: Request, arrays: Sequence[Any], out: Any) -> Sequence[Any]:
        """The results of `request`. `out` is None, or of the same kind and device as `arrays`."""

    def preprocess(self, plan: Preprocess, images: Any, out: Any) -> Any:
        """The result of `plan` for a 4-D array or a list of images."""


def library_of(x: object) -> Library | None:
    if is_instance(x, "torch", "Tensor") or is_instance(x, "torch.fx", "Proxy"):
        from cuops.interop import torch

        return torch
    if is_jax(x):
        from cuops.interop import jax

        return jax
    if is_instance(x, "dask.array", "Array"):
        from cuops.interop import dask

        return dask
    if isinstance(x, outline.Outline):
        return outline
    return None


def is_tensor_subclass(x: Any) -> bool:
    """Whether torch's functions give results of this tensor's own class, unlike a Parameter's."""
    torch, kind = sys.modules["torch"], type(x)
    return kind is not torch.Tensor and (
        kind.__torch_function__ is not torch._C._disabled_torch_function_impl
    )


def is_jax(x: object) -> bool:
    return is_instance(x, "jax", "Array")


def is_instance(x: object, module: str, name: str) -> bool:
    """Never imports the module, which another thread may have only begun to import."""
    return isinstance(x, getattr(sys.modules.get(module), name, ()))
