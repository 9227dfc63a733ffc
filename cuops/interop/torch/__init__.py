"""torch tensors, as `cuops.interop.Library` describes. Compiled calls go to `compiled` instead."""

from collections.abc import Sequence

from cuops.backends import choice
from cuops.interop.calls import Call, PreprocessCall, RequestCall
from cuops.interop.torch import autograd, outputs
from cuops.interop.torch.arguments import checked, native, plain
from cuops.interop.torch.memory import Tensor
from cuops.plans.base import Request
from cuops.plans.preprocess import Preprocess

__all__ = ["checked", "device_of", "native", "preprocess", "run"]


def device_of(x: Tensor) -> object:
    return x.device


def run(request: Request, arrays: Sequence[Tensor], out: Tensor | None) -> Sequence[Tensor]:
    return _results(RequestCall(request, choice.forced_name()), arrays, out)


def preprocess(plan: Preprocess, images: Tensor | list[Tensor], out: Tensor | None) -> Tensor:
    tensors = images if isinstance(images, list) else [images]
    call = PreprocessCall(plan, choice.forced_name(), tuple([x.shape for x in tensors]))
    return _results(call, tensors, out)[0]


def _results(call: Call, tensors: Sequence[Tensor], out: Tensor | None) -> Sequence[Tensor]:
    if out is None:
        return autograd.apply(call, list(map(plain, tensors)))
    outputs.write(call, tensors, out)
    return [out]
