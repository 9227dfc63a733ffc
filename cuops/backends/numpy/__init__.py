"""The NumPy backend."""

from cuops.backends.numpy.arrays import (
    address,
    alignment,
    copy,
    device_of,
    empty,
    from_numpy,
    is_packed,
    on_device,
    readable,
    retire_programs,
    to_numpy,
)
from cuops.backends.numpy.take import repeat, take

__all__ = [
    "address",
    "alignment",
    "copy",
    "device_of",
    "empty",
    "from_numpy",
    "is_packed",
    "on_device",
    "readable",
    "repeat",
    "retire_programs",
    "take",
    "to_numpy",
]
