"""The C++ sources in a checkout. The build runs this file too, so it imports nothing of ours."""

import hashlib
import re
from pathlib import Path

FOLDER = Path(__file__).parents[3] / "simd_src"


def digest() -> str:
    """Changes with any source or what it includes, and not with the line endings from git."""
    waiting, texts = list(FOLDER.glob("*.cpp")), dict[Path, str]()
    while waiting:
        file = waiting.pop().resolve()
        if file not in texts and file.is_file():
            texts[file] = file.read_text("utf-8")
            waiting += [file.parent / name for name in re.findall('#include "(.+?)"', texts[file])]
    return hashlib.sha256("".join(sorted(texts.values())).encode()).hexdigest()
