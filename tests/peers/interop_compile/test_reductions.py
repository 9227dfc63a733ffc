"""Votes, extremes, no-data, alpha and `downsample` under torch.compile."""

import pytest
import torch

import cuops
from tests.peers.interop_compile.compiling import Compiled
from tests.peers.reductions import NONLINEAR, block_mean, few_values


def nonlinear(x):
    return [call(x) for call, _ in NONLINEAR.values()]


def test_they_compile_to_one_graph_for_any_size():
    compiled = Compiled(nonlinear, dynamic=True)
    for shape in [(2, 3, 9, 4), (4, 6, 11, 8)]:
        compiled(torch.from_numpy(few_values(shape)))
    assert compiled.compilations == 1


def test_channels_last_and_a_gradient_that_is_refused_only_when_asked_for(backend):
    x = torch.from_numpy(few_values()).contiguous(memory_format=torch.channels_last)
    call, named = NONLINEAR["vote"]
    y = torch.compile(call, backend="aot_eager", fullgraph=True)(x.requires_grad_())
    torch.testing.assert_close(y, call(x), rtol=0, atol=0, check_stride=True)
    with pytest.raises(TypeError, match=named):
        y.sum().backward()
    Compiled(block_mean)(x)


def test_nodata_and_factor_may_change_between_calls():
    compiled = Compiled(lambda x, n, nodata: cuops.downsample(x, n, axes=(2, 3), nodata=nodata))
    for factor, nodata in [(2, 2), (3, 3), (4, 2), (2, float("nan"))]:
        compiled(torch.from_numpy(few_values()), factor, nodata)
