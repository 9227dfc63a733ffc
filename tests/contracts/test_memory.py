"""On any number of cores, a call's temporaries fit in 16 MB and a quarter of its input."""

import threading
import time

import numpy as np
import pytest

import cuops
from cuops.core import host
from cuops.core.windows import slide
from cuops.pooling.plan import MaxUnpool, Scatter
from tests.allocations import with_peak
from tests.contracts.ops import parts
from tests.pooling.indexed import derivative


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    """64 new threads, which hold no temporaries yet."""
    host._helper.cache_clear()
    monkeypatch.setattr(host, "thread_count", lambda: 64)
    yield
    host._helper.cache_clear()


@pytest.mark.parametrize(
    ("input_bytes", "thread_bytes", "count"),
    [(0, 20_000_000, 1), (0, 5_000_000, 3), (96_000_000, 5_000_000, 8), (0, 1, 64)],
)
def test_threads_are_as_many_as_fit_and_always_the_same(input_bytes, thread_bytes, count):
    together, seen = threading.Barrier(count, timeout=60), set()

    def work(task):
        seen.add(threading.get_ident())
        together.wait()

    host.for_each(lambda task: time.sleep(0.001), range(64))
    for _ in range(3):
        host.for_each(work, range(4 * count), input_bytes=input_bytes, thread_bytes=thread_bytes)
    assert len(seen) == count


def unpool(x):
    indices = np.broadcast_to(np.int64(1), x.shape)
    return cuops.max_unpool(x, indices, 2, stride=1, reduce="sum")


def unpool_one_window(x):
    return cuops.max_unpool(x[:1, :1], np.full((1, 1, 3), 5), 2048)


def unpool_gradient(x):
    windows = tuple(slide(size, 2, 1, 1, (0, 1)) for size in x.shape[:2])
    request = MaxUnpool((0, 1), windows, x.dtype.name, "flat", "last", False)
    return derivative(request, x.shape, x, np.broadcast_to(np.int64(1), x.shape), transposed=True)


def scatter_gradient(x):
    indices = np.broadcast_to(np.arange(0, x.size, 997), (300, x.size // 997 + 1))
    return derivative(Scatter(0, x.shape, x.dtype.name), indices.shape, x, indices, transposed=True)


IMAGE = (2048, 2048, 3)
CALLS = {
    "resize": (IMAGE, "u1", lambda x: cuops.resize(x, (900, 900), method="cubic")),
    "ordered sums": (IMAGE, "i4", lambda x: cuops.resize(x, (1500, 900), like="pillow")),
    "ordered ties": (
        (600, 600, 3),
        "u2",
        lambda x: cuops.resize(x.cumsum(1, "u2"), (1500, 900), method="linear", like="pillow"),
    ),
    "ordered long spans": ((600_000, 2), "i4", lambda x: cuops.resize(x, (3, 2), like="pillow")),
    "volume": ((256,) * 3, "f2", lambda x: cuops.resize(x, (128,) * 3)),
    "gradient": ((600, 600, 3), "f2", lambda x: cuops.resize_grad(x, IMAGE[:2])),
    "corners": (IMAGE, "u1", lambda x: cuops.resize(x, (2500, 2500), like="tensorflow")),
    "take": (IMAGE, "u1", lambda x: cuops.resize(x[::-1], (3000, 5000), method="nearest")),
    "repeat": (IMAGE, "u1", lambda x: cuops.upsample_nearest(x[::-1], 2)),
    "repeat a line": ((2**22,), "u1", lambda x: cuops.upsample_nearest(x, 3)),
    "patches of a line": ((2**22,), "u1", lambda x: cuops.extract_patches(x, 2, stride=3)),
    "fold": (
        (1023, 1023, 3, 3, 2),
        "f2",
        lambda x: cuops.fold_patches(x, IMAGE[:2], stride=2, reduce="mean"),
    ),
    "pool": (IMAGE, "f2", lambda x: cuops.max_pool_with_argmax(x, 2, stride=1)),
    "pool one window": (IMAGE, "f4", lambda x: cuops.max_pool_with_argmax(x, 2048)),
    "pool wide windows": (IMAGE, "f8", lambda x: cuops.max_pool_with_argmax(x, 360)),
    "unpool one window": (IMAGE, "f4", unpool_one_window),
    "unpool": (IMAGE, "f2", unpool),
    "unpool gradient": (IMAGE, "f2", unpool_gradient),
    "scatter gradient": (IMAGE, "f2", scatter_gradient),
}


@pytest.mark.parametrize(("shape", "dtype", "call"), CALLS.values(), ids=CALLS)
def test_peak_memory(shape, dtype, call, host_backend):
    x = np.ones(shape, dtype)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "thread_count", lambda: 1)
        call(x)  # makes the plan
    results, peak = with_peak(call, x)
    output = sum(part.nbytes for part in parts(results))
    assert peak - output <= 16_000_000 + x.nbytes // 4


def test_broadcast_indices_pay_for_no_simd_threads(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        host, "for_each", lambda work, _, input_bytes, **__: sizes.append(input_bytes) or work(0)
    )
    x = np.ones((1024, 1024, 3), "f2")
    with cuops.use_backend("simd"):
        unpool(x)
    assert max(sizes) == x.nbytes + 8
