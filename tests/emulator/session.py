"""Entering and leaving the emulator."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tests.emulator.availability import unavailable_reason
from tests.emulator.device import Device


@contextlib.contextmanager
def emulated_gpu(**settings: Any) -> Iterator[Device]:
    """Give CuPy an emulated GPU, in every thread, until the block ends.

    The keywords are the settings of `Device`. Blocks nest; each has its own settings and record.
    """
    device = Device(**settings)
    if reason := unavailable_reason(device.machine_code):
        raise RuntimeError(reason)
    from cuops.core import cache
    from tests.emulator import driver

    cache.clear_caches()
    try:
        with driver.installed(device):
            yield device
    finally:
        cache.clear_caches()
