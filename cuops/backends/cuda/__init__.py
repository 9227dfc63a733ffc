"""The CUDA backend."""

from cuops.backends.cuda.arrays import (
    address,
    alignment,
    device_of,
    empty,
    from_numpy,
    is_packed,
    readable,
    retire_programs,
    to_numpy,
)
from cuops.backends.cuda.copy import copy
from cuops.backends.cuda.driver import on_device
from cuops.backends.cuda.take import repeat, take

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
