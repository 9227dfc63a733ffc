"""What the backend asks of CuPy and the driver, on machines that differ from the emulator's."""

from unittest import mock

import pytest

from tests.emulator import emulated_gpu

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
