"""torch's streams and graphs. On the emulator, CPU tensors pose as CUDA ones on its streams.

Every op on a side stream, a second device and many threads is in test_cuda.py.
"""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import cuops
from cuops.compat import torch as functional
from cuops.core import cache
from cuops.core.cache import clear_caches
from cuops.interop.torch import operators
from cuops.interop.torch.tensors import view
from tests import gpu
from tests.peers.interop_torch.calls import needs_gpu

VOLUME = {"size": (3, 4, 11), "axes": (0, 1, 2)}  # needs tables and a temporary


class Real:
    def tensor(self, x):
        return x.cuda()

    def side_stream(self):
        torch.cuda.synchronize()
        return torch.cuda.stream(torch.cuda.Stream())

    def write_late(self, source, target):
        torch.cuda._sleep(10**8)
        target.copy_(source)

    def capture(self, call):
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            torch.zeros(1, device="cuda")  # torch warns of an empty graph
            result = call()
        return graph.replay, result


class Posing(torch.Tensor):
    is_cpu, is_cuda = False, True

    def get_device(self):
        return 0

    def as_subclass(self, kind):
        return self  # a plain tensor would stop posing

    def new_empty(self, *size, **options):
        return torch.Tensor.as_subclass(super().new_empty(*size, **options), Posing)


class Emulated:
    """torch's current stream is never CuPy's."""

    handle = 0

    def tensor(self, x):
        return x.clone().as_subclass(Posing)

    @contextlib.contextmanager
    def side_stream(self):
        self.stream = gpu.new_stream()
        self.handle = self.stream.ptr
        try:
            yield
        finally:
            self.handle = 0

    def write_late(self, source, target):
        with self.stream if self.handle else contextlib.nullcontext():
            gpu.write_late(view(source), view(target))

    def capture(self, call):
        with self.side_stream():
            self.stream.begin_capture()
            try:
                result = call()
            finally:
                graph = self.stream.end_capture()
        return graph.launch, result


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "gpu":
        return Real()
    request.getfixturevalue("emulator")
    fake = Emulated()
    monkeypatch.setattr(
        torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=fake.handle)
    )
    return fake


@pytest.fixture
def host():
    return torch.rand(5, 6, 8, generator=torch.Generator().manual_seed(0))


def assert_close(actual, expected):
    np.testing.assert_allclose(cuops.to_numpy(actual), expected.numpy(), atol=1e-5, strict=True)


def test_ops_and_transfers_follow_torchs_stream(device, host):
    source, x = device.tensor(host), device.tensor(host * 0)
    cuops.resize(x, **VOLUME)
    with device.side_stream():
        device.write_late(source, x)
        result = cuops.resize(x, **VOLUME)
        on_device = cuops.to_device(result)
    assert on_device.data.ptr == result.data_ptr()
    assert_close(on_device, cuops.resize(host, **VOLUME))


def test_a_warm_call_takes_no_memory_from_cupy(device, host):
    import cupy

    x = device.tensor(host).transpose(1, 2)
    cuops.resize(x, **VOLUME)
    with cupy.cuda.using_allocator(lambda size: pytest.fail("torch's capture forbids this")):
        result = cuops.resize(x, **VOLUME)
    assert_close(result, cuops.resize(host.transpose(1, 2), **VOLUME))


def test_a_graph_replays_after_its_tables_are_evicted(device, host, monkeypatch):
    def call(x):
        pooled = cuops.max_pool_with_argmax(cuops.resize(x, **VOLUME), 2, axes=(1, 2))
        restored = cuops.max_unpool(*pooled, 2, axes=(1, 2), check=False)
        return cuops.extract_patches(restored, 2, axes=(1, 2))

    source, x = device.tensor(host), device.tensor(host * 0)
    call(x)
    replay, result = device.capture(lambda: call(x))
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    for width in (12, 13):
        cuops.resize(x, (3, 4, width), axes=(0, 1, 2))
    device.write_late(source, x)
    replay()
    assert_close(result, call(host))


def test_what_a_graph_cannot_capture_says_so(device, host):
    x, size = device.tensor(host), device.tensor(torch.tensor([4, 11]))
    pooled = functional.max_pool2d(x, 2, return_indices=True)
    for message, call in {
        "once before the capture": lambda: (clear_caches(), cuops.resize(x, **VOLUME)),
        "check=False": lambda: functional.max_unpool2d(*pooled, 2),
        "capture preprocess": lambda: cuops.preprocess(x[..., None], (4, 11)),
        "the values of size": lambda: cuops.resize(x, size, axes=(1, 2)),
    }.items():
        call()
        cuops.to_numpy(x)  # waits, as clearing the caches does not
        with pytest.raises(RuntimeError, match=message):
            device.capture(call)


def test_inductor_is_told_to_keep_the_ops_out_of_its_graphs():
    for op in (operators.forward, operators.derivative):
        assert torch.Tag.cudagraph_unsafe in op._opoverload.tags


@needs_gpu
def test_gpu_compiled_graphs_see_new_values_of_a_table(host):
    def model(x, scale):
        return cuops.scale_and_translate(x + 1, (4, 11), scale, 0.0, axes=(1, 2)) * 2

    compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
    for step in range(5):
        scale = torch.tensor([0.7, 1.0 + step / 4])
        assert_close(compiled(host.cuda(), scale), model(host, scale))


@needs_gpu
def test_gpu_a_graph_holds_the_backward_pass(host):
    def gradient(x):
        return torch.autograd.grad(cuops.resize(x, **VOLUME).square().sum(), x)[0]

    device, x = Real(), torch.zeros_like(host, device="cuda", requires_grad=True)
    with device.side_stream():
        gradient(x)
    replay, result = device.capture(lambda: gradient(x))
    x.detach().copy_(host)
    replay()
    assert_close(result, gradient(host.requires_grad_()))


@needs_gpu
def test_gpu_torchs_own_dlpack_as_a_foreign_arrays(host):
    device = Real()
    source, x = host.cuda(), torch.zeros_like(host, device="cuda")
    hidden = SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
    cuops.resize(hidden, **VOLUME)
    with device.side_stream():
        device.write_late(source, x)
        assert_close(cuops.resize(hidden, **VOLUME), cuops.resize(host, **VOLUME))
