"""What the backend asks of CuPy and the driver, on machines that differ from the emulator's."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import cuops
from cuops.core.backends import cuda_problem
from cuops.interop.cuda import on_stream
from tests.emulator import emulated_gpu, host_view

pytestmark = pytest.mark.usefixtures("needs_emulator")


def test_each_device_is_asked_for_its_properties_once():
    import cupy

    from cuops.kernels.cuda import launch

    runtime = cupy.cuda.runtime
    with (
        emulated_gpu(devices=2, compute_capability=86),
        mock.patch.object(runtime, "getDeviceProperties", wraps=runtime.getDeviceProperties) as ask,
    ):
        for device in (0, 1, 0, 1):
            with cupy.cuda.Device(device):
                assert (launch.compute_capability(), launch.multiprocessors()) == (86, 4)
        assert ask.call_args_list == [mock.call(0), mock.call(1)]
    with emulated_gpu():
        assert launch.compute_capability() == 90


#: Each release's first and last targets, and some between.
TARGETS = {
    (12, 4): (50, 70, 75, 90),
    (12, 9): (50, 70, 75, 90, 120, 121),
    (13, 0): (75, 90, 120, 121),
}


@pytest.mark.parametrize(
    ("card", "driver", "nvrtc", "advice"),
    [
        (70, 13000, (13, 0), r"starts at sm_75 .* \(sm_70\); install .* extra cuda12"),
        (37, 12040, (12, 4), "starts at sm_50 .* needs a newer card"),
        (90, 12080, (13, 0), "newer than the driver, .* CUDA 12; .* without .*nvidia-cuda-nvrtc"),
        (120, 13000, (12, 4), r"NVRTC 12.4 is older than .* \(sm_120\); update NVRTC"),
        (70, 13000, (12, 9), None),
        (75, 13000, (13, 0), None),
        (90, 12020, (12, 9), None),  # machine code runs on any driver of its major release
        (122, 13000, (13, 0), None),
    ],
)
def test_nvrtc_must_suit_the_card_and_the_driver(card, driver, nvrtc, advice):
    import cupy

    release = SimpleNamespace(getVersion=lambda: nvrtc, getSupportedArchs=lambda: TARGETS[nvrtc])
    with (
        emulated_gpu(compute_capability=card),
        mock.patch.object(cupy.cuda, "nvrtc", release),
        mock.patch.object(cupy.cuda.runtime, "driverGetVersion", return_value=driver),
    ):
        assert ("cuda" in cuops.available_backends()) == (advice is None)
        if advice:
            with pytest.raises(cuops.BackendUnavailable, match=advice), cuops.use_backend("cuda"):
                pass
        else:
            assert cuda_problem() is None


def test_cupy_13_runs_on_another_librarys_stream(emulator, monkeypatch):
    import cupy

    wrap = cupy.cuda.Stream.from_external
    monkeypatch.delattr(cupy.cuda.Stream, "from_external")
    monkeypatch.setattr(
        cupy.cuda,
        "ExternalStream",
        lambda ptr: wrap(SimpleNamespace(__cuda_stream__=lambda: (0, ptr))),
    )
    x, stream = cuops.to_device(np.array([1, 2], "f4")), cupy.cuda.Stream()
    with on_stream(0, stream.ptr):
        result = cuops.upsample_nearest(x, 2)
    assert np.isnan(host_view(result)).all()  # the work waits on that stream
    stream.synchronize()
    assert host_view(result).tolist() == [1, 1, 2, 2]
