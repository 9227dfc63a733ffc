"""The stand-ins behave as CuPy's own calls do, count what happens, and leave nothing behind."""

import inspect
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.emulator import Device, Launch, emulated_gpu, host_view
from tests.emulator.examples import OPTIONS, SOURCE, empty, kernel, upload
from tests.signatures import parameters


@pytest.fixture
def cupy(needs_emulator):
    import cupy

    return cupy


def test_stand_ins_have_cupys_signatures(cupy):
    def signatures():
        return parameters(cupy.asarray), parameters(cupy.cuda.is_available)

    real = signatures()
    with emulated_gpu():
        assert signatures() == real
        get = inspect.signature(empty(1, "f4").get)
    # Compiled functions have their signature in the first line of the docstring.
    defaults = ", ".join(f"{name}={p.default!r}" for name, p in get.parameters.items())
    assert f"get(self, {defaults})" in cupy.ndarray.get.__doc__
    for keyword in ("code=None", "options=()", "name_expressions=None"):
        assert keyword in cupy.RawModule.__doc__.splitlines()[0]
    assert "(self, grid, block, args, \\*, shared_mem=0)" in cupy.RawKernel.__call__.__doc__


def test_everything_is_restored_after_nesting_and_after_an_error(cupy):
    from tests.emulator.driver import stand_ins

    def state():
        names = stand_ins(Device())
        return [cupy.cuda.get_allocator(), *(inspect.getattr_static(*name) for name in names)]

    before = state()
    with emulated_gpu() as outer:
        with pytest.raises(ZeroDivisionError), emulated_gpu() as inner:
            upload([1.0]).size / 0
        empty(5, "u1")
    assert (inner.allocated_bytes, outer.allocated_bytes) == (8, 5)
    assert state() == before


@pytest.mark.usefixtures("needs_emulator")
def test_the_librarys_caches_are_cleared_on_the_way_in_and_out():
    with mock.patch("cuops.core.cache.clear_caches") as clear_caches:
        with emulated_gpu():
            assert clear_caches.call_count == 1
        assert clear_caches.call_count == 2


def test_transfers_and_waits_are_counted(cupy, emulator):
    array = cupy.asarray(np.arange(4))
    host_view(array)
    assert (emulator.uploads, emulator.waits) == (1, 0)
    cupy.asarray(np.arange(4), blocking=True)
    cupy.asnumpy(array)
    array.get()
    cupy.cuda.runtime.deviceSynchronize()
    assert (emulator.uploads, emulator.waits) == (2, 4)


def test_views_download_and_pass_through_asarray(cupy, emulator):
    host = np.arange(24).reshape(4, 6)
    view = cupy.asarray(host)[::-1, 1::2].T
    assert cupy.asarray(view) is view
    assert cupy.asnumpy(view).flags.c_contiguous
    np.testing.assert_array_equal(cupy.asnumpy(view), host[::-1, 1::2].T)
    with pytest.raises(NotImplementedError, match="CuPy's own kernels"):
        cupy.asarray(view, "f4")


def test_uploads_are_packed_as_in_cupy(cupy, emulator):
    host = np.arange(24, dtype=">i4").reshape(4, 6)
    assert cupy.asarray(host[:, ::2]).flags.c_contiguous
    assert cupy.asarray(host.T).flags.f_contiguous
    assert cupy.asarray(host).dtype == np.int32
    np.testing.assert_array_equal(cupy.asarray(host).get(), host)


def test_device_queries(cupy):
    runtime = cupy.cuda.runtime
    with emulated_gpu(multiprocessors=132), cupy.cuda.Device(0):
        assert (runtime.getDeviceCount(), runtime.getDevice()) == (1, 0)
        assert runtime.getDeviceProperties(0)["multiProcessorCount"] == 132
        with pytest.raises(runtime.CUDARuntimeError, match="InvalidDevice"), cupy.cuda.Device(1):
            pass


def test_too_large_an_array(emulator):
    with pytest.raises(MemoryError):
        empty(1 << 40, "u1")


@pytest.mark.usefixtures("needs_emulator")
def test_a_dry_run_records_launches_and_builds_nothing():
    with emulated_gpu(execute=False) as device:
        kernel("absent")((5, 2), (32,), (), shared_mem=16)
    assert device.launches == [Launch("absent", (5, 2, 1), (32, 1, 1), 16, SOURCE, OPTIONS)]
    assert device.compiles == 1


def test_unknown_order():
    with pytest.raises(ValueError, match="order must be one of"):
        Device(order="backwards")


@pytest.mark.parametrize(
    "removal", ["sys.modules['cupy'] = None", "os.environ['PATH'] = ''"], ids=["cupy", "compiler"]
)
def test_a_missing_part_is_a_reason_and_not_an_import_error(removal):
    script = f"import os, sys; {removal}; import tests.emulator as e; print(e.unavailable_reason())"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).startswith(
        b"the emulator needs"
    )
