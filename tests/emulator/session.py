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
    if reason := unavailable_reason():
        raise RuntimeError(reason)
    from cuops import backends
    from tests.emulator import driver

    device = Device(**settings)
    backends.clear_caches()
    try:
        with driver.installed(device):
            yield device
    finally:
        backends.clear_caches()
