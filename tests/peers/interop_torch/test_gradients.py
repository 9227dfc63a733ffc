"""Derivatives in both modes, against finite differences."""

import threading

import pytest
import torch
from torch.autograd import forward_ad, gradcheck
from torch.autograd.gradcheck import gradgradcheck
from torch.utils.checkpoint import checkpoint

import cuops
from cuops.compat import tflite
from tests.contracts.ops import OPS, each
from tests.peers.interop_torch.calls import (
    assert_same,
    distinct,
    every_call,
    every_request,
    forward_mode,
    of_first,
    tensors,
)

pytestmark = [forward_mode, pytest.mark.filterwarnings("ignore:Input #1 requires gradient")]

#: The ops are linear over a step this long, which keeps rounding out of the differences.
STEP = 2**-8


def check_two_orders(function, inputs, **options):
    # Some libraries' resizes return only float32. They are linear over any step.
    step, tolerance = (16, 1e-6) if function(*inputs).dtype == torch.float32 else (STEP, 1e-11)
    # The fast mode multiplies atol by the sums of its two random vectors: about 200 here.
    options |= {"eps": step, "atol": tolerance, "rtol": 0}
    torch.manual_seed(0)
    assert gradcheck(function, inputs, check_forward_ad=True, **options)
    assert gradgradcheck(function, inputs, check_fwd_over_rev=True, **options | {"fast_mode": True})


@every_call
def test_gradcheck_and_gradgradcheck(op, backend):
    function, x = of_first(op)
    check_two_orders(function, [x.requires_grad_()], fast_mode=True)


@every_request
def test_gradcheck_of_the_whole_jacobian(op):
    function, x = of_first(op, before=(1,), after=(1,))
    check_two_orders(function, [x.requires_grad_()])


@each([op for op in OPS if op.name in ("resize", "preprocess", "fold_patches", "max_unpool")])
def test_complex_gradients(op, backend):
    function, x = of_first(op)
    z = torch.complex(x, x.flip(1)).requires_grad_()
    check_two_orders(lambda z: function(z.conj()).conj(), [z], fast_mode=True)


def test_each_image_of_a_list_gets_its_gradient(backend):
    images = [distinct((*size, 2)).requires_grad_() for size in [(5, 7), (3, 3), (6, 4), (2, 2)]]
    images[2].requires_grad_(False)
    boxes = [[0.5, 1, 6, 4], [0, 0, 4, 6], [1, 0, 3, 2.5], [0, 0, 7, 2]]
    options = {"boxes": boxes, "box_index": [0, 2, 1, 0], "flip": [0, 1, 1, 0], "fit": "pad"}
    options |= {"mean": (1, 2), "std": (2, 4), "channels_first": True, "dtype": torch.float64}

    def function(*images):
        return cuops.preprocess([*images, images[0]], (4, 5), **options)

    check_two_orders(function, images, fast_mode=True)


@every_request
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32], ids=str)
def test_narrow_gradients_are_rounded_and_repeat_bit_for_bit(op, dtype, backend):
    function, x = of_first(op, dtype)
    cotangent = distinct(function(x).shape, dtype, seed=1)

    def gradient(x, cotangent):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x), x, cotangent)[0]

    first = gradient(x, cotangent)
    assert_same(gradient(x, cotangent), first)
    with cuops.use_backend("numpy"):
        torch.testing.assert_close(first, gradient(x.double(), cotangent.double()).to(dtype))


def test_gradient_bits_repeat_where_threads_share_the_work():
    x = torch.rand(4, 256, 256, 3, requires_grad=True)
    pooled = cuops.max_pool_with_argmax(cuops.resize(x, (300, 411), method="cubic"), 3, stride=1)
    y = cuops.preprocess(pooled[0], (96, 96), boxes=[[0, 0, 300, 200]] * 8, box_index=[0, 1] * 4)
    cotangent = torch.rand_like(y)
    first, *others = [torch.autograd.grad(y, x, cotangent, retain_graph=True) for _ in range(4)]
    for other in others:
        assert_same(other, first)


@every_request
@pytest.mark.parametrize(("called", "later"), [("cuda", "numpy"), ("numpy", "cuda")])
def test_backward_runs_on_the_backend_of_the_call(op, called, later, emulator):
    function, x = of_first(op, torch.float32)
    with cuops.use_backend(called):
        loss = function(x.requires_grad_()).sum()
    emulator.launches.clear()

    def backward():
        with cuops.use_backend(later):
            loss.backward()

    thread = threading.Thread(target=backward)
    thread.start()
    thread.join()
    assert x.grad is not None
    assert bool(emulator.launches) == (called == "cuda")


@pytest.mark.parametrize("function", [cuops.resize, cuops.preprocess])
def test_an_integer_result_has_no_derivative(function):
    x = torch.rand(1, 6, 8, 3, requires_grad=True)
    assert not function(x, (3, 4), dtype="uint8").requires_grad
    with forward_ad.dual_level():
        result = function(forward_ad.make_dual(x, x), (3, 4), dtype="uint8")
        assert forward_ad.unpack_dual(result).tangent is None


def test_indices_have_no_derivative():
    x = torch.rand(1, 6, 8, 3, requires_grad=True)
    values, indices = cuops.max_pool_with_argmax(x, 2)
    assert not indices.requires_grad
    floats = (indices + 0.1).requires_grad_()
    assert not tflite.max_unpooling(values.detach(), floats, (2, 2), (2, 2)).requires_grad
    tflite.max_unpooling(values, floats, (2, 2), (2, 2)).sum().backward()
    assert floats.grad is None


@each([op for op in OPS if op.name == "max_unpool"])
def test_backward_refuses_indices_that_were_changed(op):
    x, indices = tensors(op)
    loss = op(x.requires_grad_(), indices).sum()
    indices.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_backward_ignores_later_changes_to_boxes():
    x, boxes = torch.rand(1, 6, 8, 3, requires_grad=True), torch.tensor([[1.0, 1, 5, 5]]).double()
    index, flip = torch.tensor([0]), torch.tensor([True])
    y = cuops.preprocess(x, (3, 4), boxes=boxes, box_index=index, flip=flip)
    before = torch.autograd.grad(y, x, y, retain_graph=True)
    boxes += 1
    index += 1
    flip.zero_()
    assert_same(torch.autograd.grad(y, x, y), before)


@every_request
def test_checkpointing_gives_the_same_gradient(op):
    function, x = of_first(op)
    x.requires_grad_()
    results = [function(x), checkpoint(function, x, use_reentrant=False)]
    assert_same(*[torch.autograd.grad(y.square().sum(), x) for y in results])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: cuops.extract_patches(x, 7),
        lambda x: cuops.max_pool_with_argmax(x, 7)[0],
        lambda x: cuops.preprocess(x, (3, 4), boxes=torch.empty(0, 4)),
    ],
    ids=["patches", "pooling", "boxes"],
)
def test_an_empty_result_gives_a_gradient_of_zeros(function, backend):
    x = torch.rand(1, 6, 8, 3, requires_grad=True)
    result = function(x)
    assert not result.numel()
    assert_same(torch.autograd.grad(result.sum(), x), torch.zeros_like(x))
