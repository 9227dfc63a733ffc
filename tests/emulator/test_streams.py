"""Planted mistakes with streams, graphs and devices show on the emulator."""

import numpy as np
import pytest

from tests.emulator import KernelError, emulated_gpu, host_view
from tests.emulator.examples import upload
from tests.gpu import capture, new_stream

pytestmark = pytest.mark.usefixtures("emulator")


def copy(source, target):
    from cuops.kernels.cuda import device

    device.copy(source, target)


def ones_and_zeros():
    return upload(np.ones(4, "f4")), upload(np.zeros(4, "f4"))


def test_work_runs_only_when_something_waits_for_it():
    (ones, target), stream, other = ones_and_zeros(), new_stream(), new_stream()
    with stream:
        copy(ones, target)
    other.wait_event(stream.record())
    assert not target.get().any()
    other.synchronize()
    assert host_view(target).all()


@pytest.mark.parametrize("ordered", [False, True])
def test_memory_must_not_be_freed_while_another_stream_needs_it(ordered):
    owner, user = new_stream(), new_stream()
    with owner:
        ones, target = ones_and_zeros()
        owner.synchronize()
    with user:
        copy(ones, target)
    if ordered:
        owner.wait_event(user.record())
    del ones
    if ordered:
        assert target.get(user).all()
    else:
        with pytest.raises(KernelError, match="another stream had freed"):
            user.synchronize()


def test_a_graph_runs_on_launch_and_owns_no_memory():
    device, stream = list(ones_and_zeros()), new_stream()
    copy(*ones_and_zeros())  # loads the kernel
    graph, _ = capture(stream, lambda: copy(*device))
    assert not device[1].get(stream).any()
    graph.launch()
    assert device.pop().get().all()
    with pytest.raises(KernelError, match="freed after its capture"):
        graph.launch()


def test_a_capture_allows_no_transfer_and_no_wait():
    import cupy

    x = upload([1.0])
    for call in (x.get, lambda: upload([1.0]), cupy.cuda.runtime.deviceSynchronize):
        with pytest.raises(KernelError, match="not allowed while a stream is capturing"):
            capture(new_stream(), call)


def test_a_launch_needs_its_arrays_on_the_current_device():
    import cupy

    with emulated_gpu(devices=2):
        device = ones_and_zeros()
        with cupy.cuda.Device(1), pytest.raises(KernelError, match="not on device 1"):
            copy(*device)
