"""Whether this machine can run the emulator."""

import functools
import platform
import shutil

HOST_TOOLS = ("g++", "as", "ld", "readelf", "addr2line")


@functools.cache
def unavailable_reason() -> str | None:
    """Say why the emulator cannot run here, or return None if it can."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "the emulator needs x86-64 Linux"
    if missing := [tool for tool in HOST_TOOLS if not shutil.which(tool)]:
        return f"the emulator needs g++ and binutils; not found: {', '.join(missing)}"
    try:
        from tests.emulator import nvrtc

        nvrtc.check_installation()
    except (ImportError, OSError, RuntimeError) as error:
        return f"the emulator needs CuPy, NVRTC and the CUDA headers and tools: {error}"
    return None
