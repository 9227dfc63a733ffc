"""Any other library's CUDA array, borrowed through DLPack or the CUDA array interface.

Our stream first waits for the lender's work. After an op, the lender must not reuse the memory, or
read `out`, before the op has run: its stream waits for ours or, if it names none, the host does.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuops.core.arrays import has_dlpack
from cuops.core.dispatch import AFTER_RUN
from cuops.core.dtypes import DTYPE_NAMES
from cuops.interop import cuda


@dataclass
class _Loan:
    """The owner of a borrowed array's memory."""

    lender: object
    stream: Any = None


#: By the id of CuPy's object for the memory, which all views share.
_LOANS: weakref.WeakValueDictionary[int, _Loan] = weakref.WeakValueDictionary()


def borrow(name: str, x: Any, *, written: bool) -> Any:
    """A CuPy array on the memory of `x`, ready for the current stream of its device."""
    cuda.require(f"{name}, a CUDA array,")
    return (_from_dlpack if has_dlpack(x) else _from_interface)(name, x, written)


def give_back(inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Let the lenders of any of these go on, once the current stream's work has run."""
    if not _LOANS or isinstance(inputs[0], np.ndarray):
        return
    from cuops.kernels.cuda import driver

    loans = [_LOANS.get(id(x.data.mem)) for x in (*inputs, *outputs)]
    streams = [loan.stream for loan in loans if loan]
    if not streams or driver.is_capturing():
        return
    ours = driver.current_stream()
    if None in streams:
        ours.synchronize()
        return
    done = ours.record()
    for stream in streams:
        stream.wait_event(done)


AFTER_RUN.append(give_back)


def _from_dlpack(name: str, x: Any, written: bool) -> Any:
    import cupy

    from cuops.kernels.cuda import driver

    with driver.on_device(x.__dlpack_device__()[1]):
        _refuse_capture(name)
        if type(x).__module__.startswith("tensorflow."):
            if written:
                raise ValueError(f"{name} must be writeable, got a TensorFlow tensor")
            x = x.__dlpack__()  # it takes no stream, and waits for its device
        elif written:
            x = _writeable_capsule(name, x, driver.current_stream().ptr or driver.LEGACY_STREAM)
        array = cupy.from_dlpack(x)
    layout = array.data.ptr, array.shape, array.strides
    return _lent(name, *layout, array.dtype, array.data.device_id, _Loan(array))


def _writeable_capsule(name: str, x: Any, stream: int) -> Any:
    """CuPy ignores DLPack's read-only flag. The older capsule has none, so lenders withhold it."""
    try:
        return x.__dlpack__(stream=stream)
    except BufferError as error:
        raise ValueError(f"{name} must be writeable, but its library says: {error}") from None


def _from_interface(name: str, x: Any, written: bool) -> Any:
    """`cupy.asarray` would stop the host for the lender's stream, and copy between devices."""
    from cuops.kernels.cuda import driver

    interface = x.__cuda_array_interface__
    (address, is_read_only), shape = interface["data"], interface["shape"]
    if interface.get("mask") is not None:
        raise TypeError(f"{name} must not have a mask; fill its masked values first")
    if written and is_read_only:
        raise ValueError(f"{name} must be writeable, got a read-only array")
    device = driver.device_at(address) if all(shape) else driver.current_device()
    if device < 0:
        raise TypeError(f"{name} must be in a CUDA device's memory, got the address {address:#x}")
    loan = _Loan(x)
    with driver.on_device(device):
        _refuse_capture(name)
        if interface.get("stream") is not None:
            loan.stream = driver.external_stream(interface["stream"])
            driver.current_stream().wait_event(loan.stream.record())
    dtype = np.dtype(interface["typestr"])
    return _lent(name, address, shape, interface.get("strides"), dtype, device, loan)


def _refuse_capture(name: str) -> None:
    from cuops.kernels.cuda import driver

    driver.refuse_capture(
        f"the wait for the library that owns {name}; pass what cuops.to_device({name}) gave "
        "before the capture, which is not a copy"
    )


def _lent(
    name: str, address: int, shape: Any, strides: Any, dtype: Any, device: int, loan: _Loan
) -> Any:
    if dtype.name not in DTYPE_NAMES or not dtype.isnative:
        raise TypeError(
            f"{name}'s dtype must be one of {', '.join(DTYPE_NAMES)}, in the device's byte order, "
            f"got {dtype!r}"
        )
    array = cuda.view(address, shape, strides, dtype.name, device, loan).view(dtype)
    _LOANS[id(array.data.mem)] = loan
    return array
