"""Find and load the build of the SIMD kernels that suits this processor."""

import ctypes
import functools
import os
from pathlib import Path
from typing import NamedTuple

from cuops.backends.simd import sources

FOLDER = Path(__file__).parent / "lib"


class Library(NamedTuple):
    name: str  # of the instruction set: avx2, baseline or neon
    functions: ctypes.CDLL


@functools.cache
def load() -> Library:
    """Raises OSError with the reason. ``CUOPS_SIMD`` names a build, or gives a library's path."""
    builds = {path.stem: path for path in FOLDER.glob("*.*")}
    if wanted := os.environ.get("CUOPS_SIMD"):
        path = builds.get(wanted, Path(wanted).absolute())
        if not path.is_file():
            raise OSError(f"CUOPS_SIMD must be one of {sorted(builds)} or a file, got {wanted!r}")
        return _opened(path)
    if "neon" in builds:
        return _opened(builds["neon"])
    if "baseline" not in builds:
        raise OSError(
            "the kernels are not built; run `pip install .`, or `make simd` in a checkout"
        )
    baseline = _opened(builds["baseline"])
    return _opened(builds["avx2"]) if baseline.functions.cuops_runs_avx2() else baseline


def _opened(path: Path) -> Library:
    functions = ctypes.CDLL(str(path))
    functions.cuops_digest.restype = ctypes.c_char_p
    # A library from other sources would misread its jobs.
    if sources.FOLDER.is_dir() and functions.cuops_digest().decode() != sources.digest():
        raise OSError("the kernels were built from other sources; run `make simd`")
    return Library(path.stem, functions)
