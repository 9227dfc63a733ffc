"""CUDA graphs: a warm call replays on new values, and what cannot be captured says so."""

import numpy as np
import pytest

import cuops
from cuops.core import cache
from cuops.core.cache import clear_caches
from tests.contracts.ops import OPS, assert_same_results, each, parts
from tests.gpu import DLPack, Interface, capture, new_stream, write_late, zeros_like
from tests.samples import noise

SIZE = (4, 11)


@pytest.fixture
def x(cuda_backend):
    return cuops.to_device(noise((2, 6, 8, 3)))


def assert_replays(call, x):
    """Memory that is allocated on the capturing stream afterwards must be left alone."""
    expected = tuple(map(cuops.to_numpy, parts(call(x))))
    static, stream = zeros_like(x), new_stream()
    graph, result = capture(stream, lambda: call(static))
    with stream:
        canaries = [cuops.to_device(np.full(256 << n, 7, "u1")) for n in range(8) for _ in range(4)]
        write_late(x, static)
        graph.launch()
        assert_same_results(result, expected)
        assert all((cuops.to_numpy(canary) == 7).all() for canary in canaries)


@each([op for op in OPS if not op.waits and not op.is_ragged])
def test_a_warm_call_replays(op, cuda_backend):
    x, *others = op.device_inputs()
    assert_replays(lambda x: op(x, *others), x)


def test_temporaries_and_dropped_results_stay_with_the_graph(x):
    def call(x):
        smaller = cuops.resize(x[:, ::-1], (3, 4, 10), axes=(0, 1, 2))
        return cuops.max_unpool(*cuops.max_pool_with_argmax(smaller, 2), 2, check=False)

    assert_replays(call, x)


def test_a_strided_out_replays(x):
    out = cuops.to_device(np.zeros((2, 4, 22, 3), "f4"))[:, :, ::2]
    assert_replays(lambda x: cuops.resize(x, SIZE, out=out), x)


def test_tables_outlive_their_eviction(x, monkeypatch):
    expected, stream = cuops.to_numpy(cuops.resize(x, SIZE)), new_stream()
    graph, result = capture(stream, lambda: cuops.resize(x, SIZE))
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    for width in (12, 13):
        cuops.resize(x, (4, width))
    with stream:
        graph.launch()
        assert_same_results(result, expected)


def test_an_eviction_during_a_capture_does_not_wait(x, monkeypatch):
    def call():
        result = cuops.resize(x, SIZE)
        with cuops.use_backend("numpy"):
            cuops.resize(noise((6, 8)), SIZE)
        return result

    expected, stream = cuops.to_numpy(cuops.resize(x, SIZE)), new_stream()
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    graph, result = capture(stream, call)
    with stream:
        graph.launch()
        assert_same_results(result, expected)


def test_a_first_call_is_refused_and_leaves_nothing_broken(x):
    clear_caches()
    for size in [SIZE, (4, 12)]:  # new kernels, and then new tables alone
        with pytest.raises(RuntimeError, match=r"cannot capture.*once before the capture"):
            capture(new_stream(), lambda size=size: cuops.resize(x, size))
        assert_replays(lambda x, size=size: cuops.resize(x, size), x)


@each([op for op in OPS if op.waits or op.is_ragged])
def test_what_needs_the_host_in_every_call_is_refused(op, cuda_backend):
    arrays = op.device_inputs()
    op(*arrays)
    with pytest.raises(RuntimeError, match="check=False" if op.waits else "capture preprocess"):
        capture(new_stream(), lambda: op(*arrays))


def test_transfers_are_refused(x):
    for call in (lambda: cuops.to_numpy(x), lambda: cuops.resize(noise((6, 8)), SIZE)):
        call()
        with pytest.raises(RuntimeError, match="a CUDA graph cannot capture a copy"):
            capture(new_stream(), call)


@pytest.mark.parametrize("foreign", [DLPack, Interface])
def test_a_foreign_array_is_borrowed_before_the_capture(foreign, x):
    static, stream = zeros_like(x), new_stream()
    lent = foreign(static, new_stream())
    view, expected = cuops.to_device(lent), cuops.to_numpy(cuops.resize(x, SIZE))
    with pytest.raises(RuntimeError, match=r"cuops\.to_device\(x\)"):
        capture(stream, lambda: cuops.resize(lent, SIZE))
    graph, result = capture(stream, lambda: cuops.resize(view, SIZE))
    with stream:
        write_late(x, static)
        graph.launch()
        assert_same_results(result, expected)


def test_a_graph_waits_for_tables_that_another_stream_uploads(x):
    expected, busy, stream = cuops.to_numpy(cuops.resize(x, SIZE)), new_stream(), new_stream()
    spare = zeros_like(x)
    clear_caches()
    with busy:
        write_late(x, spare)
        first = cuops.resize(x, SIZE)
    graph, result = capture(stream, lambda: cuops.resize(x, SIZE))
    with stream:
        graph.launch()
        assert_same_results(result, expected)
    with busy:
        assert_same_results(first, expected)
