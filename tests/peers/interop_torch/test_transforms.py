"""torch.func, against loops and against plain autograd."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

import cuops
from tests.contracts.ops import OPS, each, parts
from tests.peers.interop_torch.calls import (
    distinct,
    every_call,
    every_request,
    forward_mode,
    of_first,
    tensors,
)

pytestmark = forward_mode


def looped(function, *batches):
    results = [parts(function(*item)) for item in zip(*batches, strict=True)]
    return tuple(map(torch.stack, zip(*results, strict=True)))


@every_call
def test_vmap_equals_a_loop(op, backend):
    x, *others = tensors(op)
    batch = distinct((3, *x.shape), torch.float32)
    mapped = vmap(lambda x: op(x, *others), in_dims=2)(batch.movedim(0, 2))
    assert_close(tuple(parts(mapped)), looped(lambda x: op(x, *others), batch))


@every_call
def test_grad_and_jvp_of_each_sample(op):
    function, x = of_first(op)
    batch, tangents = distinct((2, *x.shape)), distinct((2, *x.shape), seed=1)

    def loss(x):
        return function(x).abs().square().sum()

    def plain_gradient(x):
        return torch.autograd.grad(loss(x.requires_grad_()), x)

    (expected,) = looped(plain_gradient, batch)
    dtype = loss(x).dtype  # some libraries sum in float32 whatever they get
    assert_close(vmap(grad(loss))(batch).to(dtype), expected.to(dtype))
    assert_close(grad(lambda b: vmap(loss)(b).sum())(batch).to(dtype), expected.to(dtype))
    slopes = vmap(lambda x, t: jvp(loss, (x,), (t,))[1])(batch, tangents)
    assert_close(slopes, (expected * tangents).flatten(1).sum(1).to(dtype))


@every_request
def test_vmap_nests(op, backend):
    x, *others = tensors(op)
    batch = distinct((2, 3, *x.shape), torch.float32)

    def function(x):
        return tuple(parts(op(x, *others)))

    assert_close(vmap(vmap(function))(batch), looped(lambda x: looped(function, x), batch))


@every_request
def test_vmap_over_nothing(op):
    function, x = of_first(op)
    assert vmap(function)(x.new_empty(0, *x.shape)).shape == (0, *function(x).shape)


@each([op for op in OPS if "unpool" in op.name])
@pytest.mark.parametrize("in_dims", [(0, 0), (None, 0), (0, None)], ids=str)
def test_values_and_indices_may_each_be_mapped(op, in_dims, backend):
    x, indices = tensors(op)
    batches = [torch.stack([x, x + 1]), torch.stack([indices, 3 - indices])]
    given = [b if axis == 0 else b[0] for b, axis in zip(batches, in_dims, strict=True)]
    whole = [y.expand_as(b) for y, b in zip(given, batches, strict=True)]
    for function in (op, grad(lambda x, indices: op(x, indices).square().sum())):
        assert_close((vmap(function, in_dims)(*given),), looped(function, *whole))


@every_request
def test_jacobians_and_every_kind_of_hessian(op):
    function, x = of_first(op, before=(1,))
    basis = torch.eye(6, dtype=x.dtype).repeat(x.numel() // 6, 1)

    def narrow(weights):
        return function(x + (basis @ weights).reshape(x.shape))

    def loss(weights):
        return narrow(weights).sin().sum()

    weights = torch.zeros(6, dtype=x.dtype)
    steps = [narrow(step / 256) - narrow(weights) for step in torch.eye(6, dtype=x.dtype)]
    jacobian = torch.stack(steps, -1) * 256
    assert_close(jacrev(narrow)(weights), jacobian)
    assert_close(jacfwd(narrow)(weights), jacobian)
    rows = jacobian.reshape(-1, 6)
    expected = -rows.T @ (narrow(weights).sin().reshape(-1, 1) * rows)
    assert_close(hessian(loss)(weights), expected)
    for outer, inner in [(jacrev, jacrev), (jacrev, jacfwd), (jacfwd, jacfwd)]:
        assert_close(outer(inner(loss))(weights), expected)


@every_request
def test_a_constant_may_be_used_inside_a_transform(op):
    function, x = of_first(op)
    one = torch.ones((), dtype=x.dtype)
    assert_close(grad(lambda gain: gain * function(x).sum())(one), function(x).sum())
    assert_close(jvp(lambda gain: gain * function(x), (one,), (one,))[1], function(x))
    assert_close(vmap(lambda gain: gain * function(x))(one[None])[0], function(x))


def test_some_images_of_a_list_may_be_mapped(backend):
    fixed, batch = torch.rand(5, 7, 3), torch.rand(2, 6, 4, 3)

    def function(x):
        return cuops.preprocess([fixed, x], (4, 4), fit="crop", mean=0.5)

    for transformed in (function, grad(lambda x: function(x).square().sum())):
        assert_close((vmap(transformed)(batch),), looped(transformed, batch))


def test_a_mapped_list_of_images_is_one_launch(emulator):
    def function(x):
        return cuops.preprocess([x, x[1:]], (4, 4))

    batch = torch.rand(6, 5, 4, 3)
    with cuops.use_backend("cuda"):
        result = vmap(function, 1)(batch)
    assert len(emulator.launches) == 1
    assert_close((result,), looped(function, batch.movedim(1, 0)))
    assert vmap(function)(batch[:0]).shape == (0, 2, 4, 4, 3)


def test_integers_may_be_mapped():
    batch = torch.randint(256, (3, 1, 6, 8, 3), dtype=torch.uint8)
    for function in (cuops.resize, cuops.preprocess):
        mapped = vmap(function)(batch, size=(4, 5), like="pillow")
        assert torch.equal(mapped[:, 0], function(batch[:, 0], (4, 5), like="pillow"))
