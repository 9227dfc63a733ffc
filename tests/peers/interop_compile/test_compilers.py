"""Inductor and its caches, export, forced backends, and transforms inside a compiled function."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo.utils import counters
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import cuops
from cuops.compat import torch as functional
from tests.peers.interop_compile.compiling import Compiled, tensor
from tests.processes import python


def segment(x):
    """Only cuops computes, so that Inductor has nothing to round differently."""
    pooled, indices = functional.max_pool2d(x, 2, return_indices=True)
    restored = functional.max_unpool2d(pooled, indices, 2, output_size=x.shape)
    return functional.interpolate(restored, scale_factor=2 / 3, mode="bilinear")


@pytest.fixture
def new_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    counters.clear()


def test_inductor_over_a_dozen_shapes(new_cache):
    compiled = Compiled(segment, "inductor", dynamic=True)
    for n in range(12):
        compiled(tensor(2, 3, 9 + 3 * n, 44 - 2 * n))
    assert compiled.compilations == 1


def test_inductors_cache_tells_calls_apart(new_cache):
    def hits(function, *arguments, **keywords):
        torch.compiler.reset()
        counters.clear()
        Compiled(function, "inductor")(tensor(9), *arguments, **keywords)
        return counters["aot_autograd"]["autograd_cache_hit"]

    for shift in (0.1, 0.1 + 1e-7):
        assert not hits(cuops.scale_and_translate, 6, 1.0, shift)
    assert not hits(cuops.scale_and_translate, 6, 1.0, 0.1, method="cubic")
    with cuops.use_backend("numpy"):
        assert not hits(cuops.scale_and_translate, 6, 1.0, 0.1)
    assert hits(cuops.scale_and_translate, 6, 1.0, 0.1)
    # Weights are inputs of the graph, so it is right to share it.
    spans = [cuops.compute_spans(9, 6, 1.0, shift) for shift in (0.25, 0.5)]
    assert [hits(cuops.gather_spans, table) for table in spans] == [0, 1]


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_network_with_layers_between_the_ops(recomputes):
    def network(x, weights):
        pooled, indices = functional.max_pool2d(torch.conv2d(x, weights), 2, return_indices=True)
        return functional.max_unpool2d(pooled.tanh(), indices, 2) + 1

    def checkpointed(x, weights):
        return checkpoint(network, x, weights, use_reentrant=False)

    compiled = Compiled(checkpointed if recomputes else network)
    for n in range(4):
        compiled(tensor(2, 3, 8 + 4 * n, 30 - 2 * n), tensor(4, 3, 3, 3))
    assert compiled.compilations == 2


def test_the_first_call_may_be_a_compiled_one():
    program = """
import sys, torch, cuops
def function(x):
    return cuops.compat.torch.interpolate(cuops.upsample_nearest(x, 2, axes=2), 3)
assert not {"cuops.interop.torch", "cuops.compat.torch"} & set(sys.modules)
x = torch.tensor([[[1.0, 2.0]]], requires_grad=True)
compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
compiled(x).sum().backward()
with torch.compiler.set_stance("fail_on_recompile"):
    print(compiled(x).tolist(), x.grad.tolist())
"""
    assert python("-c", program).strip() == "[[[1.0, 1.0, 2.0]]] [[[2.0, 1.0]]]"


def test_emulated_backend_of_the_trace_serves_backward_on_another_thread(emulator):
    x = tensor(1, 2, 6, 8)
    compiled = torch.compile(segment, backend="aot_eager", fullgraph=True)
    with cuops.use_backend("cuda"):
        y = compiled(x)
        (expected,) = torch.autograd.grad(segment(x).sum(), x)
    launches = len(emulator.launches)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(y.sum().backward).result()
    assert len(emulator.launches) >= launches + 3
    assert torch.equal(x.grad, expected)


def test_another_thread_runs_eagerly_during_a_compilation():
    results = []

    def backend(graph, _):
        thread = threading.Thread(target=lambda: results.append(segment(tensor(1, 2, 6, 8))))
        thread.start()
        thread.join()
        return graph

    compiled = torch.compile(segment, backend=backend, fullgraph=True)
    assert torch.equal(compiled(tensor(1, 2, 6, 8)), results[0])


@pytest.mark.parametrize(
    "function", [segment, lambda x: cuops.preprocess(x, (3, 5), fit="pad", mean=0.5)]
)
def test_the_derivative_has_a_derivative(function):
    compiled = torch.compile(lambda x: function(x).double(), backend="eager", fullgraph=True)
    x = tensor(1, 2, 4, 4, dtype="f8")
    gradients = []
    for run in (compiled, function):
        (first,) = torch.autograd.grad(run(x).double().square().sum(), x, create_graph=True)
        gradients.append(torch.autograd.grad(first.square().sum(), x)[0])
    assert gradients[0].any()
    assert torch.equal(*gradients)


def dual(x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(segment(forward_ad.make_dual(x, x * 2))).tangent


@pytest.mark.parametrize(
    "transformed",
    [
        lambda x: torch.func.jvp(segment, (x,), (x * 2,)),
        lambda x: torch.func.grad(lambda x: segment(x).sum())(x),
        lambda x: torch.func.vmap(segment)(x[:, None]),
        dual,
    ],
    ids=["jvp", "grad", "vmap", "dual"],
)
def test_a_transform_breaks_the_graph_and_stays_right(transformed):
    x = tensor(2, 2, 6, 8).detach()
    with pytest.raises(RuntimeError, match=r"work only outside torch\.compile"):
        Compiled(transformed)(x)
    torch.compiler.reset()
    Compiled(transformed, fullgraph=False)(x)


@pytest.mark.parametrize("function", [segment, lambda x: cuops.preprocess(x, (3, 5))])
def test_a_compiled_function_may_start_the_backward_of_an_eager_call(function):
    x = tensor(1, 2, 6, 4)
    y = function(x).sum()
    (expected,) = torch.autograd.grad(y, x, retain_graph=True)
    compiled = Compiled(lambda: y.backward(), fullgraph=False)
    compiled.compiled()
    assert torch.equal(x.grad, expected)
    assert compiled.compilations == 0


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    class Model(torch.nn.Module):
        def forward(self, x):
            return segment(x)

    free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    example = tensor(2, 3, 12, 16).detach()
    program = torch.export.export(Model(), (example,), dynamic_shapes=(free,), strict=strict)
    x = tensor(4, 3, 21, 10).detach()
    assert torch.equal(program.module()(x), segment(x))


def test_export_says_what_it_cannot_record():
    class Model(torch.nn.Module):
        def forward(self, x, size):
            return cuops.resize(x, size)

    with pytest.raises(TypeError, match="size must be made of Python numbers"):
        torch.export.export(Model(), (tensor(4, 5), torch.tensor([2, 3])), strict=False)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch has no CUDA device")
def test_gpu_inductor_with_spans_on_the_host():
    spans = cuops.compute_spans(8, 5)
    compiled = Compiled(lambda x: cuops.gather_spans(segment(x), spans, axes=-1), "inductor")
    for batch in (2, 3, 4):
        assert compiled(tensor(batch, 3, 9, 12).cuda()).is_cuda
