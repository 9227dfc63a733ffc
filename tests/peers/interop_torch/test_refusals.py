"""Tensors and uses that cuops cannot serve get an error that says what to do."""

import sys

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

import cuops
from cuops.core import backends
from tests.peers.interop_torch.calls import every_request, forward_mode, tensors

pytestmark = [forward_mode, pytest.mark.filterwarnings("ignore::UserWarning")]


def _on(device):
    """A tensor that says that it is on a device that this machine may lack."""

    def convert(x):
        with FakeTensorMode():
            return torch.empty(x.shape, device=device)

    return convert


REFUSED = {
    "meta": (lambda x: x.to("meta"), "on meta; give it values"),
    "mps": (_on("mps"), r"on mps.*\.cpu\(\)"),
    "sparse": (torch.Tensor.to_sparse, r"sparse_coo.*\.to_dense\(\)"),
    "quantised": (lambda x: torch.quantize_per_tensor(x, 1, 0, torch.quint8), r"\.dequantize\(\)"),
    "nested": (lambda x: torch.nested.as_nested_tensor(list(x)), r"nested.*\.unbind\(\)"),
    "wrapper": (lambda x: TwoTensor(x, x), "TwoTensor.*pass a plain one"),
    "float8": (lambda x: x.to(torch.float8_e5m2), "must be one of .*float8_e5m2"),
    "list": (list, "stack"),
}


@every_request
@pytest.mark.parametrize("name", REFUSED)
def test_other_sorts_of_tensor_are_refused(op, name):
    convert, message = REFUSED[name]
    x, *others = tensors(op)
    given = [convert(x)] if name == "list" else convert(x)
    with pytest.raises(TypeError, match=message):
        op(given, *others)


def test_a_cuda_tensor_without_cupy_says_what_to_install(monkeypatch):
    class OnCuda(torch.Tensor):
        is_cpu, is_cuda = False, True

    monkeypatch.setitem(sys.modules, "cuops.kernels.cuda.driver", None)
    backends.forget_cuda()
    try:
        with pytest.raises(cuops.BackendUnavailable, match=r"x, a CUDA tensor.*extra cuda12"):
            cuops.resize(torch.ones(4, 4).as_subclass(OnCuda), (2, 2))
    finally:
        backends.forget_cuda()


@pytest.mark.parametrize("start", [0, 1])
def test_a_tensor_whose_storage_was_freed_is_refused(start):
    x = torch.ones(4, 4)[start:]
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="must have memory"):
        cuops.resize(x, (2, 2))


def test_values_and_indices_must_both_be_tensors():
    values, indices = torch.ones(2, 2), torch.zeros(2, 2, dtype=torch.int32)
    for pair in [(values.numpy(), indices), (values, indices.numpy())]:
        with pytest.raises(TypeError, match="indices must be the same kind"):
            cuops.max_unpool(*pair, 2)


def _shifted(shift):
    return cuops.preprocess(torch.ones(1, 4, 4, 2), (2, 2), mean=shift).sum()


def _with_tangent(shift):
    with forward_ad.dual_level():
        return _shifted(forward_ad.make_dual(shift, shift))


def _outer_gradient(shift):
    return torch.func.grad(lambda gain: gain * _shifted(shift.clone()))(torch.ones(()))


VARIED = {
    "autograd": lambda shift: _shifted(shift.requires_grad_()),
    "forward": _with_tangent,
    "grad": torch.func.grad(_shifted),
    "nested grad": torch.func.grad(_outer_gradient),
    "jvp": lambda shift: torch.func.jvp(_shifted, (shift,), (shift,)),
    "nested jvp": lambda shift: torch.func.jvp(_outer_gradient, (shift,), (shift,)),
    "vmap": torch.vmap(_shifted),
}


@pytest.mark.parametrize("name", VARIED)
def test_an_argument_of_the_plan_never_gets_a_silent_zero_derivative(name):
    with pytest.raises(TypeError, match="mean must not"):
        VARIED[name](torch.ones(2))


def test_boxes_in_a_list_never_get_a_silent_zero_derivative():
    def function(left):
        return cuops.preprocess(torch.ones(1, 4, 4, 1), (2, 2), boxes=[[left, 0, 4, 4]])

    with pytest.raises(TypeError, match="boxes must not"):
        function(torch.ones((), requires_grad=True))
    with pytest.raises(TypeError, match="boxes must not"):
        torch.func.jvp(function, (torch.ones(()),), (torch.ones(()),))


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
@pytest.mark.parametrize("trace", [torch.jit.trace, torch.func.linearize])
def test_tracers_that_would_record_an_unfilled_result_are_refused(trace):
    with pytest.raises(TypeError, match=r"use torch\.compile"):
        trace(lambda x: cuops.resize(x, (2, 2)), torch.ones(4, 4))


def test_symbolic_tracing_is_refused():
    with pytest.raises(TypeError, match=r"x has no shape .* torch\.fx\.wrap"):
        torch.fx.symbolic_trace(lambda x: cuops.resize(x, (2, 2)))


@every_request
def test_the_older_vmap_is_refused(op):
    x, *others = tensors(op)
    with pytest.raises(TypeError, match=r"torch\.func\.jacrev"):
        torch.autograd.functional.jacobian(lambda x: op(x, *others)[0], x, vectorize=True)
