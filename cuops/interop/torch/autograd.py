"""A request as a function that autograd and torch.func can transform.

Every rule runs another request through `apply`, so the transforms nest to any depth.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import torch
from torch._C import _functorch
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad

from cuops.interop.torch.memory import ELEMENT_OF, Tensor
from cuops.interop.torch.tensors import compute
from cuops.plans.base import Request
from cuops.plans.batching import Batched
from cuops.plans.derivatives import derivative_of

Function = TypeVar("Function", bound=Callable[..., Any])


def apply(request: Request, tensors: Sequence[Tensor], forced: str) -> Sequence[Tensor]:
    if not is_watched(tensors):
        return compute(request, tensors, forced)
    x, *indices = tensors
    # TFLite's indices may be floats.
    indices = [i.detach() if i.is_floating_point() else i for i in indices]
    results: Sequence[Tensor] = _Apply.apply(request, forced, x, *indices)
    return results


def is_watched(tensors: Sequence[Tensor]) -> bool:
    """Whether a call must go through an `autograd.Function`, which costs more than a small op."""
    return is_transformed(tensors) or needs_derivative(tensors)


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


def mapped_first(tensors: Sequence[Tensor], axes: Sequence[int | None], size: int) -> list[Tensor]:
    """The tensors with vmap's axis in front, broadcast where they lack it."""
    return [
        x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(tensors, axes, strict=True)
    ]


def never_compiled(function: Function) -> Function:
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
    def forward(request: Request, forced: str, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(compute(request, tensors, forced))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        request, ctx.forced, x, *others = inputs
        ctx.derivative = derivative_of(request, x.shape, ELEMENT_OF[x.dtype])
        ctx.other_inputs, ctx.other_results = (None,) * len(others), (None,) * len(output[1:])
        ctx.is_constant = not is_differentiable(output[0].dtype)
        ctx.mark_non_differentiable(*output[not ctx.is_constant :])
        ctx.set_materialize_grads(False)  # or the indices would get a gradient of zeros
        indices = others or output[1:]
        ctx.save_for_backward(*indices)
        ctx.save_for_forward(*indices)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, gradient: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        if gradient is not None:
            transpose = ctx.derivative.transpose()
            (gradient,) = apply(transpose, [gradient, *ctx.saved_tensors], ctx.forced)
        return None, None, gradient, *ctx.other_inputs

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        tangent = None if ctx.is_constant else tangents[2]
        if tangent is not None:
            (tangent,) = apply(ctx.derivative, [tangent, *ctx.saved_tensors], ctx.forced)
        return tangent, *ctx.other_results

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], request: Request, forced: str, *tensors: Tensor
    ) -> tuple[tuple[Tensor, ...], int]:
        batches = mapped_first(tensors, in_dims[2:], info.batch_size)
        return tuple(apply(Batched(request, 1), batches, forced)), 0
