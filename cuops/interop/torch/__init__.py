"""torch tensors, as `cuops.interop.Library` describes. Compiled calls go to `compiled` instead."""

from collections.abc import Sequence

from cuops.backends import choice
from cuops.interop.torch import autograd, outputs, preprocess_autograd, tensors
from cuops.interop.torch.arguments import checked, native
from cuops.interop.torch.memory import Tensor
from cuops.plans.base import Request
from cuops.plans.preprocess import Preprocess

__all__ = ["checked", "device_of", "native", "preprocess", "run"]


def device_of(x: Tensor) -> object:
    return x.device


def run(request: Request, arrays: Sequence[Tensor], out: Tensor | None) -> Sequence[Tensor]:
    forced = choice.forced_name()
    if out is None:
        return autograd.apply(request, arrays, forced)
    outputs.write(out, arrays, lambda y: tensors.compute_into(request, arrays, [y], forced))
    return [out]


def preprocess(plan: Preprocess, images: Tensor | list[Tensor], out: Tensor | None) -> Tensor:
    forced = choice.forced_name()
    if out is None:
        return preprocess_autograd.apply(plan, images, forced)
    inputs = images if isinstance(images, list) else [images]
    outputs.write(out, inputs, lambda y: tensors.compute_batch_into(plan, images, y, forced))
    return out
