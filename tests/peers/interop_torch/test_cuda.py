"""CUDA tensors. On the emulator, whose memory is the host's, CPU tensors pose as them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

import cuops
from tests.contracts.ops import OPS, parts
from tests.peers.interop_torch.calls import (
    assert_same,
    every_call,
    every_request,
    needs_gpu,
    tensors,
)


@contextmanager
def posing(stream=0):
    """Every tensor says that it is on the emulated GPU, so moving one there changes nothing."""
    current = SimpleNamespace(cuda_stream=stream)
    with (
        mock.patch.multiple(torch.Tensor, is_cpu=False, is_cuda=True, get_device=lambda x: 0),
        mock.patch.object(torch.cuda, "current_stream", return_value=current),
    ):
        yield lambda x: x


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=needs_gpu)])
def cuda(request):
    if request.param == "gpu":
        return nullcontext(torch.Tensor.cuda)
    request.getfixturevalue("emulator")
    return posing()


def results_and_gradient(op, x, *others):
    x = x.detach().requires_grad_()
    results = parts(op(x, *others))
    (gradient,) = torch.autograd.grad(results[0], x, results[0].detach())
    return (*results, gradient)


def assert_close(actual, expected):
    torch.testing.assert_close([x.cpu() for x in actual], list(expected), rtol=1e-5, atol=1e-5)


@every_call
def test_results_and_gradients_are_the_cpus(op, cuda):
    with cuda as moved:
        results = results_and_gradient(op, *map(moved, tensors(op)))
        assert all(x.is_cuda for x in results)
    assert_close(results, results_and_gradient(op, *tensors(op)))


@every_request
def test_a_forced_numpy_backend_gives_cuda_tensors(op, cuda):
    with cuda as moved, cuops.use_backend("numpy"):
        result = op(*map(moved, tensors(op)))
        assert parts(result)[0].is_cuda
    with cuops.use_backend("numpy"):
        assert_same(result, op(*tensors(op)))


def test_vmap_over_an_inner_axis_of_a_batch(cuda):
    def mapped(x):
        return torch.func.vmap(cuops.preprocess, (1, None))(x, (4, 5))

    x = torch.rand(2, 3, 6, 8, 3)
    with cuda as moved:
        results = results_and_gradient(mapped, moved(x))
    assert_close(results, results_and_gradient(mapped, x))


def test_bfloat16_out_tables_and_empty_tensors(cuda):
    x = torch.rand(2, 6, 8, 3).bfloat16()
    with cuda as moved:
        out = moved(x.new_empty(2, 12, 3, 8).mT)
        cuops.upsample_nearest(moved(x), moved(torch.tensor([2, 1])), out=out)
        assert cuops.resize(moved(x)[:0], (3, 4)).shape == (0, 3, 4, 3)
        with pytest.raises(ValueError, match="overlap"):
            cuops.resize(out, (12, 8), out=out)
    assert_same(out, x.repeat_interleave(2, 1))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("function", [cuops.resize, cuops.max_pool_with_argmax])
def test_a_call_is_one_launch_that_copies_nothing(function, memory_format, emulator):
    x = torch.rand(2, 3, 16, 16).contiguous(memory_format=memory_format)
    with posing():
        function(x, (8, 8), axes=(2, 3))
        before = (len(emulator.launches) + 1, emulator.allocated_bytes, emulator.waits)
        function(x, (8, 8), axes=(2, 3))
    assert (len(emulator.launches), emulator.allocated_bytes, emulator.waits) == before


@every_request
def test_kernels_are_launched_on_torchs_stream(op, emulator):
    streams = []
    with posing(stream=1234) as moved:
        get_stream = sys.modules["cupy"].cuda.get_current_stream
        emulator.blocks = lambda count: streams.append(get_stream().ptr) or range(count)
        results_and_gradient(op, *map(moved, tensors(op)))
    assert (set(streams), get_stream().ptr) == ({1234}, 0)


@needs_gpu
@every_request
def test_gpu_work_is_ordered_on_a_side_stream(op):
    expected = results_and_gradient(op, *tensors(op))
    source, *others = [x.cuda() for x in tensors(op)]
    x, stream = torch.zeros_like(source), torch.cuda.Stream()
    results_and_gradient(op, x, *others)  # compiling takes longer than the sleep
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**8)
        assert_close(results_and_gradient(op, x.copy_(source), *others), expected)


@needs_gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="there is no second device")
@every_request
def test_gpu_a_tensor_runs_on_its_own_device(op):
    results = results_and_gradient(op, *[x.cuda(1) for x in tensors(op)])
    assert ({x.device.index for x in results}, torch.cuda.current_device()) == ({1}, 0)
    assert_close(results, results_and_gradient(op, *tensors(op)))


@needs_gpu
def test_gpu_many_threads_on_streams_of_their_own():
    def run(op):
        with torch.cuda.stream(torch.cuda.Stream()):
            return [x.cpu() for x in results_and_gradient(op, *[x.cuda() for x in tensors(op)])]

    with ThreadPoolExecutor(8) as pool:
        for op, results in zip(OPS * 4, pool.map(run, OPS * 4), strict=True):
            assert_close(results, results_and_gradient(op, *tensors(op)))


def test_tiles_and_their_gradients_are_the_cpus(cuda):
    def call(x):
        return cuops.map_patches(lambda t: t * t[:, :1], x, 6, batch=4, finish=lambda s: s[..., 1:])

    x = torch.rand(14, 11, 3)
    with cuda as moved:
        results = [call(moved(x)), *results_and_gradient(call, moved(x))]
        assert all(y.is_cuda for y in results)
    assert_close(results, [call(x), *results_and_gradient(call, x)])
