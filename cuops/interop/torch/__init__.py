"""The adapter for torch's tensors. Compiled calls go to `compiled` instead."""

from collections.abc import Sequence

from cuops.core import backends
from cuops.core.request import Request
from cuops.interop.calls import Call
from cuops.interop.torch import autograd
from cuops.interop.torch.arguments import (
    checked,
    is_varied,
    plain,
    to_backend_array,
    with_parameters,
    write,
)
from cuops.interop.torch.tensors import Tensor

__all__ = ["checked", "device_of", "is_varied", "run", "to_backend_array", "with_parameters"]


def device_of(x: Tensor) -> object:
    return x.device


def run(request: Request, arrays: Sequence[Tensor], out: Tensor | None) -> Sequence[Tensor]:
    call = Call(request, backends.forced_name())
    if out is None:
        return autograd.apply(call, list(map(plain, arrays)))
    write(call, arrays, out)
    return [out]
