"""Side streams, a second device, and callers on many threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import cuops
from cuops.core import cache
from cuops.core.cache import clear_caches
from cuops.interop import cuda
from tests.contracts.ops import assert_same_results, every_op, parts
from tests.emulator import emulated_gpu
from tests.gpu import DLPack, Interface, new_stream, write_late, zeros_like
from tests.samples import noise

each_kind = pytest.mark.parametrize(
    "kind", [lambda x, stream=None: x, DLPack, Interface], ids=["cupy", "dlpack", "interface"]
)
VOLUME = {"size": (3, 4, 11), "axes": (0, 1, 2)}  # needs tables and a temporary


def downloaded(result):
    return tuple(map(cuops.to_numpy, parts(result)))


@every_op
def test_every_op_runs_on_the_current_stream_with_tables_from_another(op, cuda_backend):
    x, *others = op.device_inputs()
    expected, late, spare = downloaded(op(x, *others)), zeros_like(x), zeros_like(x)
    clear_caches()
    with new_stream() as first:
        write_late(x, spare)
        op(x, *others)
    with new_stream():
        write_late(x, late)
        assert_same_results(op(late, *others), expected)
    first.synchronize()


def test_an_eviction_leaves_the_tables_to_a_stream_that_still_needs_them(cuda_backend, monkeypatch):
    x, stream = cuops.to_device(noise((5, 6, 8))), new_stream()
    expected, late = downloaded(cuops.resize(x, **VOLUME)), zeros_like(x)
    with stream:
        write_late(x, late)
        result = cuops.resize(late, **VOLUME)
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    for size in (12, 13):  # the second takes the memory that the first frees
        cuops.resize(x, (3, 4, size), axes=(0, 1, 2))
    with stream:
        assert_same_results(result, expected)


@pytest.mark.parametrize("lends_memory", [False, True])
def test_temporaries_follow_an_external_stream(lends_memory, cuda_backend):
    import cupy

    x, theirs, lent = cuops.to_device(noise((5, 6, 8))), new_stream(), []
    expected, late, other = downloaded(cuops.resize(x, **VOLUME)), zeros_like(x), zeros_like(x)
    out = zeros_like(expected[0])

    def allocator(size):
        lent.append(cupy.cuda.alloc(size))
        return lent[-1].ptr, lent[-1]

    with cuda.on_stream(0, theirs.ptr, allocator if lends_memory else None):
        write_late(x, late)
        cuops.resize(late, **VOLUME, out=out)
    loans = len(lent)
    cuops.resize(other, **VOLUME)
    theirs.synchronize()
    assert_same_results(out, expected)
    assert (bool(loans), len(lent)) == (lends_memory, loans)


def test_an_external_stream_leaves_the_callers_choice_in_place(cuda_backend):
    import cupy

    mine = new_stream().use()
    try:
        with pytest.raises(ZeroDivisionError), cuda.on_stream(0, 0):
            1 / (cupy.cuda.get_current_stream().ptr - cupy.cuda.runtime.streamLegacy)
        assert cupy.cuda.get_current_stream() is mine
    finally:
        cupy.cuda.Stream.null.use()


@each_kind
def test_a_second_device(kind, cuda_backend, request):
    import cupy

    if cuda_backend == "emulated":
        request.getfixturevalue("emulator").devices = 2
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    host = noise((2, 6, 8, 3))
    first = cuops.to_device(host)
    with cupy.cuda.Device(1):
        second = cuops.to_device(host)
    for call in (lambda x: cuops.resize(x, **VOLUME), lambda x: cuops.preprocess(x, (4, 11))):
        expected, result = call(first), call(kind(second))
        assert (result.data.device_id, cupy.cuda.runtime.getDevice()) == (1, 0)
        assert_same_results(result, expected)
    with pytest.raises(ValueError, match="out must be on the same device"):
        cuops.resize(first, (6, 8), out=kind(second))


@each_kind
@pytest.mark.parametrize("own_streams", [False, True])
def test_many_threads_while_the_cache_evicts(kind, own_streams, cuda_backend, monkeypatch):
    import cupy

    hosts = [noise((5, 6, 8), seed=seed) for seed in range(8)]
    sizes = [(3, 4, width) for width in (9, 10, 11)]

    def work(host):
        with new_stream() if own_streams else cupy.cuda.Stream(null=True) as stream:
            x = kind(cuops.to_device(host), stream if own_streams else None)
            results = [cuops.resize(x, size, axes=(0, 1, 2)) for size in sizes * 2]
            return downloaded(tuple(results))

    expected = list(map(work, hosts))
    clear_caches()
    monkeypatch.setattr(cache, "CACHE_BYTES", 0)
    with ThreadPoolExecutor(8) as pool:
        for got, want in zip(pool.map(work, hosts), expected, strict=True):
            assert_same_results(got, want)


@pytest.mark.parametrize("size", [(9, 11), (50, 70)])
@pytest.mark.parametrize("like", [None, "pillow", "opencv", "torch"])
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
def test_a_new_shape_takes_one_upload_and_no_wait(needs_emulator, size, like, method):
    import cupy

    with emulated_gpu(execute=False) as device:
        cuops.resize(cupy.empty((20, 31, 3), "u1"), size, method=method, like=like)
    assert (len(device.launches), device.uploads, device.waits) == (1, 1, 0)
