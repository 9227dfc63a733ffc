"""Find and load the build of the SIMD kernels that suits this processor."""

import ctypes
import functools
import os
import sysconfig
from pathlib import Path
from typing import NamedTuple

from cuops.kernels.simd import sources

FOLDER = Path(__file__).parent / "lib"


class Build(NamedTuple):
    name: str  # of the instruction set: avx2, baseline or neon
    functions: ctypes.CDLL


@functools.cache
def load() -> Build:
    """Raises OSError with the reason. ``CUOPS_SIMD`` names a build, or gives a library's path."""
    builds = {path.stem: path for path in FOLDER.glob("*.*")}
    if wanted := os.environ.get("CUOPS_SIMD"):
        path = builds.get(wanted, Path(wanted).absolute())
        if not path.is_file():
            raise OSError(f"CUOPS_SIMD must be one of {sorted(builds)} or a file, got {wanted!r}")
        library = _opened(path)
        if library.name == "avx2" and not library.functions.cuops_runs_avx2():
            raise OSError("CUOPS_SIMD asks for avx2, which this processor cannot run")
        return library
    if "neon" in builds:
        return _opened(builds["neon"])
    if "baseline" not in builds:
        raise OSError(_why_missing())
    baseline = _opened(builds["baseline"])
    if "avx2" in builds and baseline.functions.cuops_runs_avx2():
        return _opened(builds["avx2"])
    return baseline


def _opened(path: Path) -> Build:
    functions = ctypes.CDLL(str(path))
    if not hasattr(functions, "cuops_digest"):
        raise OSError(f"{path} is not a build of the kernels")
    functions.cuops_digest.restype = ctypes.c_char_p
    # A library from other sources would misread its jobs.
    digest: str = functions.cuops_digest().decode()
    if sources.FOLDER.is_dir() and not digest.startswith(sources.digest()):
        raise OSError("the kernels were built from other sources; run `make simd`")
    return Build(path.stem, functions)


def _why_missing() -> str:
    if sources.FOLDER.is_dir():
        return "the kernels are not built; run `make simd`, or `pip install .`"
    return (
        f"this installation has no kernels for {sysconfig.get_platform()}; they are built for "
        "Linux and macOS on x86-64 and 64-bit Arm, and for Windows on x86-64"
    )
