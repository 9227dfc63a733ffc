"""Whether this machine can run the emulator."""

import functools
import platform
import shutil
from importlib import metadata

HOST_TOOLS = ("g++", "as", "ld", "readelf", "addr2line")


@functools.cache
def unavailable_reason(machine_code: bool = False) -> str | None:
    """Say why the emulator cannot run here, or return None if it can.

    Machine code needs no host compiler, and takes its tools from a CUDA toolkit too.
    """
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "the emulator needs x86-64 Linux"
    missing = [tool for tool in HOST_TOOLS if not shutil.which(tool)]
    if missing and not machine_code:
        return f"the emulator needs g++ and binutils; not found: {', '.join(missing)}"
    try:
        from tests.emulator import nvrtc

        nvrtc.versions()
        nvrtc.cuda_tool("cuobjdump")
        if machine_code:
            nvrtc.cuda_tool("nvdisasm")
        else:
            for package in nvrtc.PACKAGES:
                metadata.version(package)
    except (ImportError, OSError, RuntimeError) as error:
        return f"the emulator needs CuPy, NVRTC and the CUDA headers and tools: {error}"
    return None
