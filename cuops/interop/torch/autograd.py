"""A call as a function that autograd and torch.func can transform.

Every rule runs another call through `apply`, so the transforms nest to any depth.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch._C import _functorch
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad

from cuops.interop.calls import Call
from cuops.interop.torch.tensors import Tensor, compute

Function = TypeVar("Function", bound=Callable[..., Any])


def apply(call: Call, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if not (is_transformed(tensors) or needs_derivative(tensors)):
        return compute(call, tensors)  # an `autograd.Function` costs more than a small op
    values, indices = call.split(tensors)
    # TFLite's indices may be floats.
    indices = [i.detach() if i.is_floating_point() else i for i in indices]
    results: Sequence[Tensor] = _Apply.apply(call, *values, *indices)
    return results


def is_transformed(tensors: Sequence[Tensor]) -> bool:
    """Inside torch.func even a new tensor is a wrapper, and wrappers may outlive it."""
    return torch._C._are_functorch_transforms_active() or any(
        map(_functorch.is_functorch_wrapped_tensor, tensors)
    )


def needs_derivative(tensors: Sequence[Tensor]) -> bool:
    records = torch.is_grad_enabled()
    return any((records and x.requires_grad) or has_tangent(x) for x in tensors)


def has_tangent(x: Tensor) -> bool:
    return forward_ad.unpack_dual(x).tangent is not None


def is_differentiable(dtype: Any) -> bool:
    return dtype.is_floating_point or dtype.is_complex  # type: ignore[no-any-return]


def _never_compiled(function: Function) -> Function:
    """As `torch.compiler.disable`, without its slow import.

    Dynamo would trace a backward pass that a compiled function starts, and our NumPy code with it.
    """
    if not hasattr(eval_frame, "set_code_exec_strategy"):  # before torch 2.7
        return cast(Function, torch.compiler.disable(function))
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


class _Apply(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(call: Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(compute(call, tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        call, *tensors = inputs
        (values, given), (results, made) = call.split(tensors), call.split(output)
        ctx.derivative = call.derivative(values)
        ctx.inputs, ctx.results = len(tensors), len(output)
        ctx.is_constant = not is_differentiable(output[0].dtype)
        ctx.mark_non_differentiable(*(output if ctx.is_constant else made))
        # In a list of images, some may lack a derivative. Elsewhere only indices would get zeros.
        ctx.set_materialize_grads(len(values) > 1 or len(results) > 1)
        ctx.save_for_backward(*given, *made)
        ctx.save_for_forward(*given, *made)

    @staticmethod
    @_never_compiled
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        return None, *_linear(ctx, ctx.derivative.transpose(), gradients, ctx.inputs)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return _linear(ctx, ctx.derivative, tangents, ctx.results)

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], call: Call, *tensors: Tensor
    ) -> tuple[tuple[Tensor, ...], int]:
        batches = [
            x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(tensors, in_dims[1:], strict=True)
        ]
        return tuple(apply(call.batched(), batches)), 0


def _linear(
    ctx: Any, call: Call, tangents: Sequence[Tensor | None], count: int
) -> tuple[Tensor | None, ...]:
    """`count` derivatives, of which those of indices are None."""
    is_zero = ctx.is_constant or tangents[0] is None
    results = () if is_zero else apply(call, [*call.split(tangents)[0], *ctx.saved_tensors])
    return *results, *[None] * (count - len(results))
