"""`out=` follows the rules of cuops and those of torch."""

import pytest
import torch
from torch.autograd import forward_ad

import cuops
from tests.contracts.ops import every_op_taking
from tests.peers.interop_torch.calls import assert_same, forward_mode, tensors

both_paths = pytest.mark.parametrize("function", [cuops.resize, cuops.preprocess])


@every_op_taking("out")
def test_out_is_filled_and_returned(op, backend):
    arguments = tensors(op)
    expected = op(*arguments)
    wide = expected.new_zeros(*expected.shape, 2)
    for out in (torch.empty_like(expected), wide[..., 1]):
        assert op(*arguments, out=out) is out
        assert_same(out, expected)
    assert not wide[..., 0].any()


@pytest.mark.parametrize("formats", [(0, 1), (1, 0), (1, 1)])
def test_either_side_may_be_channels_last(formats, backend):
    first, second = [(torch.contiguous_format, torch.channels_last)[i] for i in formats]
    x, out = torch.rand(2, 3, 4, 5), torch.empty(2, 3, 8, 10, memory_format=second)
    cuops.upsample_nearest(x.contiguous(memory_format=first), 2, axes=(2, 3), out=out)
    assert_same(out, x.repeat_interleave(2, 2).repeat_interleave(2, 3))


@both_paths
def test_out_may_be_a_lazy_conjugate(function):
    x, out = torch.rand(1, 6, 8, 3, dtype=torch.cfloat), torch.empty(1, 3, 4, 3, dtype=torch.cfloat)
    assert_same(function(x, (3, 4), out=out.conj()), function(x, (3, 4)))


@both_paths
def test_a_backward_that_saved_the_old_values_fails(function):
    out = torch.ones(1, 3, 4, 3)
    loss = (torch.ones(3, requires_grad=True) * out).sum()
    function(torch.rand(1, 6, 8, 3), (3, 4), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def _inference(x):
    with torch.inference_mode():
        return x.clone()


REFUSED = {
    "overlap": (lambda x, out: (x, x[:, :3, :4]), ValueError, "must not overlap"),
    "broadcast": (lambda x, out: (x, out[:, :1].expand_as(out)), ValueError, "broadcast"),
    "shape": (lambda x, out: (x, out[0]), ValueError, r"shape, \(1, 3, 4, 3\), got \(3, 4, 3\)"),
    "dtype": (lambda x, out: (x, out.double()), TypeError, "dtype, float32"),
    "kind": (lambda x, out: (x, out.numpy()), TypeError, "same kind"),
    "other kind": (lambda x, out: (x.numpy(), out), TypeError, "same kind"),
    "device": (lambda x, out: (x, out.to("meta")), ValueError, "same device"),
    "sparse": (lambda x, out: (x, out.to_sparse()), TypeError, "out must be dense"),
    "input gradient": (lambda x, out: (x.requires_grad_(), out), ValueError, "needs a gradient"),
    "out gradient": (lambda x, out: (x, out.requires_grad_()), ValueError, "needs a gradient"),
    "inference": (lambda x, out: (x, _inference(out)), ValueError, "inference tensor"),
}


@both_paths
@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_out_is_refused_before_it_is_written(function, name):
    make, error, message = REFUSED[name]
    ones, zeros = torch.ones(1, 6, 8, 3), torch.zeros(1, 3, 4, 3)
    x, out = make(ones, zeros)
    with pytest.raises(error, match=message):
        function(x, (3, 4), out=out)
    assert not zeros.any()


@both_paths
@forward_mode
def test_out_is_refused_under_transforms(function):
    x, out = torch.ones(1, 6, 8, 3), torch.zeros(1, 3, 4, 3)
    with pytest.raises(ValueError, match=r"out must be None inside a torch\.func"):
        torch.vmap(lambda x: function(x, (3, 4), out=out))(x[None])
    with forward_ad.dual_level(), pytest.raises(ValueError, match="needs a gradient"):
        function(forward_ad.make_dual(x, x), (3, 4), out=out)


@both_paths
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_are_read_and_written_where_gradients_are_off(function, mode):
    x, parameter = (torch.nn.Parameter(torch.rand(1, n, n, 3)) for n in (6, 3))
    with mode():
        for out in (parameter, torch.empty(1, 3, 3, 3)):
            assert_same(function(x, (3, 3), out=out), function(x, (3, 3)))
