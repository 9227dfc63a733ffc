"""Runs unchanged CUDA kernels, through unchanged CuPy launch code, on the CPU.

See docs/emulator.md. Importing this package needs neither CuPy nor a compiler.
"""

from tests.emulator.availability import unavailable_reason
from tests.emulator.device import THREAD_ORDERS, Device, KernelError, Launch
from tests.emulator.memory import host_view
from tests.emulator.session import emulated_gpu

__all__ = [
    "THREAD_ORDERS",
    "Device",
    "KernelError",
    "Launch",
    "emulated_gpu",
    "host_view",
    "unavailable_reason",
]
