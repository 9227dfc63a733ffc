"""Votes, extremes, no-data, alpha and `downsample` on tensors."""

import pytest
import torch
import torch.nn.functional as F

from tests.peers.reductions import assert_close, block_mean, each_nonlinear, few_values


@each_nonlinear
def test_layouts_and_vmap_change_nothing(call, named, backend):
    x, expected = torch.from_numpy(few_values()), call(few_values())
    assert_close(call(x), expected)
    assert_close(torch.vmap(call, in_dims=2)(x.movedim(0, 2)), expected)
    y = call(x.contiguous(memory_format=torch.channels_last))
    assert_close(y, expected)
    assert named == "alpha=True" or y.is_contiguous(memory_format=torch.channels_last)


@each_nonlinear
def test_a_gradient_is_refused_only_when_it_is_asked_for(call, named, backend):
    x = torch.from_numpy(few_values()).requires_grad_()
    y = call(x)
    (x.sum() * y.detach().sum()).backward()
    with pytest.raises(TypeError, match=named):
        y.sum().backward()
    with pytest.raises(TypeError, match=named):
        torch.func.jvp(call, (x.detach(),), (x.detach(),))
    with pytest.raises(TypeError, match=named):
        torch.vmap(torch.func.grad(lambda item: call(item).sum()))(x)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_the_mean_of_blocks_has_the_derivatives_of_avg_pool2d(layout, backend):
    x = torch.from_numpy(few_values()).contiguous(memory_format=layout)

    def derivatives(function):
        gradient = torch.func.grad(lambda item: function(item).square().sum())
        return gradient(x), torch.vmap(gradient)(x), torch.func.jvp(gradient, (x,), (x + 1,))

    expected = derivatives(lambda item: F.avg_pool2d(item, (2, 3), ceil_mode=True))
    torch.testing.assert_close(derivatives(block_mean), expected)
