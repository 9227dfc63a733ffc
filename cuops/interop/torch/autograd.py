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
    if not call.parameters(tensors):  # TFLite's indices may be floats
        indices = [i.detach() if i.is_floating_point() else i for i in indices]
    results: Sequence[Tensor] = _Apply.apply(call, *values, *indices)
    return results


def is_transformed(tensors: Sequence[Tensor]) -> bool:
    """Inside torch.func even a new tensor is a wrapper, and wrappers may outlive it."""
    return torch._C._are_functorch_transforms_active() or any(map(is_wrapped, tensors))


def is_wrapped(x: Tensor) -> bool:
    return _functorch.is_functorch_wrapped_tensor(x)  # type: ignore[no-any-return]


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
        ctx.call, ctx.derivative = call, call.derivative(values)
        ctx.inputs, ctx.results = len(tensors), len(output)
        ctx.dtype, ctx.is_constant = output[0].dtype, not is_differentiable(output[0].dtype)
        ctx.mark_non_differentiable(*(output if ctx.is_constant else made))
        # In a list of images, some may lack a derivative. Elsewhere only indices would get zeros.
        ctx.set_materialize_grads(len(values) > 1 or len(results) > 1)
        ctx.indices = len(given) + len(made)
        read = values if call.parameters(tensors) else ()  # by the slopes
        ctx.save_for_backward(*given, *made, *read)
        ctx.save_for_forward(*given, *made, *read)

    @staticmethod
    @_never_compiled
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        needs, gradient = ctx.needs_input_grad[1:], gradients[0]
        if not ctx.call.parameters(needs):
            return None, *_linear(ctx, ctx.derivative.transpose(), gradients, ctx.inputs)
        results: list[Tensor | None] = [None] * ctx.inputs
        if gradient is None or ctx.is_constant:
            return None, *results
        *parameters, x = ctx.saved_tensors
        if needs[0]:
            (results[0],) = apply(ctx.derivative.transpose(), [gradient, *parameters])
        for index, parameter in enumerate(parameters):
            if needs[1 + index]:
                (slope,) = apply(ctx.call.slope(index), [x, *parameters])
                results[1 + index] = parameter_gradient(slope, gradient, parameter)
        return None, *results

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor | None, ...]:
        moved, *others = _linear(ctx, ctx.derivative, tangents, ctx.results)
        for index, tangent in enumerate(() if ctx.is_constant else ctx.call.parameters(tangents)):
            if tangent is not None:
                *parameters, x = ctx.saved_tensors
                (slope,) = apply(ctx.call.slope(index), [x, *parameters])
                # torch turns this off here, and an outer `jvp` would then silently get zeros.
                with forward_ad._set_fwd_grad_enabled(True):
                    factor = tangent.reshape(tangent.shape + (1,) * (slope.ndim - tangent.ndim))
                    term = slope * factor.to(slope.dtype)
                    moved = term if moved is None else moved + term
        with forward_ad._set_fwd_grad_enabled(True):
            return moved if moved is None else moved.to(ctx.dtype), *others

    @staticmethod
    def vmap(
        info: Any, in_dims: tuple[int | None, ...], call: Call, *tensors: Tensor
    ) -> tuple[tuple[Tensor, ...], int]:
        batches = [
            x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
            for x, axis in zip(tensors, in_dims[1:], strict=True)
        ]
        return tuple(apply(call.batched(), batches)), 0


def parameter_gradient(slope: Tensor, gradient: Tensor, parameter: Tensor) -> Tensor:
    products = torch.real(slope.conj() * gradient)
    return products.sum(tuple(range(parameter.ndim, slope.ndim))).to(parameter.dtype)


def _linear(
    ctx: Any, call: Call, tangents: Sequence[Tensor | None], count: int
) -> tuple[Tensor | None, ...]:
    """`count` derivatives, of which those of indices are None."""
    is_zero = ctx.is_constant or tangents[0] is None
    indices = () if is_zero else ctx.saved_tensors[: ctx.indices]
    results = () if is_zero else apply(call, [*call.split(tangents)[0], *indices])
    return *results, *[None] * (count - len(results))
