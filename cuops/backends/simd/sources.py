"""The C++ sources in a checkout. The build runs this file too, so it imports nothing of ours."""

import hashlib
from pathlib import Path

_ROOT = Path(__file__).parents[3]
FOLDER = _ROOT / "simd_src"


def digest() -> str:
    """Changes with any source, and not with the line endings that git gave it."""
    shared = _ROOT / "cuda_src" / "samplers.cuh"
    files = [*sorted(FOLDER.glob("*.cpp")), *sorted(FOLDER.glob("*.h")), shared]
    return hashlib.sha256("".join(file.read_text("utf-8") for file in files).encode()).hexdigest()
