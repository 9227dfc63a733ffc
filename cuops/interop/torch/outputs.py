"""Write into the caller's `out`, under the rules of torch's own ``out=``."""

from collections.abc import Sequence

import torch

from cuops.interop.calls import Call
from cuops.interop.torch.arguments import checked
from cuops.interop.torch.autograd import is_differentiable, is_transformed, needs_derivative
from cuops.interop.torch.memory import Tensor, is_lazy, on_stream_of, view
from cuops.interop.torch.tensors import compute_into
from cuops.outputs import check_out_memory


def write(call: Call, inputs: Sequence[Tensor], out: Tensor) -> None:
    tensors = [*inputs, checked("out", out)]
    if is_transformed(tensors):
        raise ValueError("out must be None inside a torch.func transform; use the result instead")
    if is_differentiable(out.dtype) and needs_derivative(tensors):
        raise ValueError(
            "out must be None where it or the input needs a gradient; use the result instead, "
            "or call under torch.no_grad()"
        )
    if out.is_inference() and not torch.is_inference_mode_enabled():
        raise ValueError(
            "out must not be an inference tensor outside torch.inference_mode; pass out.clone()"
        )
    with on_stream_of(out):
        check_out_memory(view(out), list(map(view, inputs)))
    if is_lazy(out):
        plain = torch.empty_like(out)
        compute_into(call, inputs, [plain])
        out.copy_(plain)
        return
    compute_into(call, inputs, [out])
    torch.autograd.graph.increment_version(out)  # a backward that saved its old values must fail
