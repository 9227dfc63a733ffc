"""The host as a device: allocating, packing and copying NumPy arrays."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

HostArray: TypeAlias = np.ndarray[Any, Any]

empty = np.empty

_ONLY_DEVICE = nullcontext()


def device_of(x: HostArray) -> int:
    return 0


def on_device(device: int) -> AbstractContextManager[Any]:
    return _ONLY_DEVICE


def address(x: HostArray) -> int:
    return x.ctypes.data


def alignment(x: HostArray) -> int:
    return 1


def is_packed(x: HostArray) -> bool:
    # A subclass, such as a matrix, may index and reshape in its own way.
    return type(x) in (np.ndarray, np.memmap) and is_row_major(x)


def is_row_major(x: HostArray) -> bool:
    flags = x.flags
    return flags.c_contiguous and flags.aligned and x.dtype.isnative


def packed(x: HostArray) -> HostArray:
    """`x`, or a copy that is row-major, aligned and in native byte order."""
    return x if is_row_major(x) else np.array(x, x.dtype.newbyteorder("="), order="C")


def copy(source: HostArray, target: HostArray) -> None:
    np.copyto(target, source)


def _unchanged(x: HostArray) -> HostArray:
    return x


readable = from_numpy = to_numpy = _unchanged


def is_capturing() -> bool:
    return False


def retire_programs() -> None:
    """Nothing to wait for: a running program holds its own tables."""
