"""What a call costs once its program is cached, and what the cache may hold."""

import dataclasses

import numpy as np
import pytest

import cuops
from cuops.core import cache as programs
from cuops.core.backends import Layout, Program, named
from cuops.core.cache import clear_caches
from cuops.core.plans import Plan
from cuops.core.request import Request
from tests.allocations import traced
from tests.contracts import layouts
from tests.contracts.ops import assert_same_results, every_op
from tests.emulator import emulated_gpu


def costs(device):
    return np.array([device.uploads, device.compiles, device.waits])


@every_op
@pytest.mark.parametrize("layout", [cuops.to_device, layouts.transposed])
def test_emulated_warm_call_neither_uploads_nor_compiles_nor_waits(op, layout, emulator):
    arrays = [layout(x) for x in op.inputs()]
    first = op(*arrays)
    cold = costs(emulator)
    second = op(*arrays)
    uploads = op.is_ragged  # the addresses of its images
    assert (costs(emulator) - cold).tolist() == [uploads, 0, op.waits]
    assert_same_results(second, first)


def test_emulated_unpooling_without_its_check_does_not_wait(emulator):
    pooled = cuops.max_pool_with_argmax(cuops.to_device(np.ones((2, 6, 8, 3), "f4")), 2)
    cuops.max_unpool(*pooled, 2, check=False)
    cold = costs(emulator)
    cuops.max_unpool(*pooled, 2, check=False)
    assert not (costs(emulator) - cold).any()


def every_family(height, width, size):
    x = named("cuda").device.empty((2, height, width, 3), np.dtype("f4"))
    cuops.resize_grad(cuops.resize(x, size, method="cubic"), (height, width), method="cubic")
    cuops.scale_and_translate(x, size, size[0] / height, width / 7)
    cuops.upsample_nearest_grad(cuops.upsample_nearest(x, 2), 2)
    cuops.fold_patches(cuops.extract_patches(x, 3, stride=2), (height, width), stride=2)
    cuops.max_unpool(*cuops.max_pool_with_argmax(x, 2), 2, check=False)


def test_emulated_new_shapes_stop_compiling(needs_emulator):
    """Kernels vary with alignment and strategy, so the first shapes may each bring a few."""
    compiles = []
    with emulated_gpu(execute=False) as device:
        for height, width, *size in np.random.default_rng(0).integers(32, 300, (100, 4)).tolist():
            every_family(height, width, size)
            compiles.append(device.compiles)
    assert compiles[-1] <= 30
    assert compiles[-1] - compiles[49] <= 2


@dataclasses.dataclass(frozen=True)
class Table(Request, Plan):
    """A request, and its own plan, for a program that holds `size` bytes."""

    name: object
    size: int
    primitive = "hold_table"

    def plan(self, shape, dtype_name):
        return self


@pytest.fixture
def was_cached(monkeypatch):
    """A function that asks a new cache for a program, and says whether it was there."""
    cache, prepared = programs.ProgramCache(), []

    def hold_table(plan, layout):
        prepared.append(plan)
        return Program(lambda: None, plan.size)

    def ask(name, size):
        prepared.clear()
        cache.run((named("numpy"), 0, Table(name, size), (Layout((1,), "float32", 1),)), [])
        return not prepared

    monkeypatch.setitem(named("numpy").kernels[0], "hold_table", hold_table)
    return ask


@pytest.mark.parametrize(("size", "count"), [(programs.CACHE_BYTES // 10, 11), (0, 5000)])
def test_the_cache_drops_the_programs_used_longest_ago(was_cached, size, count):
    assert not was_cached("favourite", size)
    for name in range(count):
        assert not was_cached(name, size)
        assert was_cached("favourite", size)
    assert was_cached(count - 1, size)
    assert not was_cached(0, size)


def test_a_program_larger_than_the_cache_stays_until_the_next(was_cached):
    large = ("large", 2 * programs.CACHE_BYTES)
    assert [was_cached(*large), was_cached(*large)] == [False, True]
    assert [was_cached("small", 1), was_cached(*large)] == [False, False]


def test_emulated_eviction_waits_for_kernels_that_read_the_tables(emulator, monkeypatch):
    x = cuops.to_device(np.ones((2, 6, 8, 3), "f4"))
    cuops.resize(x, (4, 11))
    monkeypatch.setattr(programs, "CACHE_BYTES", 0)
    waits = emulator.waits
    cuops.resize(x, (4, 10))
    assert emulator.waits == waits + 1


def test_a_program_evicted_while_it_launches_is_waited_for(monkeypatch):
    cache, events = programs.ProgramCache(), []

    def call(name):
        cache.run(
            (named("numpy"), 0, Table(name, 2 * programs.CACHE_BYTES), (Layout((1,), "u1", 1),)), []
        )

    def launch(name):
        if name == "first":
            call("second")  # as another thread might
        events.append(name)

    def hold_table(plan, layout):
        return Program(lambda: launch(plan.name), plan.size)

    monkeypatch.setitem(named("numpy").kernels[0], "hold_table", hold_table)
    monkeypatch.setattr(named("numpy").device, "retire_programs", lambda: events.append("wait"))
    call("first")
    assert events == ["wait", "second", "first", "wait"]


@pytest.mark.parametrize("op", [cuops.resize, cuops.resize_grad])
@pytest.mark.parametrize("method", ["nearest", "lanczos3"])
def test_real_tables_count_against_the_bound(op, method, monkeypatch):
    bound = 2 << 20
    monkeypatch.setattr(programs, "CACHE_BYTES", bound)
    x = np.ones(20_000, "f4")
    clear_caches()
    with traced() as memory:
        for size in range(30_000, 30_030):
            op(x, size, method=method)
        held = memory()[0]
        clear_caches()
        held -= memory()[0]
        op(x, size, method=method)
        newest = memory()[0]
    assert held <= 2 * bound + newest
