"""torch tensors, as `cuops.interop.Library` describes."""

from collections.abc import Sequence

import torch

from cuops.backends import choice
from cuops.interop.torch import tensors
from cuops.interop.torch.arguments import checked, native
from cuops.interop.torch.memory import Tensor
from cuops.plans.base import Request
from cuops.plans.preprocess import Preprocess

__all__ = ["checked", "device_of", "native", "preprocess", "run"]


def device_of(x: Tensor) -> object:
    return x.device


def run(request: Request, arrays: Sequence[Tensor], out: Tensor | None) -> Sequence[Tensor]:
    if torch.compiler.is_compiling():
        from cuops.interop.torch import compiled

        return compiled.run(request, arrays, out)
    return tensors.compute(request, arrays, choice.forced_name())


def preprocess(plan: Preprocess, images: Tensor | list[Tensor], out: Tensor | None) -> Tensor:
    if torch.compiler.is_compiling():
        from cuops.interop.torch import compiled

        return compiled.preprocess(plan, images, out)
    return tensors.compute_batch(plan, images, choice.forced_name())
