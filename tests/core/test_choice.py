"""Choosing a backend, and moving arrays to it."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cuops
from cuops import to_device, to_numpy, use_backend
from cuops.core import cache
from tests.backends import HOST_BACKENDS
from tests.contracts.ops import assert_close_results, assert_same_results, every_op, parts
from tests.processes import python
from tests.samples import DTYPES, any_bits, assert_same_bits


@pytest.fixture
def ran_on(emulator):
    """A function that runs an op on a NumPy array, and names the backend that did the work."""

    def name():
        launches = len(emulator.launches)
        cuops.upsample_nearest(np.ones((2, 2), "f4"), 2)
        return "cuda" if len(emulator.launches) > launches else "numpy"

    return name


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    for name in [name for name in sys.modules if name.startswith("cuops.kernels.cuda")]:
        monkeypatch.delitem(sys.modules, name)
    cache.clear_caches()
    yield
    monkeypatch.undo()
    cache.clear_caches()


@every_op
def test_the_backends_agree(op, cuda_backend):
    arrays = op.device_inputs()
    on_cuda = op(*arrays)
    with use_backend("numpy"):
        on_numpy = op(*arrays)
    assert {type(x) for x in parts(on_numpy)} == {type(arrays[0])}
    assert_close_results(on_cuda, on_numpy)


@every_op
def test_emulated_auto_follows_the_array(op, emulator):
    op(*op.inputs())
    assert not emulator.launches
    op(*op.device_inputs())
    assert emulator.launches


def test_emulated_blocks_nest_and_unwind_after_an_error(ran_on):
    assert cuops.available_backends() == ("cuda", "simd", "numpy")
    with use_backend("cuda"):
        for inner in ("numpy", "auto"):
            with use_backend(inner):
                assert ran_on() == "numpy"
            assert ran_on() == "cuda"
        with pytest.raises(ZeroDivisionError), use_backend("numpy"):
            raise ZeroDivisionError
        assert ran_on() == "cuda"
    assert ran_on() == "numpy"


def test_emulated_choice_is_local_to_a_thread(ran_on):
    with ThreadPoolExecutor(1) as other:
        assert other.submit(ran_on).result() == "numpy"
        with use_backend("cuda"):
            assert (other.submit(ran_on).result(), ran_on()) == ("numpy", "cuda")


def test_emulated_choice_is_local_to_a_task(ran_on):
    async def task(name, both_inside):
        with use_backend(name):
            await both_inside.wait()
            backend = ran_on()
            await both_inside.wait()
        return backend

    async def both():
        barrier = asyncio.Barrier(2)
        return await asyncio.gather(task("cuda", barrier), task("numpy", barrier))

    assert asyncio.run(both()) == ["cuda", "numpy"]


def test_emulated_default_comes_from_the_environment(ran_on, monkeypatch):
    monkeypatch.setenv("CUOPS_BACKEND", "cuda")
    assert ran_on() == "cuda"
    with use_backend("auto"):
        assert ran_on() == "numpy"
    monkeypatch.setenv("CUOPS_BACKEND", "numpy")
    assert type(to_device([1])) is np.ndarray


@pytest.mark.parametrize("name", ["metal", "", None])
def test_an_unknown_backend_is_refused(name):
    with pytest.raises(ValueError, match=f"'numpy' or 'cuda', got {name!r}"), use_backend(name):
        pass


def test_an_unknown_backend_in_the_environment_is_refused(monkeypatch):
    monkeypatch.setenv("CUOPS_BACKEND", "torch")
    with pytest.raises(ValueError, match=r"CUOPS_BACKEND must be .* got 'torch'"):
        cuops.resize([1.0, 2.0], 3)


@every_op
def test_forced_cuda_never_falls_back(op, no_cupy, monkeypatch):
    monkeypatch.setenv("CUOPS_BACKEND", "cuda")
    for batch in (2, 0):
        with pytest.raises(cuops.BackendUnavailable, match=r"CuPy.*cuda12 or cuda13"):
            op(*op.inputs(before=(batch,)))


def test_without_cupy_there_is_only_the_host(no_cupy):
    assert cuops.available_backends() == ("simd", "numpy")
    assert type(to_device([1])) is np.ndarray
    with pytest.raises(RuntimeError, match="CuPy cannot be imported"), use_backend("cuda"):
        pass


def test_a_machine_without_a_device_says_why():
    program = """
import cuops
from tests.backends import HOST_BACKENDS
try:
    cuops.to_device([1])
except cuops.BackendUnavailable as error:
    print(error)
"""
    said = python("-c", program, CUOPS_BACKEND="cuda", CUDA_VISIBLE_DEVICES="")
    assert any(why in said for why in ("CuPy cannot be", "no usable NVIDIA driver", "no device"))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_round_trip_keeps_every_bit(dtype, backend):
    x = any_bits((3, 5), dtype)
    there = to_device(x[::-1].T)
    assert type(there).__module__ == ("numpy" if backend in HOST_BACKENDS else "cupy")
    assert_same_bits(to_numpy(there), x[::-1].T)
    assert_same_results(to_device(there), there)


def test_to_device_follows_a_forced_numpy_backend(cuda_backend):
    x = to_device([[1, 2, 3]])
    with use_backend("numpy"):
        assert to_device(x).tolist() == [[1, 2, 3]]
        assert type(to_device(x)) is np.ndarray


@pytest.mark.parametrize("move", [to_device, to_numpy])
def test_transfers_refuse_a_masked_array(move, backend):
    with pytest.raises(TypeError, match="filled"):
        move(np.ma.masked_array([1, 2]))
