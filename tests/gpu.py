"""What the tests of streams, graphs and foreign arrays share, on a GPU or the emulator."""

import ctypes

import numpy as np

import cuops
from tests.emulator import host_view

CPU, CUDA, ROCM = 1, 2, 10  # DLPack's types of device

_SPIN = """
extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}
"""


def is_emulated():
    import cupy

    return cupy.cuda.Stream.__module__.startswith("tests.")


def new_stream():
    import cupy

    return cupy.cuda.Stream(non_blocking=True)


def delay():
    """Hold the current stream back, so that a missing wait shows. Emulated ones are always late."""
    import cupy

    if not is_emulated():
        cupy.RawKernel(_SPIN, "spin")((1,), (1,), (np.int64(40_000_000),))


def write_late(source, target):
    """Queue a copy between two CuPy arrays on the current stream, behind a delay."""
    from cuops.kernels.cuda import device

    delay()
    device.copy(source, target)


def zeros_like(x):
    return cuops.to_device(np.zeros(x.shape, x.dtype))


def capture(stream, call):
    """The graph of `call` on that stream, and what it returned."""
    with stream:
        stream.begin_capture()
        try:
            result = call()
        finally:
            graph = stream.end_capture()
    return graph, result


class Interface:
    """An array that shows nothing but `__cuda_array_interface__`."""

    def __init__(self, array, stream=None, read_only=False, **changes):
        self.array, self.stream = array, stream
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "typestr": array.dtype.str,
            "strides": None if array.flags.c_contiguous else array.strides,
            "data": (array.data.ptr if array.size else 0, read_only),
            "stream": stream and stream.ptr,
            **changes,
        }


class DLPack:
    """An array that shows nothing but DLPack, and whose library works on `stream`."""

    def __init__(self, array, stream=None, read_only=False):
        self.array, self.stream, self.read_only = array, stream, read_only

    def __dlpack_device__(self):
        return CUDA, self.array.data.device_id

    def __dlpack__(self, *, stream=None, max_version=None, copy=None):
        from cuops.kernels.cuda.driver import external_stream

        assert stream != 0, "DLPack forbids it"
        if self.read_only and not max_version:
            raise BufferError("only a versioned capsule can say that it is read-only")
        if self.stream:
            external_stream(stream or 1).wait_event(self.stream.record())
        if not is_emulated():
            return self.array.__dlpack__(stream=-1, max_version=max_version)
        return _emulated_capsule(self.array)


def _emulated_capsule(array):
    """NumPy's capsule of that memory, with the device in its DLTensor changed."""
    is_bfloat16 = array.dtype.name == "bfloat16"
    capsule = host_view(array.view("u2") if is_bfloat16 else array).__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = CUDA, array.data.device_id
    if is_bfloat16:
        ctypes.c_uint8.from_address(tensor + 20).value = 4  # kDLBfloat
    return capsule
