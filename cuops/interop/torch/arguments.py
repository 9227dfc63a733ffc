"""Which tensors an op takes, the values of those that shape its plan, and the rules of `out`."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch

from cuops.core.arrays import Array, dtype_name_of, is_tensor_subclass
from cuops.core.dispatch import check_out_memory, stored
from cuops.interop import cuda
from cuops.interop.calls import Call
from cuops.interop.torch.autograd import (
    has_tangent,
    is_differentiable,
    is_transformed,
    is_wrapped,
    needs_derivative,
)
from cuops.interop.torch.tensors import DTYPES, Tensor, compute_into, is_lazy, on_stream_of, view

_FX_TRACER = torch._C._TorchDispatchModeKey.PROXY


def checked(name: str, x: Tensor) -> Tensor:
    if isinstance(x, torch.fx.Proxy):
        raise TypeError(
            f"{name} has no shape or values under torch.fx.symbolic_trace; use torch.export, "
            "or make the call in a function of yours that is marked with torch.fx.wrap"
        )
    if not (x.is_cpu or x.is_cuda):
        advice = "give it values first" if x.is_meta else f"pass {name}.cpu()"
        raise TypeError(
            f"{name} must be on the CPU or a CUDA device, got a tensor on {x.device}; {advice}"
        )
    if x.is_nested:
        raise TypeError(f"{name} must not be a nested tensor; pass the items of {name}.unbind()")
    if x.layout != torch.strided:
        raise TypeError(f"{name} must be dense, got the layout {x.layout}; pass {name}.to_dense()")
    if x.is_quantized:
        raise TypeError(
            f"{name} must not be quantised, got {x.dtype}; "
            f"pass {name}.dequantize() or {name}.int_repr()"
        )
    # These would record the allocation of the result, and miss what fills it.
    if torch._C._is_tracing() or torch._C._get_dispatch_mode(_FX_TRACER):
        raise TypeError(
            f"{name} is under a tracer that cannot record this call, such as torch.jit.trace "
            "or torch.func.linearize; use torch.compile, torch.export or torch.func.jvp"
        )
    if type(x).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(
            f"{name} must hold its own values, got a {type(x).__name__}, which stands for other "
            f"tensors; pass a plain one, such as a DTensor's {name}.to_local()"
        )
    if x.is_cuda:
        cuda.require(f"{name}, a CUDA tensor,")
    return x


def plain(x: Tensor) -> Tensor:
    """A subclass's metadata, such as a scan's affine, would be false of our result."""
    return x.as_subclass(torch.Tensor) if is_tensor_subclass(x) else x


def is_varied(name: str, x: Tensor) -> bool:
    return checked(name, x).requires_grad or is_wrapped(x) or has_tangent(x)


def with_parameters(x: Any, parameters: Sequence[Tensor]) -> Sequence[Tensor]:
    if isinstance(x, np.ndarray):  # torch takes only writeable memory, and no negative stride
        dtype_name = dtype_name_of("x", x)
        copy = np.array(x, x.dtype.newbyteorder("="), order="C")
        x = torch.from_numpy(stored(copy, dtype_name)).view(DTYPES[dtype_name])
        x = x.to(parameters[0].device)
    return x, *[as_parameter(p).to(x.device) for p in parameters]


def as_parameter(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float32 else x.double()


def to_backend_array(name: str, x: Tensor) -> Array:
    """bfloat16, which NumPy lacks, comes as float32."""
    if is_transformed([checked(name, x)]) or has_tangent(x):
        return _Constant.apply(name, x)[0]
    return _values(name, x)


def _values(name: str, x: Tensor) -> Array:
    x = x.detach().resolve_conj().resolve_neg()
    x = x.float() if x.dtype == torch.bfloat16 else x
    if not x.is_cuda:
        return x.numpy()
    with on_stream_of(x):
        cuda.wait_for_values(name)
    return view(x)


class _Constant(torch.autograd.Function):  # type: ignore[misc]
    """Reads through the wrappers of torch.func, and refuses a tensor that any of them varies."""

    @staticmethod
    def forward(name: str, x: Tensor) -> tuple[Array, Tensor]:
        return _values(name, x), x.new_empty(0)  # without a tensor, `jvp` would not be asked

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[str, Tensor], output: object) -> None:
        ctx.argument = inputs[0]
        if any(ctx.needs_input_grad):
            _Constant.jvp(ctx)

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> NoReturn:
        raise TypeError(
            f"{ctx.argument} must not carry a derivative, since cuops gives none for it; "
            f"pass {ctx.argument}.detach()"
        )

    @staticmethod
    def vmap(info: Any, in_dims: object, name: str, x: Tensor) -> NoReturn:
        raise TypeError(f"{name} must not be mapped by vmap; give it in_dims=None, or loop")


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
